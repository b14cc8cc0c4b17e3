"""Reads one episode: what the agent was told, and its calls in time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from cuelab.sim.records.database import Database
from cuelab.sim.records.frames import metric_order
from cuelab.sim.records.requests import RequestParts, request_parts
from cuelab.sim.records.rows import Arm, Call, Episode, Task
from cuelab.sim.report.transcript import find_episode
from cuelab.sim.view.paging import SIZE
from cuelab.toolsets.errors import InputError


@dataclass(frozen=True)
class Step:
    call: Call
    arguments: str
    result: str
    opening: str
    """What the user said, if the call opens a later phase."""
    start: float
    width: float
    """Per cent of the time from the episode's first call to the end of its last."""


@dataclass(frozen=True)
class Story:
    episode: Episode
    arm: Arm
    task: Task
    calls: list[Call]
    request: RequestParts | None
    """The first one."""
    scores: dict[str, float]

    @property
    def is_game(self) -> bool:
        return self.episode.status == "done" and "zone_faults" in self.scores


def story_of(db: Database, episode_id: str) -> Story:
    ledger = find_episode(db, episode_id)
    episode = ledger.episode
    arm, task = db.one(Arm, "id = ?", episode.arm), db.one(Task, "id = ?", episode.task)
    if arm is None or task is None:
        raise InputError(f"the records lack the arm or the task of episode {episode.id}.")
    first = next((call.request for call in ledger.calls if call.request), None)
    request = request_parts(db.texts.get_request(first)) if first else None
    return Story(episode, arm, task, ledger.calls, request, scores_of(db, episode.id))


def scores_of(db: Database, episode_id: str) -> dict[str, float]:
    """A graded score carries its grader's name."""
    rows = db.execute("SELECT metric, grader, value FROM scores WHERE episode = ?", episode_id).fetchall()
    order = metric_order({metric for metric, _, _ in rows})
    rows.sort(key=lambda row: order.index(row[0]))
    return {f"{metric} by {grader}" if grader else metric: value for metric, grader, value in rows}


def steps(db: Database, calls: Sequence[Call], start: int = 0) -> list[Step]:
    """One page of the calls."""
    # A model call is recorded once its wait is over, and a tool call before.
    begins = [
        datetime.fromisoformat(call.started_at).timestamp() * 1000 + call.wait_ms * (call.kind == "tool")
        for call in calls
    ]
    first = min(begins, default=0)
    span = (
        max((at + (c.latency_ms or 0) - first for at, c in zip(begins, calls, strict=True)), default=0) or 1
    )
    found = []
    for place, call in list(enumerate(calls))[start : start + SIZE]:
        opens = place and (call.take, call.phase) != (calls[place - 1].take, calls[place - 1].phase)
        opening = request_parts(db.texts.get_request(call.request)).request if opens and call.request else ""
        arguments, result = (db.texts.get(ref) if ref else "" for ref in (call.arguments, call.result))
        at, width = (round(100 * ms / span, 2) for ms in (begins[place] - first, call.latency_ms or 0))
        found.append(Step(call, arguments, result, opening, at, width))
    return found
