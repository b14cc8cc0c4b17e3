"""Scores an answer against a task's answer list and its `expected`."""

import math
import re
from collections.abc import Mapping, Sequence

from cuelab.sim.scoring.expected import meets, wants_a_number
from cuelab.sim.scoring.picks import read_picks
from cuelab.sim.scoring.scorer import Outcome, Scorer
from cuelab.sim.scoring.stated import answers_otherwise, spoken_text, stated_number
from cuelab.sim.tasks.task import Task
from cuelab.toolsets.corpus.corpus import Corpus
from cuelab.toolsets.corpus.names import Names

MAX_PICKS = 20


class AnswerScorer(Scorer):
    version = "3"

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus

    def picks(self, task: Task, answer: str) -> list[str]:
        if self._corpus.cards:
            return read_picks(answer, self._corpus.names)
        return read_picks(answer, Names([*task.relevant, *task.graded])) if task.answers else []

    def score(self, task: Task, outcome: Outcome) -> Mapping[str, float]:
        metrics = list_scores(task, outcome.picks, set(task.answers)) if task.answers else {}
        if task.graded:
            metrics["ndcg_at_10"] = ndcg(outcome.picks, dict.fromkeys(task.relevant, 1.0) | dict(task.graded))
        tools = {use.name for use in outcome.tool_uses}
        if (verdict := meets(task.expected, spoken_text(outcome.answer), tools)) is not None:
            metrics["correct"] = verdict
        elif "rubric" in task.expected:
            metrics.pop("correct", None)
        return metrics

    def finds_answer(self, task: Task, outcome: Outcome) -> bool:
        text = spoken_text(outcome.answer)
        missing = (
            not outcome.picks if task.answers else wants_a_number(task.expected) and not stated_number(text)
        )
        return bool(text.strip()) and (not missing or answers_otherwise(text))


def list_scores(task: Task, picks: Sequence[str], relevant: set[str]) -> dict[str, float]:
    """An empty slot in the top ten is a miss."""
    hits = [pick in relevant for pick in picks[:MAX_PICKS]]
    metrics = {"correct": float(any(hits[:1]))}
    kind = re.sub(r"[\s-]", "_", task.kind.lower())
    if kind != "known_item":
        metrics["p_at_10"] = sum(hits[:10]) / 10
    if kind not in ("deck_need", "attributes"):
        metrics["found"] = float(any(hits))
    return metrics


def ndcg(ranking: Sequence[str], gains: Mapping[str, float], depth: int = 10) -> float:
    def discounted(values: Sequence[float]) -> float:
        return sum(value / math.log2(rank + 1) for rank, value in enumerate(values[:depth], 1))

    best = discounted(sorted(gains.values(), reverse=True))
    return discounted([gains.get(name, 0) for name in ranking]) / best if best else 0.0
