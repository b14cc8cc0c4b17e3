"""A query with its relevance list, and the user's own from a tasks file."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from cuelab.sim.tasks.file import FileTasks
from cuelab.sim.tasks.task import Task
from cuelab.toolsets.corpus.corpus import Corpus
from cuelab.toolsets.errors import InputError, ToolError
from cuelab.toolsets.files import existing_path
from cuelab.toolsets.search.filters import FILTER_PARAMETERS, Filters


@dataclass(frozen=True)
class Query:
    query_set: str
    text: str
    gains: Mapping[str, float]
    """The relevant names, each with a gain above zero."""
    cluster: str
    filters: Mapping[str, Any] = field(default_factory=dict)
    """The arguments of `Filters.mask`."""


def read_queries(path: str, corpus: Corpus) -> list[Query]:
    file, filters, queries = existing_path("--queries", path), Filters(corpus), []
    for task in FileTasks(corpus, str(file), "contains").tasks:
        try:
            queries.append(_query(task))
            filters.mask(**queries[-1].filters)
        except (ValueError, ToolError) as error:
            raise InputError(f"{file}, query {task.id}: {str(error).rstrip('.')}.") from None
    return queries


def _query(task: Task) -> Query:
    grades = dict.fromkeys(task.relevant, 1.0) | dict(task.graded)
    if not (gains := {name: grade for name, grade in grades.items() if grade > 0}):
        raise ValueError("nothing is relevant to it. Fill in relevant or graded")
    filters = {key: _argument(key, value) for key, value in task.filters.items()}
    return Query(task.kind, task.prompt, gains, task.cluster or task.id, filters)


def _argument(key: str, value: str) -> Any:
    if key not in FILTER_PARAMETERS:
        raise ValueError(f"there is no filter {key}. The filters are {', '.join(FILTER_PARAMETERS)}")
    if (kind := FILTER_PARAMETERS[key]["type"]) != "number":
        return [value] if kind == "array" else value
    try:
        if math.isfinite(number := float(value)):
            return number
    except ValueError:
        pass
    raise ValueError(f"{key} must be a number, not {value}")
