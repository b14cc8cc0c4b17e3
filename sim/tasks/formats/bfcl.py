"""The single-turn tasks of the Berkeley Function Calling Leaderboard."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from cuelab.sim.tasks.formats.messages import from_messages
from cuelab.toolsets.common.json_text import Json
from cuelab.toolsets.common.tables import read_values


def is_bfcl(names: Collection[str]) -> bool:
    return "question" in names and ("function" in names or "involved_classes" in names)


def answer_keys(path: Path) -> dict[str, Any]:
    file = path.parent / "possible_answer" / path.name
    rows = read_values(file) if file.is_file() else []
    return {str(row.get("id")): row.get("ground_truth") for row in rows if isinstance(row, dict)}


def task_row(row: Json, keys: Mapping[str, Any]) -> Json:
    """Raises ValueError."""
    name, turns = str(row.get("id", "")), row.get("question")
    if "involved_classes" in row or not (
        isinstance(turns, list) and len(turns) == 1 and isinstance(turns[0], list)
    ):
        raise ValueError("only BFCL's single-turn tasks can be carried over")
    # In a live task's id, the middle number is shared by those that one user's tools gave rise to.
    parts = re.fullmatch(r"(.+?)_\d+(?:-(\d+)-\d+)?", name)
    kind = parts[1] if parts else "task"
    if re.search("java|sql|rest", kind):
        raise ValueError(f"BFCL's {kind} tasks are checked as code, which cannot be carried over")
    cluster = {"cluster": f"{kind}_{parts[2]}"} if parts and parts[2] else {}
    expected = _expected(kind, row.get("ground_truth", keys.get(name)), name)
    return {
        "id": name,
        "kind": kind,
        "tools": row.get("function", []),
        "expected": expected,
        **cluster,
        **from_messages(turns[0]),
    }


def _expected(kind: str, key: Any, name: str) -> Json:
    if kind.endswith("relevance"):
        return {"tools": "none" if kind.endswith("irrelevance") else "*"}
    if not key:
        raise ValueError(f"{name} has no answer in the file of the same name in possible_answer/")
    match key:
        case [dict() as call] if len(call) == 1 and isinstance(arguments := next(iter(call.values())), dict):
            wanted = {"tool": next(iter(call)), "arguments": _allowed(arguments), "other_arguments": False}
            return {"calls": [wanted], "most_calls": 1}
    raise ValueError("BFCL's parallel calls, which may come in any order, cannot be carried over")


def _allowed(arguments: Json) -> Json:
    """Each argument lists the values that it may have, and an empty text lets it be left out."""
    listed = {name: values if isinstance(values, list) else [values] for name, values in arguments.items()}
    return {
        name: {"any_of": [*map(_value, values or [[]]), *([None] if "" in values or not values else [])]}
        for name, values in listed.items()
    }


def _value(value: Any) -> Any:
    if isinstance(value, dict):
        return _allowed(value)
    if isinstance(value, list):
        return list(map(_value, value))
    return {"loose": value} if isinstance(value, str) else value
