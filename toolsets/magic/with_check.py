"""Adds the rules check to another toolset."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from cuelab.toolsets.common.packaged import packaged_yaml
from cuelab.toolsets.magic.cards.corpus import CardCorpus
from cuelab.toolsets.magic.decks.check_cards import check_cards_tool
from cuelab.toolsets.magic.decks.deck import Deck
from cuelab.toolsets.mcp.built_in import tool_server
from cuelab.toolsets.mcp.toolset import McpToolset
from cuelab.toolsets.toolset import EpisodeContext, Toolset


class WithCheck(Toolset):
    def __init__(self, toolset: Toolset, corpus: CardCorpus) -> None:
        self._toolset, self._corpus = toolset, corpus
        # Each episode's server checks against that episode's deck.
        self.state = "lost" if toolset.state == "lost" else "replay"
        self.sees_answers, self.reads_resources = toolset.sees_answers, toolset.reads_resources

    def prepare(self) -> None:
        self._toolset.prepare()
        self._corpus.find(self._corpus.cards[0].name)

    def variant(self, episode: EpisodeContext) -> Any:
        return self._toolset.variant(episode)

    def server(self, episode: EpisodeContext) -> Any:
        tool = check_cards_tool(self._corpus, Deck.from_json(episode.data))
        words = packaged_yaml("cuelab.conf", "check_cards.yaml")
        parameters = {
            name: {**spec, "description": words["parameters"][name]} for name, spec in tool.parameters.items()
        }
        tool = replace(tool, description=words["description"], parameters=parameters)
        return {"": self._toolset.server(episode), "rules": tool_server("rules", [tool])}


def with_check(
    toolset: Toolset, data: Sequence[Mapping[str, Any]], load_corpus: Callable[[], CardCorpus]
) -> Toolset:
    """The check needs a deck in each task's data. It gives each episode its own server, which a user's may not bear."""
    built_in = type(toolset).__module__.startswith("cuelab.") and not isinstance(toolset, McpToolset)
    decks = data and all({"commanders", "cards"} <= each.keys() for each in data)
    return WithCheck(toolset, load_corpus()) if built_in and decks else toolset
