"""What a task's `expected` may say of what the agent did: its calls, and the state that it left."""

import re
import shlex
from pathlib import PurePosixPath
from typing import Any

from cuelab.sim.tasks.matching.expected import ACTIONS, MATCHES, expectation, written_as_json
from cuelab.sim.tasks.matching.values import check_pattern
from cuelab.toolsets.common.json_text import Json
from cuelab.toolsets.common.workdir import PLACEHOLDER

_CALL_KEYS = ("tool", "arguments", "other_arguments")
_SHELL = re.compile(r"\|\|?|&&|;|\d?[<>].*|!")


def full_expectation(value: Any, match: str) -> Json:
    """The checked form of `expected`. Raises ValueError."""
    if (value := written_as_json(value, [*MATCHES, *ACTIONS])) is None:
        return {}
    ways = {
        way.strip().lower(): each
        for way, each in (value if isinstance(value, dict) else {match: value}).items()
    }
    checked: Json = expectation({way: each for way, each in ways.items() if way not in ACTIONS}, match)
    for way in (way for way in ACTIONS if way in ways):
        if ways[way] is None:
            raise ValueError(f"expected: {way} is empty")
        if way == "calls" and ways[way] in ([], "none"):
            checked["tools"] = ["none"]
        elif way in ("calls", "never"):
            checked[way] = call_patterns(ways[way])
        elif way == "files":
            checked[way] = file_patterns(
                ways[way], match if match in ("exact", "contains", "regex") else "answer"
            )
        else:
            checked[way] = _commands(ways[way]) if way == "check" else _count(ways[way])
    return checked


def call_patterns(value: Any) -> list[Json]:
    if isinstance(value, str):
        value = re.findall(r"[^\s,;|]+", value)
    items = value if isinstance(value, list) else [value]
    calls: list[Any] = [{"tool": item} if isinstance(item, str) else item for item in items]
    for call in calls:
        if not isinstance(call, dict) or not isinstance(call.get("tool"), str) or call.keys() - _CALL_KEYS:
            raise ValueError("expected: a call is a tool's name, or {tool: NAME, arguments: {…}}")
        if not isinstance(call.get("arguments") or {}, dict):
            raise ValueError(f"expected: the arguments of {call['tool']} must be a mapping")
        for pattern in (call.get("arguments") or {}).values():
            check_pattern(pattern)
    return calls


def file_patterns(value: Any, match: str) -> dict[str, Json | None]:
    if not isinstance(value, dict):
        raise ValueError(
            "expected: files needs each file's name with what it holds, or with null if it is absent"
        )
    files: dict[str, Json | None] = {}
    for name, wanted in value.items():
        path = PurePosixPath(name.removeprefix(f"{PLACEHOLDER}/"))
        if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in name:
            raise ValueError(f"expected: the file {name} is not inside the workdir")
        ways = None if wanted is None else expectation({"excludes": r"\S"} if wanted == "" else wanted, match)
        if ways and ways.keys() & {"tools", "rubric"}:
            raise ValueError(f"expected: the file {name} cannot be matched by tools or by a rubric")
        files[str(path)] = ways
    return files


def _commands(value: Any) -> list[str]:
    commands = value if isinstance(value, list) else [value]
    for command in commands:
        try:
            words = shlex.split(command) if isinstance(command, str) and "\0" not in command else []
            bare = shlex.split(re.sub(r"""'[^']*'|"[^"]*"|\\.""", "x", command)) if words else []
        except ValueError:
            raise ValueError("expected: a quotation mark in check is never closed") from None
        if not words:
            raise ValueError("expected: check needs a command, or a list of commands")
        # `!` and `>` are also arguments of `test`.
        if (
            bare[0] == "!"
            or "$(" in "".join(bare)
            or any(_SHELL.fullmatch(word) and word != "!" for word in bare)
        ):
            raise ValueError(f"expected: no shell runs the check {command}. Write sh -c '…'")
    return list(map(str, commands))


def _count(value: Any) -> int:
    if not str(value).isdecimal():
        raise ValueError(f"expected: most_calls must be a whole number, not {value}")
    return int(value)
