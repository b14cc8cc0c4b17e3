"""The user's own tasks."""

import json
import math
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from cuelab.sim.tasks.matching.expected import expectation
from cuelab.sim.tasks.task import Task, TaskSet
from cuelab.toolsets.common.errors import InputError
from cuelab.toolsets.common.files import existing_path
from cuelab.toolsets.common.tables import read_rows
from cuelab.toolsets.corpus.entries import Corpus, Disguise

_COLUMNS = ("id", "prompt", "kind", "filters", "relevant", "graded", "expected", "match", "cluster", "split")


class FileTasks(TaskSet):
    def __init__(self, corpus: Corpus, path: str | None, match: str) -> None:
        self._corpus, self._match = corpus.original if isinstance(corpus, Disguise) else corpus, match
        file = existing_path("tasks.path", path)
        lines: dict[str, int] = {}
        tasks: list[Task] = []
        for line, row in read_rows(file, required=("id", "prompt")):
            try:
                task = self._task(row)
                if lines.setdefault(task.id, line) != line or len(lines) == len(tasks):
                    raise ValueError(f"the id {task.id} is already used on line {lines[task.id]}")
            except ValueError as error:
                raise InputError(f"{file}, line {line}: {error}.") from None
            tasks.append(task)
        self.tasks = tasks
        self.uses_corpus = any(task.relevant or task.graded for task in tasks)
        if isinstance(corpus, Disguise):
            self.tasks, self.uses_corpus = [_disguised(task, corpus) for task in tasks], True

    def _task(self, row: dict[str, Any]) -> Task:
        if unknown := [name for name in row if name not in _COLUMNS]:
            raise ValueError(f"unknown column {', '.join(unknown)}. The columns are {', '.join(_COLUMNS)}")
        relevant = [name for item in _items(row.get("relevant", [])) for name in self._names(item)]
        graded = {self._name(name): _grade(n) for name, n in _pairs(row.get("graded", {}), "graded").items()}
        if (split := _text(row, "split").lower()) not in ("", "tuning", "test"):
            raise ValueError(f"split must be tuning or test, not {split}")
        return Task(
            id=_text(row, "id"),
            prompt=_text(row, "prompt"),
            kind=_text(row, "kind") or "task",
            filters={key: _filter(value) for key, value in _pairs(row.get("filters", {}), "filters").items()},
            answer_format="names" if relevant or graded else "text",
            relevant=list(dict.fromkeys(relevant)),
            graded=graded,
            expected=expectation(row.get("expected"), _text(row, "match").lower() or self._match),
            cluster=_text(row, "cluster") or None,
            split=split,
        )

    def _names(self, written: str) -> list[str]:
        """One name, or several between commas, though a name may hold commas too."""
        parts, names = written.split(","), []
        while parts and self._corpus.entries:
            known = (n for n in range(len(parts), 0, -1) if self._find(",".join(parts[:n])) is not None)
            size = next(known, len(parts))
            names.append(self._name(",".join(parts[:size])))
            parts = parts[size:]
        return names or [written]

    def _find(self, written: str) -> int | None:
        return self._corpus.find(written.strip())

    def _name(self, written: str) -> str:
        if not self._corpus.entries:
            return written
        if (index := self._find(written)) is None:
            near = self._corpus.names.near(written, 3)
            hint = (
                f"Near names: {'; '.join(near)}" if near else "Choose the corpus that has it, or corpus=none"
            )
            raise ValueError(f"{written.strip()!r} is not in the corpus. {hint}")
        return self._corpus.entries[index].title


def _disguised(task: Task, corpus: Disguise) -> Task:
    def value(written: str) -> str:
        # Matching ignores case, so a name may be written without it. One word in lower case is only a word.
        name = corpus.original.names.resolve(written)
        return corpus.name(name) if name and (" " in written or written == name) else corpus.text(written)

    expected = dict(task.expected)
    for way in expected.keys() & {"exact", "contains", "regex", "rubric"}:
        expected[way] = [
            value(text) if way in ("exact", "contains") else corpus.text(text) for text in expected[way]
        ]
    return replace(
        task,
        prompt=corpus.text(task.prompt),
        filters={key: corpus.text(text) for key, text in task.filters.items()},
        relevant=[corpus.name(name) for name in task.relevant],
        graded={corpus.name(name): grade for name, grade in task.graded.items()},
        expected=expected,
    )


def _text(row: dict[str, Any], column: str) -> str:
    if isinstance(value := row.get(column, ""), dict | list):
        raise ValueError(f"{column} must be text, not a list or a mapping")
    return str(value)


def _from_cell(value: Any) -> Any:
    """A spreadsheet's cell may hold JSON."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _items(value: Any) -> list[str]:
    value = _from_cell(value)
    items = value if isinstance(value, list) else re.split(r"[;|\n]", str(value))
    if isinstance(value, dict) or any(isinstance(item, dict | list) for item in items):
        raise ValueError("expected a list of names, or names between semicolons")
    return [str(item).strip() for item in items if item is not None and str(item).strip()]


def _pairs(value: Any, column: str) -> dict[str, Any]:
    if isinstance(value := _from_cell(value), dict):
        return {key: item for key, item in value.items() if item is not None}
    pairs = [re.fullmatch(r"(.+?)\s*[=:]\s*([^=:]+)", item) for item in _items(value)]
    if not all(pairs):
        raise ValueError(f"{column} must be a JSON object, or pairs such as a=1; b=2")
    return {pair[1]: pair[2] for pair in pairs if pair}


def _filter(value: Any) -> str:
    """As text, so that every file format gives the same request."""
    if isinstance(value, list):
        return ", ".join(_items(value))
    if isinstance(value, dict):
        raise ValueError("a filter's value must be text, a number or a list")
    return value if isinstance(value, str) else json.dumps(value)


def _grade(value: Any) -> float:
    with suppress(ValueError):
        if math.isfinite(grade := float(str(value).replace(",", "."))) and grade >= 0:
            return grade
    raise ValueError(f"a grade must be a number from 0 up, not {value}")
