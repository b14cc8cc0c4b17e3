"""What differs between a study's arms, in the words that their models were given."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from cuelab.sim.analysis import Effect, Interaction
from cuelab.sim.records.database import Database
from cuelab.sim.records.studies import arms_of, behaviour_of
from cuelab.sim.report.pages import excerpt
from cuelab.sim.report.text_diff import PartDiff, short_names, word_diff
from cuelab.toolsets.common import terminal
from cuelab.toolsets.common.json_text import Json

_CONTEXT = 40
_PLACES = {
    "tool": "before the tools' descriptions",
    "system": "in the system prompt",
    "server": "before the server's instructions",
}
_PARTS_SHOWN = 6
_LEVELS_PRINTED = 12


@dataclass(frozen=True)
class ArmDifference:
    factor: str
    baseline: str
    level: str
    parts: list[PartDiff]
    more: int
    """How many further parts differ."""


def arm_differences(db: Database, study: str, effects: Sequence[Effect]) -> list[ArmDifference]:
    """For each level, between the first two arms that stand against each other."""
    ids, found = {arm.label: arm.id for arm in arms_of(db, study)}, []
    for effect in {(e.factor, e.level): e for e in effects if not isinstance(e, Interaction)}.values():
        before, after = (_texts(behaviour_of(db, ids[label])) for label in effect.arms[0])
        names = [name for name in before | after if before.get(name) != after.get(name)]
        # A tool that only one side has shows in the list of tools.
        names = [
            name
            for name in names
            if not name.startswith(("Description", "Parameters")) or name in before.keys() & after
        ]
        parts = [
            PartDiff.of(name, before.get(name, ""), after.get(name, ""), _CONTEXT)
            for name in names[:_PARTS_SHOWN]
        ]
        if parts:
            found.append(
                ArmDifference(effect.factor, effect.baseline, effect.level, parts, len(names) - len(parts))
            )
    return found


def print_differences(found: Sequence[ArmDifference]) -> None:
    if not found:
        return
    terminal.say("What differs, with [-old-] and {+new+} words:")
    for each in found[:_LEVELS_PRINTED]:
        names = short_names([each.baseline, *(other.level for other in found if other.factor == each.factor)])
        terminal.say(f"{each.factor}: {names[each.baseline]} → {names[each.level]}")
        for part in each.parts:
            terminal.say(f"  {part.name}: {excerpt(word_diff(part), 300)}")
    if len(found) > _LEVELS_PRINTED:
        terminal.say(f"--html shows {len(found) - _LEVELS_PRINTED} more.")
    terminal.say("")


def _texts(behaviour: Json) -> dict[str, str]:
    toolset, cue, texts = behaviour["toolset"], behaviour.get("cue"), dict[str, str]()
    if cue:
        where = (
            f"before the description of {', '.join(cue['tools'])}" if cue["tools"] else _PLACES[cue["place"]]
        )
        texts[f"The cue, {where}"] = cue["sentence"]
    tools = toolset["offer"]["tools"]
    texts |= {
        "Tools": ", ".join(tool["name"] for tool in tools),
        "Instructions": toolset["offer"].get("instructions", ""),
    }
    for tool in tools:
        texts[f"Description of {tool['name']}"] = tool["description"]
        texts[f"Parameters of {tool['name']}"] = json.dumps(tool["schema"], ensure_ascii=False)
    prompt = behaviour.get("prompt", {})
    texts |= {
        "System prompt": prompt.get("file", prompt.get("system", "")),
        "Advice": behaviour.get("advice", ""),
    }
    texts |= {f"prompt.{key}": text for key, text in prompt.items() if key in ("refused", "answer_now")}
    for group in ("agent", "model", "toolset", "budget", "tasks"):
        own = {
            key: value
            for key, value in behaviour.get(group, {}).items()
            if key not in ("offer", "source", "class", "by_task")
        }
        texts |= {
            f"{group}.{key}": value if isinstance(value, str) else json.dumps(value)
            for key, value in own.items()
        }
    texts["Server's build"] = (
        behaviour.get("sources", {}).get("toolset", "") if "McpToolset" in toolset.get("class", "") else ""
    )
    return {name: text for name, text in texts.items() if text or name.startswith("Description")}
