"""Scores a goldfish game: by the zone checks, which need no judge, and from a judge's verdicts."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cuelab.agents.messages import ToolCall
from cuelab.sim.scoring.phases import PhaseAnswer, read_answer
from cuelab.sim.scoring.scorer import Outcome, Phase, Scorer
from cuelab.sim.scoring.zones import Fault, Finding, PlayedPhase, check_game
from cuelab.sim.scoring.zones_log import LoggedCall
from cuelab.sim.tasks.decks import first_state
from cuelab.sim.tasks.task import Task
from cuelab.toolsets.corpus.corpus import Corpus
from cuelab.toolsets.decks.deck import Deck
from cuelab.toolsets.errors import ToolError

OPENING_WEIGHT = 0.15
ILLEGAL_CAP, UNSOUND_CAP = 40, 75


@dataclass(frozen=True)
class Verdict:
    grade: float
    """From 0 to 10."""
    legal: bool
    sound: bool
    reason: str = ""


@dataclass(frozen=True)
class CheckedPhase:
    """The opening hand, or a turn."""

    phase: Phase
    answer: PhaseAnswer | None
    findings: Sequence[Finding]


def checked_phases(corpus: Corpus, task: Task, outcome: Outcome) -> list[CheckedPhase]:
    played = [PlayedPhase(read_answer(phase.answer), _log(phase)) for phase in outcome.phases]
    findings = check_game(corpus, Deck.from_json(task.data), played)
    return [
        CheckedPhase(p, each.answer, f) for p, each, f in zip(outcome.phases, played, findings, strict=True)
    ]


def _log(phase: Phase) -> list[LoggedCall]:
    calls: list[LoggedCall] = []
    for use in phase.tool_uses:
        with suppress(ToolError):
            calls.append((use.name, ToolCall("", "", use.arguments).parsed(), use.result, use.is_error))
    return calls


def phase_texts(task: Task, outcome: Outcome) -> list[str]:
    """Each phase as a judge sees it. Nothing in it names the player."""
    texts: list[str] = []
    state: dict[str, Any] | None = None
    for number, phase in enumerate(outcome.phases):
        calls = "\n".join(f"{use.name} {use.arguments} -> {use.result}" for use in phase.tool_uses)
        before = (
            f"Turn {number}. State before:\n{json.dumps(state, ensure_ascii=False)}"
            if number
            else "Opening hand."
        )
        texts.append(f"{before}\n\nCalls:\n{calls or '(none)'}\n\nReport:\n{phase.answer or '(none)'}")
        if answer := read_answer(phase.answer):
            state = answer.state if number else first_state(task, answer)
    return texts


def game_score(verdicts: Sequence[Verdict], turns: int) -> float:
    """From 0 to 100. A turn that the game never reached counts as 0."""
    opening, played = verdicts[0].grade, sum(verdict.grade for verdict in verdicts[1:])
    score = 10 * (OPENING_WEIGHT * opening + (1 - OPENING_WEIGHT) * played / turns if turns else opening)
    if not all(verdict.legal for verdict in verdicts):
        return min(score, ILLEGAL_CAP)
    return score if all(verdict.sound for verdict in verdicts) else min(score, UNSOUND_CAP)


class GameScorer(Scorer):
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus

    def finds_answer(self, task: Task, outcome: Outcome) -> bool:
        return read_answer(outcome.answer) is not None

    def score(self, task: Task, outcome: Outcome) -> Mapping[str, float]:
        faults = [
            found.fault for phase in checked_phases(self._corpus, task, outcome) for found in phase.findings
        ]
        counts = {f"faults_{fault}": faults.count(fault) for fault in Fault}
        return {"turns_attempted": len(outcome.phases) - 1, "zone_faults": len(faults), **counts}
