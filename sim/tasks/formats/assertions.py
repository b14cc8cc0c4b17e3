"""promptfoo's plain assertions, as ways of matching that mean the same."""

import re
from typing import Any

from cuelab.toolsets.common.json_text import Json

_PLAIN = r"(?:not-)?(?:i?contains(?:-any|-all)?|equals|starts-with|regex)|llm-rubric"
_OTHERS = (
    r"(?:not-)?(?:javascript|ruby|webhook|levenshtein|perplexity(?:-score)?|rouge-n|bleu|gleu|meteor|factuality"
    r"|classifier|moderation|g-eval|finish-reason|select-best|tool-call-f1|word-count|answer-relevance"
    r"|(?:is|contains)-(?:json|xml|sql|html|refusal|valid-[\w-]+)|(?:model-graded|context|trace|trajectory)-[\w-]+)"
)
_WORDS = r"(?:not-)?(?:python|fn|eval|grade|similar|cost|latency)"
"""These begin ordinary answers too, as in "cost: 5"."""
_SHORT_FORM = re.compile(rf"({_PLAIN}|{_OTHERS}|{_WORDS})(?:\([\d.]+\))?(?::\s*(.*))?", re.DOTALL)
_NO_ANSWER = re.compile(
    rf"(?:{_PLAIN}|{_OTHERS}):|(?:{_OTHERS}|{_WORDS})\([\d.]+\)|{_WORDS}:\S|(?:not-)?(?:is|contains)-json$"
)


def as_assertion(cell: str) -> Json | None:
    """For `expected` in a file of cuelab's own, where most texts are answers. Raises ValueError."""
    if not _NO_ANSWER.match(cell) or not (assertion := short_form(cell)):
        return None
    # The reply ends with a marked answer here, and it is that which must be equal.
    return {"exact": assertion["value"]} if assertion["type"] == "equals" else ways_of([assertion])


def short_form(cell: str) -> Json:
    """An assertion as a spreadsheet's cell holds it. Without a type it is `equals`."""
    if cell.startswith("file://"):
        return {"type": "file://"}
    found = _SHORT_FORM.fullmatch(cell)
    if not found or (found[2] is None and found[1].isalpha() and "(" not in cell):
        return {"type": "equals", "value": cell}
    return {"type": "llm-rubric" if found[1] == "grade" else found[1], "value": found[2]}


def ways_of(assertions: list[Any]) -> Json:
    """Raises ValueError for any that has no counterpart."""
    ways: dict[str, list[str]] = {}
    for assertion in assertions:
        name, value = (
            assertion.get(key) if isinstance(assertion, dict) else None for key in ("type", "value")
        )
        if not re.fullmatch(_PLAIN, str(name)):
            raise ValueError(f"promptfoo's assertion {name} cannot be carried over")
        if extra := [
            key for key in ("transform", "weight", "threshold") if str(assertion.get(key, 1)) != "1"
        ]:
            raise ValueError(f"promptfoo's {extra[0]} cannot be carried over")
        kind = str(name).removeprefix("not-")
        several = kind.endswith(("-any", "-all"))
        values = value if isinstance(value, list) else str(value).split(",") if several else [value]
        if (
            value in (None, "", [])
            or any(isinstance(each, dict | list) for each in values)
            or (len(values) > 1 and not several)
        ):
            raise ValueError(f"the assertion {name} needs {'texts' if several else 'one text'} as its value")
        texts = [str(each).strip() for each in values]
        if any(text.startswith(("file://", "package:")) for text in texts):
            raise ValueError(
                f"the assertion {name} takes its value from a file, which cannot be carried over"
            )
        if kind == "llm-rubric":
            ways.setdefault("rubric", []).extend(texts)
        elif kind != name and kind.endswith("-all"):
            raise ValueError(f"promptfoo's assertion {name} cannot be carried over")
        else:
            ways.setdefault("regex" if kind == name else "excludes", []).extend(_patterns(kind, texts))
    return dict(ways)


def _patterns(kind: str, texts: list[str]) -> list[str]:
    """promptfoo looks for characters, where `contains` looks for whole words."""
    if kind == "regex":
        return texts
    escaped = [re.sub(r"([\\.^$|?*+()\[\]{}])", r"\\\1", text) for text in texts]
    if kind in ("equals", "starts-with"):
        return [rf"\A\s*{escaped[0]}" + (r"\s*\z" if kind == "equals" else "")]
    case = "(?i)" if kind.startswith("i") else ""
    return [case + pattern for pattern in (["|".join(escaped)] if kind.endswith("-any") else escaped)]
