"""Reads a grader's reply. One that cannot be read gives no grade, never a zero."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from cuelab.sim.grading.pool import CARD_RUBRICS, TOP_GRADES
from cuelab.sim.scoring.picks import answer_text, json_values
from cuelab.toolsets.corpus.names import Names
from cuelab.toolsets.files import well_formed

_LINE = re.compile(r"^\W*(?:\d{1,3}[.)]\s+)?(.{1,200}?)\W*\s*[:=|–—-]\s*\**(\d+(?:\.\d+)?)\b", re.MULTILINE)
_TRUTHS = {
    "true": True,
    "yes": True,
    "y": True,
    "1": True,
    "false": False,
    "no": False,
    "n": False,
    "0": False,
}


@dataclass(frozen=True)
class Mark:
    value: float
    detail: dict[str, Any] = field(default_factory=dict)


def read_marks(reply: str, rubric: str, keys: Sequence[str]) -> dict[str, Mark]:
    """A reply that grades a card it was not shown, or one card in two ways, is not trusted on the others."""
    text = answer_text(reply)
    values = list(json_values(text))
    if rubric not in CARD_RUBRICS:
        marks = [mark for value in values if isinstance(value, dict) and (mark := whole_mark(value, rubric))]
        return {keys[0]: marks[-1]} if marks else {}
    pairs = list(_pairs(values[-1], 0)) if len(values) == 1 else list(_pairs(values, 0))
    names, found = Names(keys), dict[str, Mark]()
    for written, grade in pairs or _LINE.findall(text):
        if (name := names.resolve(written)) is None:
            return {}
        if (value := grade_value(grade, rubric)) is not None and found.setdefault(
            name, Mark(value)
        ).value != value:
            return {}
    return found


def grade_value(written: Any, rubric: str) -> float | None:
    text = str(written).strip().lower()
    try:
        value = (
            float(_TRUTHS[text])
            if TOP_GRADES[rubric] == 1 and text in _TRUTHS
            else float(text.replace(",", "."))
        )
    except ValueError:
        return None
    return value if 0 <= value <= TOP_GRADES[rubric] and (rubric == "game" or value.is_integer()) else None


def whole_mark(fields: dict[str, Any], rubric: str) -> Mark | None:
    """The mark of an answer or of a phase of a game."""
    fields = {key.lower(): value for key, value in fields.items()}
    value = grade_value(fields.get("grade", fields.get("score")), rubric)
    flags = {key: _TRUTHS.get(str(fields.get(key)).lower()) for key in ("legal", "sound") if rubric == "game"}
    if value is None or None in flags.values():
        return None
    return Mark(value, {**flags, "reason": well_formed(str(fields.get("reason", "")))})


def _pairs(value: Any, depth: int) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and depth < 4:
        yield from (pair for item in value for pair in _pairs(item, depth + 1))
    elif isinstance(value, dict) and depth < 4:
        if "grade" in value and isinstance(name := value.get("name", value.get("card")), str):
            yield name, value["grade"]
            return
        for key, item in value.items():
            if isinstance(item, dict) and "grade" in item:
                yield key, item["grade"]
            elif isinstance(item, dict | list):
                yield from _pairs(item, depth + 1)
            elif key not in ("reason", "reasoning", "notes"):
                yield key, item
