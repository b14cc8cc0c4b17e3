"""What makes an arm that arm: all that could change the agent's behaviour, and nothing else.

Settings that are empty or at their default are left out, so a key added by a later version changes no id.
"""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from cuelab.sim.config.schema import Target
from cuelab.sim.records.factors import Declared
from cuelab.sim.runner.cell import Cell, ablation_of
from cuelab.sim.runner.sources import Sources, plays_its_own_way
from cuelab.toolsets.ablation import Ablation
from cuelab.toolsets.connection import Offer
from cuelab.toolsets.hashing import hash_json

ADDRESSES = ("model.base_url", "toolset.url", "toolset.command", "toolset.servers")
_NO_BEHAVIOUR = frozenset(
    {"base_url", "api_key_env", "timeout", "url", "servers", "headers", "env", "command"}
)
_LOCATIONS = ("command", "url", "servers")
_FOLDERS = re.compile(r"[^\s=\"']*[/\\](?=[^\s/\\])")
Json = dict[str, Any]


@dataclass(frozen=True)
class Identity:
    behaviour: Json
    declared: Declared


def identify(cell: Cell, one_default_budget: bool, sources: Sources) -> Identity:
    config, equipment = cell.config, cell.setup.equipment
    engine = equipment.toolset.context.get("engine")
    templates = (
        key.split(".", 2)[2] for key in cell.setup.job.overridden if key.startswith("tasks.templates.")
    )
    budget = _budget(cell, one_default_budget)
    behaviour: Json = {
        "model": _filled(
            _model_settings(cell)
            | {"loop": "provider" if cell.hosted else None, "class": _class(config.model)}
        ),
        "prompt": dict(cell.prompt.sources),
        "advice": config.toolset.advice.strip() if cell.prompt.uses("advice") else None,
        "cue": asdict(cell.cue) if cell.cue else None,
        "toolset": _toolset(cell),
        "engine": engine and engine.fingerprint,
        "corpus": equipment.corpus.fingerprint if equipment.corpus.cards else None,
        "reading": {"part_characters": cell.part_characters} if len(cell.parts) > 1 else {},
        "budget": _filled(budget),
        "seed": config.seed,
        "tasks": {name: config.tasks.templates.get(name) for name in templates},
    }
    behaviour["sources"] = sources.names(cell, behaviour)
    return Identity(_filled(behaviour), _declared(cell, behaviour, budget))


def _model_settings(cell: Cell) -> Json:
    model = cell.config.model
    tool_use = {"tool_format": model.tool_format, "loop": model.loop} if cell.outfit.offer.tools else {}
    return _behavioural(cell.setup.model.settings) | {"version": model.version} | tool_use


def _toolset(cell: Cell) -> Json:
    settings, ablation = cell.setup.equipment.toolset.settings, ablation_of(cell.config)
    command = settings.get("command")
    # The other ablations show in the offer.
    unseen = ("max_result_characters", "fail_rate", "rename") if cell.served.tools else ()
    return _filled(
        {
            **_behavioural(settings),
            **{
                key: getattr(ablation, key)
                for key in unseen
                if getattr(ablation, key) != getattr(Ablation(), key)
            },
            "version": cell.config.toolset.version,
            "class": _class(cell.config.toolset),
            "sees_answers": cell.toolset.sees_answers or None,
            "source": hash_json([_without_document(cell.served), command and _FOLDERS.sub("", command)]),
            "offer": _without_document(cell.outfit.offer),
        }
    )


def _without_document(offer: Offer) -> Json:
    """The corpus's fingerprint stands for it."""
    return {"tools": [asdict(tool) for tool in offer.tools], "instructions": offer.instructions}


