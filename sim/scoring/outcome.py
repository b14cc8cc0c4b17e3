"""What an agent did in one episode, as scorers and rubrics read it."""

from collections.abc import Sequence
from dataclasses import dataclass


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
    unparsed_call: bool = False
    """The answer is a tool call written as text."""
    refused_calls: int = 0

    @property
    def tool_uses(self) -> list[ToolUse]:
        return [use for phase in self.phases for use in phase.tool_uses]
