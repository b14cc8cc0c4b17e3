"""The scorer protocol, and the metrics that every episode has."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from cuelab.sim.tasks.task import Task
from cuelab.toolsets.errors import InputError, one_line


@dataclass(frozen=True)
class ToolUse:
    """A tool call that ran."""

    name: str
    arguments: str
    result: str
    is_error: bool = False
    empty: bool = False


@dataclass(frozen=True)
class Phase:
    answer: str
    tool_uses: Sequence[ToolUse] = ()


@dataclass(frozen=True)
class Outcome:
    """What an agent did in one episode."""

    answer: str
    stop_reason: str = "answer"
    phases: Sequence[Phase] = ()
    picks: Sequence[str] = ()

    @property
    def tool_uses(self) -> list[ToolUse]:
        return [use for phase in self.phases for use in phase.tool_uses]


class Scorer:
    """A pure function of the task and the outcome, so that stored episodes can be scored again."""

    version = "1"
    """Raise it when the scores change."""

    def picks(self, task: Task, answer: str) -> list[str]:
        """The things that the answer names."""
        return []

    def score(self, task: Task, outcome: Outcome) -> Mapping[str, float]:
        """The metrics that apply to this task."""
        return {}


@dataclass(frozen=True)
class Scores:
    picks: list[str]
    metrics: dict[str, float]
    version: str


def scored(scorer: Scorer, task: Task, outcome: Outcome) -> Scores:
    uses = outcome.tool_uses
    metrics = {"used_tools": float(bool(uses))}
    if uses:
        metrics["empty_calls"] = sum(use.empty for use in uses) / len(uses)
    try:
        picks = scorer.picks(task, outcome.answer)
        own = {name: float(n) for name, n in scorer.score(task, replace(outcome, picks=picks)).items()}
    except Exception as error:  # A user's scorer can raise anything.
        problem = f"{type(error).__name__}: {one_line(error)}"
        raise InputError(f"tasks.scorer: it failed on task {task.id} ({problem}).") from error
    metrics |= {name: value for name, value in own.items() if math.isfinite(value)}
    return Scores(picks, metrics, str(scorer.version))