def _declared(cell: Cell, behaviour: Json, budget: Json) -> Declared:
    job, has_tools = cell.setup.job, bool(cell.outfit.offer.tools)
    applies = dict.fromkeys(("model", "prompt", "cue", "toolset"), True)
    applies |= {group: bool(behaviour[group]) for group in ("engine", "corpus")}
    applies["cue"] = bool(cell.cue) or (has_tools and cell.config.cue.place == "none")
    settings, names = _settings(cell, behaviour), behaviour["sources"]
    if plays_its_own_way(cell.setup.equipment.task_set):
        applies["tasks"], settings["tasks.kwargs"] = True, cell.config.tasks.kwargs
    sources = {
        **{f"budget.{key}": hash_json(value) for key, value in budget.items()},
        **{f"toolset.{key}": behaviour["toolset"]["source"] + names.get("toolset", "") for key in _LOCATIONS},
        **{f"corpus.{key}": behaviour["corpus"] for key in ("path", "tags", "rulings")},
        "cue.file": cell.cue and hash_json(cell.cue.sentence),
    }
    model, advice = dict(behaviour["model"]), behaviour["advice"]
    tool_use = {"tool_format": model.pop("tool_format", "native"), "loop": model.pop("loop", "client")}
    contents: dict[str, Json] = {
        "model": {"settings": model, **(tool_use if has_tools else {})},
        "prompt": behaviour["prompt"],
        "toolset": {"tools": behaviour["toolset"], "advice": advice},
        **{group: {group: behaviour[group]} for group in ("cue", "engine", "corpus")},
        **({"tasks": {"source": ""}} if "tasks" in applies else {}),
    }
    return Declared(
        choices={group: job.option(group) if applied else None for group, applied in applies.items()},
        settings=settings,
        overridden=[*job.overridden, *(f"budget.{key}" for key in budget), "seed"],
        contents={
            group: {
                part: hash_json(value) + names.get(group, "")
                for part, value in parts.items()
                if value is not None
            }
            for group, parts in contents.items()
        },
        sources={key: source for key, source in sources.items() if key in settings},
        fallbacks={} if has_tools else {"cue": "none"},
    )


def _settings(cell: Cell, behaviour: Json) -> Json:
    """Every key that applies to this arm, with its value."""
    config, taken = cell.config, cell.setup.equipment.toolset.settings
    model = _model_settings(cell) | {"kwargs": config.model.kwargs}
    toolset = _behavioural(taken) | {
        key: taken[key] for key in (*_LOCATIONS, "env", "headers") if key in taken
    }
    toolset |= {"version": config.toolset.version, "kwargs": config.toolset.kwargs}
    toolset["check_cards"] = cell.setup.equipment.checks_cards
    if cell.served.tools:
        toolset |= asdict(ablation_of(config))
    if cell.served.document:
        model["context_tokens"], toolset["part_tokens"] = (
            config.model.context_tokens,
            config.toolset.part_tokens,
        )
    if behaviour["advice"] is not None:
        toolset["advice"] = behaviour["advice"]
    budget = asdict(cell.budget)
    if not cell.outfit.offer.tools:
        del budget["tool_calls"]
    groups: dict[str, Json] = {
        "model": model,
        "prompt": behaviour["prompt"],
        "toolset": toolset,
        "budget": budget,
        "tasks": {"templates": config.tasks.templates},
        **{
            group: asdict(getattr(config, group)) for group in ("cue", "engine", "corpus") if behaviour[group]
        },
    }
    flat = {f"{group}.{key}": value for group, keys in groups.items() for key, value in keys.items()}
    return flat | {"seed": config.seed}


def _budget(cell: Cell, one_default: bool) -> Json:
    """The budget as configured, so that one arm can span task sets whose defaults differ."""
    budget = asdict(cell.config.budget)
    default = cell.setup.equipment.task_set.tool_calls
    if not cell.outfit.offer.tools or (one_default and budget["tool_calls"] == default):
        budget["tool_calls"] = None
    if one_default and budget["turns"] == cell.budget.tool_calls + 2:
        budget["turns"] = None
    return budget


def _class(node: Target) -> str:
    """Our own classes go by their bare names, so that they can move."""
    target = str(node._target_)
    return target.rpartition(".")[2] if target.startswith("cuelab.") else target


def _behavioural(settings: Mapping[str, Any]) -> Json:
    return {key: value for key, value in settings.items() if key not in _NO_BEHAVIOUR}


def _filled(values: Mapping[str, Any]) -> Json:
    return {key: value for key, value in values.items() if value not in (None, "", [], {}, "native")}
