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
from cuelab.toolsets.ablation import Ablation
from cuelab.toolsets.hashing import hash_json

ADDRESSES = ("model.base_url", "toolset.url", "toolset.command", "toolset.servers")
_NO_BEHAVIOUR = frozenset(
    {"base_url", "api_key_env", "timeout", "url", "servers", "headers", "env", "command"}
)
_FOLDERS = re.compile(r"[^\s=\"']*[/\\](?=[^\s/\\])")
Json = dict[str, Any]


@dataclass(frozen=True)
class Identity:
    behaviour: Json
    declared: Declared


def identify(cell: Cell, one_default_budget: bool) -> Identity:
    job, equipment, config = cell.setup.job, cell.setup.equipment, cell.config
    has_tools, engine = bool(cell.outfit.offer.tools), equipment.toolset.context.get("engine")
    advised = cell.prompt.uses("advice")

    model = _behavioural(cell.setup.model.settings) | {"version": config.model.version}
    if has_tools:
        model["tool_format"] = config.model.tool_format
    toolset = _behavioural(equipment.toolset.settings) | {"version": config.toolset.version}
    ablation = asdict(ablation_of(config)) if cell.served.tools else {}
    command = equipment.toolset.settings.get("command")
    source = hash_json([asdict(cell.served) | {"document": ""}, command and _FOLDERS.sub("", command)])
    tools = {
        **_filled(toolset),
        **{
            key: ablation[key]
            for key in ("max_result_characters", "fail_rate")
            if ablation.get(key) not in (None, getattr(Ablation, key))
        },
        "class": _class(config.toolset),
        "source": source,
        "offer": asdict(cell.outfit.offer) | {"document": ""},
        "rename": ablation.get("rename"),
    }
    reading = {"part_characters": cell.part_characters} if len(cell.parts) > 1 else {}
    budget = _budget(cell, one_default_budget)
    templates = {
        key: config.tasks.templates.get(key.split(".", 2)[2])
        for key in job.overridden
        if key.startswith("tasks.templates.")
    }
    behaviour = {
        "model": _filled(model) | {"class": _class(config.model)},
        "prompt": dict(cell.prompt.sources),
        "advice": config.toolset.advice.strip() if advised else None,
        "cue": asdict(cell.cue) if cell.cue else None,
        "toolset": _filled(tools),
        "engine": engine and engine.fingerprint,
        "corpus": equipment.corpus.fingerprint if equipment.corpus.cards else None,
        "reading": reading,
        "budget": _filled(budget),
        "seed": config.seed,
        "tasks": templates,
    }

    choices: dict[str, str | None] = {
        group: job.choices.get(group) for group in ("model", "prompt", "cue", "toolset", "engine", "corpus")
    }
    if not (cell.cue or (has_tools and config.cue.place == "none")):
        choices["cue"] = None
    for group in ("engine", "corpus"):
        choices[group] = choices[group] if behaviour[group] else None
    if cell.served.document:
        model["context_tokens"], toolset["part_tokens"] = (
            config.model.context_tokens,
            config.toolset.part_tokens,
        )
    locations = {
        key: equipment.toolset.settings[key]
        for key in ("command", "url", "servers")
        if key in equipment.toolset.settings
    }
    applying = {
        "model": model,
        "prompt": behaviour["prompt"],
        "cue": asdict(config.cue) if cell.cue else {},
        "toolset": toolset | ablation | locations | ({"advice": behaviour["advice"]} if advised else {}),
        "engine": asdict(config.engine) if engine else {},
        "corpus": asdict(config.corpus) if behaviour["corpus"] else {},
        "budget": {
            key: value for key, value in asdict(cell.budget).items() if has_tools or key != "tool_calls"
        },
    }
    settings = {f"{group}.{key}": value for group, keys in applying.items() for key, value in keys.items()}
    settings |= {"seed": config.seed, "tasks.templates": config.tasks.templates}
    for group in ("model", "toolset"):
        settings[f"{group}.kwargs"] = getattr(config, group).kwargs
    sources = {
        f"budget.{key}": hash_json(value) for key, value in budget.items() if f"budget.{key}" in settings
    }
    sources |= {f"toolset.{key}": source for key in locations}
    sources |= {
        f"corpus.{key}": str(behaviour["corpus"])
        for key in ("path", "tags", "rulings")
        if behaviour["corpus"]
    }
    sources |= {"cue.file": hash_json(cell.cue.sentence)} if cell.cue else {}
    contents = {
        "model": {
            "settings": {**behaviour["model"], "tool_format": None},
            **({"format": config.model.tool_format} if has_tools else {}),
        },
        "prompt": behaviour["prompt"],
        "cue": {"cue": behaviour["cue"]},
        "toolset": {"tools": behaviour["toolset"], **({"advice": behaviour["advice"]} if advised else {})},
        "engine": {"engine": behaviour["engine"]},
        "corpus": {"corpus": behaviour["corpus"]},
    }
    declared = Declared(
        choices=choices,
        settings=settings,
        overridden=[*job.overridden, *(f"budget.{key}" for key in budget), "seed"],
        contents={
            group: {part: hash_json(value) for part, value in parts.items()}
            for group, parts in contents.items()
        },
        sources=sources,
        fallbacks={} if has_tools else {"cue": "none"},
    )
    return Identity(_filled(behaviour), declared)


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
