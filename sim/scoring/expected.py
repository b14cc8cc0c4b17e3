"""What a task's `expected` may say, and whether an answer meets it."""

import json
import math
import re
import unicodedata
from collections.abc import Collection, Mapping
from typing import Any

MATCHES = ("exact", "contains", "regex", "numeric", "tools", "rubric")
_NUMBER = re.compile(
    r"(?<![\w.])[-+]?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?(?:e[-+]?\d+)?", re.I | re.ASCII
)
_DECIMAL_COMMA = re.compile(r"(?<![\d,.])(\d+),(?=\d\d?(?!,?\d))")
# A letter or digit of a script that puts spaces between its words: Latin, Greek, Cyrillic, Hebrew, Arabic.
_LETTER = r"[a-z0-9ß-öø-\u06ff\u1e00-\u1fff]"
_LABEL = re.compile(r"^(the )?(final )?answer( is)?:?\s+")


def expectation(value: Any, match: str) -> dict[str, list[str]]:
    """The checked form of `expected`: for each way of matching, the values. Raises ValueError."""
    if isinstance(value, str) and re.match(rf'\{{\s*"({"|".join(MATCHES)}|tolerance)"\s*:', value, re.I):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            raise ValueError("expected is not valid JSON") from None
    if value is None:
        return {}
    checked = {}
    for way, wanted in (value if isinstance(value, dict) else {match: value}).items():
        if (way := way.strip().lower()) not in (*MATCHES, "tolerance"):
            raise ValueError(f"{way} is no way of matching. Use one of {', '.join(MATCHES)}")
        items = wanted if isinstance(wanted, list) else [wanted]
        if not items or any(
            item is None or not str(item).strip() or isinstance(item, dict | list) for item in items
        ):
            raise ValueError(f"expected: {way} needs text, a number or a list of them")
        texts = [item.strip() if isinstance(item, str) else json.dumps(item) for item in items]
        if way == "tools":
            texts = [name for text in texts for name in re.split(r"[\s,;|]+", text) if name]
        elif way in ("numeric", "tolerance"):
            texts = [repr(_number(text)) for text in texts]
        elif way == "regex":
            for text in texts:
                _search(text, "")
        checked[way] = texts
    if "tolerance" in checked and ("numeric" not in checked or float(checked["tolerance"][0]) < 0):
        raise ValueError("expected: tolerance goes with numeric, and is not negative")
    return checked


def meets(expected: Mapping[str, list[str]], answer: str, tools: Collection[str]) -> bool | None:
    """Every way must hold. None if only a grader can tell."""
    plain, verdicts = _plain(answer), []
    for way, values in expected.items():
        if way == "exact":
            forms = (plain, _plain(answer.strip().rpartition("\n")[2]))
            verdicts.append(any(_plain(v) in (f, _plain(_LABEL.sub("", f))) for v in values for f in forms))
        elif way == "contains":
            verdicts.append(all(_contains(plain, _plain(value)) for value in values))
        elif way == "regex":
            verdicts.append(all(_search(value, answer) for value in values))
        elif way == "numeric":
            numbers = _NUMBER.findall(_DECIMAL_COMMA.sub(r"\1.", answer.replace("−", "-")))
            last = [float(n.replace(",", "")) for n in numbers[-1:]]
            # A difference of exactly the tolerance is within it, however the floats round.
            slack = float(expected.get("tolerance", [0])[0]) * (1 + 1e-9)
            verdicts.append(any(math.isclose(n, float(v), abs_tol=slack) for n in last for v in values))
        elif way == "tools":
            # A tool that some arm renames is written with all its names: old/new.
            called = (any(name in tools for name in value.split("/")) for value in values)
            verdicts.append(not tools if values == ["none"] else all(called))
    return all(verdicts) if verdicts else None


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold().translate(str.maketrans("‘’“”", "''\"\"", "*`"))
    return " ".join(text.split()).lstrip("\"' ").rstrip(".!\"' ") or text.strip()


def _contains(text: str, part: str) -> bool:
    """As whole words and numbers: 42 is not in 142 or 42.5. Scripts without spaces have no such edges."""
    start = rf"(?<!{_LETTER})(?<!\d[.,](?=\d))" if re.match(_LETTER, part) else ""
    end = rf"(?!{_LETTER})(?!(?<=\d)[.,]\d)" if re.search(f"{_LETTER}$", part) else ""
    return re.search(start + re.escape(part) + end, text) is not None


def _number(written: str) -> float:
    text = written.strip().replace("−", "-")
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
        whole, fraction = text.replace(",", ""), text.replace(",", ".")
        raise ValueError(f"expected: {text} could be {whole} or {fraction}. Write one of those")
    # A comma is a decimal comma, as a spreadsheet may save it, unless it groups thousands.
    text = text.replace(",", "" if re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", text) else ".")
    if not _NUMBER.fullmatch(text):
        raise ValueError(f"expected: {written} is not a number")
    return float(text)


def _search(pattern: str, text: str) -> bool:
    """With RE2, so that no pattern can hang on a model's answer."""
    import pyarrow as pa
    import pyarrow.compute as pc

    try:
        return bool(pc.match_substring_regex(pa.array([text]), pattern)[0].as_py())
    except pa.ArrowInvalid as error:
        raise ValueError(f"expected: {error} (the syntax is RE2: no lookaround or backreferences)") from None
