"""Takes the cards out of the packaged words, for a study that is not about them.

Hydra can add to an option by another group's choice, but cannot remove from it or spare what the user set.
"""

from collections.abc import Mapping
from typing import Any

from cuelab.sim.config.editions import packaged_option

_DOCUMENTS = "cuelab.toolsets.corpus.documents.Documents"
_NO_CORPUS = "cuelab.toolsets.corpus.corpus.Corpus"
Json = dict[str, Any]


def about_cards(config: Mapping[str, Any]) -> bool:
    """An address counts in every arm that it is given to, so `toolset=none,mcp` has one cue."""
    toolset = config["toolset"]
    own = any(toolset[key] for key in ("command", "url", "servers"))
    own = own or not str(toolset["_target_"]).startswith("cuelab.")
    return not own and config["corpus"]["_target_"] not in (_DOCUMENTS, _NO_CORPUS)


def reworded(config: Any, edition: str) -> Any:
    if about_cards(config):
        return config
    plain, common = packaged_option("plain_words", edition), packaged_option("common", edition)
    _swap(config, common, plain["any"])
    if config["corpus"]["_target_"] == _DOCUMENTS:
        _swap(config, common, plain["documents"])
        if words := plain["toolsets"].get(target := config["toolset"]["_target_"]):
            option = "grep" if target.endswith("GrepToolset") else "search"
            _swap(
                config["toolset"],
                {**packaged_option(f"toolset/{option}", edition), "_target_": target},
                words,
            )
    return config


def _swap(own: Json, packaged: Json, wanted: Json) -> None:
    for key, value in wanted.items():
        if isinstance(value, dict):
            _swap(own.setdefault(key, {}), packaged.get(key, {}), value)
        elif own.get(key) == packaged.get(key):
            own[key] = value
            if value is None:
                del own[key]
