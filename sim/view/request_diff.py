"""Marks what differs between two requests."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from cuelab.sim.records.requests import RequestParts

_MOST_PIECES = 2000
"""Matching takes time by the square of the length. Beyond this, a stretch is marked as a whole."""
_CONTEXT = 300
_LONGEST_CHANGE = 4000

Span = tuple[Literal["same", "changed", "gap"], str]


@dataclass(frozen=True)
class PartDiff:
    name: str
    left: list[Span]
    right: list[Span]
    same: bool


def differences(left: RequestParts, right: RequestParts) -> list[PartDiff]:
    a, b = _texts(left), _texts(right)
    found = []
    for name in sorted(a | b, key=lambda name: (name == "Settings", name == "Request", name != "System")):
        one, other = a.get(name, ""), b.get(name, "")
        if one or other:
            before, after = marked(one, other)
            found.append(PartDiff(name, _shortened(before), _shortened(after), one == other))
    return found


def marked(left: str, right: str) -> tuple[list[Span], list[Span]]:
    """By lines, and within lines that changed, by words."""
    sides: tuple[list[Span], list[Span]] = ([], [])
    for same, a, b in _stretches(left.splitlines(keepends=True), right.splitlines(keepends=True)):
        words = [(True, a, b)] if same else _stretches(*(re.findall(r"\S+\s*|\s+", text) for text in (a, b)))
        for equal, *texts in words:
            for side, text in zip(sides, texts, strict=True):
                kind: Literal["same", "changed"] = "same" if equal else "changed"
                if side and side[-1][0] == kind:
                    side[-1] = (kind, side[-1][1] + text)
                elif text:
                    side.append((kind, text))
    return sides


def _stretches(a: Sequence[str], b: Sequence[str]) -> list[tuple[bool, str, str]]:
    head = _shared(a, b)
    tail = _shared(a[head:][::-1], b[head:][::-1])
    before, after = "".join(a[:head]), "".join(a[len(a) - tail :])
    a, b = a[head : len(a) - tail], b[head : len(b) - tail]
    middle = [(False, "".join(a), "".join(b))]
    if max(len(a), len(b)) <= _MOST_PIECES:
        codes = SequenceMatcher(None, a, b).get_opcodes()
        middle = [(tag == "equal", "".join(a[i:j]), "".join(b[k:n])) for tag, i, j, k, n in codes]
    return [(True, before, before), *middle, (True, after, after)]


def _shared(a: Sequence[str], b: Sequence[str]) -> int:
    return next((n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def _shortened(spans: list[Span]) -> list[Span]:
    kept: list[Span] = []
    for kind, text in spans:
        end = _CONTEXT if kind == "same" else _LONGEST_CHANGE // 2
        if len(text) > 3 * end:
            gap = f" [… {len(text) - 2 * end:,} characters …] "
            kept += [(kind, text[:end]), ("gap", gap), (kind, text[-end:])]
        else:
            kept.append((kind, text))
    return kept


def _texts(parts: RequestParts) -> dict[str, str]:
    texts = {"System": parts.system, "Tools offered": ", ".join(parts.tools)}
    for name, tool in parts.tools.items():
        texts[f"Description of {name}"] = str(tool["description"])
        texts[f"Parameters of {name}"] = json.dumps(tool["schema"], ensure_ascii=False)
    settings = (f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in parts.settings.items())
    return texts | {"Request": parts.opening, "Settings": "\n".join(settings)}
