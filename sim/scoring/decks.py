"""Scores a deck task by the rules. How well a pick fits takes a grader."""

from collections.abc import Mapping
from statistics import median

from cuelab.sim.scoring.picks import read_picks
from cuelab.sim.scoring.scorer import Outcome, Scorer
from cuelab.sim.scoring.stated import answers_otherwise, spoken_text
from cuelab.sim.scoring.swaps import read_swaps
from cuelab.sim.tasks.task import Task
from cuelab.toolsets.corpus.corpus import Corpus
from cuelab.toolsets.decks.deck import Deck
from cuelab.toolsets.decks.rules import Rule, cards_named, check_picks, check_swaps

SLOTS = {"deck_add": 20, "deck_swap": 10}


def checked_picks(corpus: Corpus, task: Task, answer: str) -> list[tuple[str, tuple[Rule, ...]]]:
    """The picks that count, repeats included, each with the rules that it breaks."""
    deck, slots = Deck.from_json(task.data), SLOTS[task.kind]
    if task.kind == "deck_swap":
        swaps = read_swaps(answer, corpus.names)[:slots]
        return list(zip([pick for _, pick in swaps], check_swaps(corpus, deck, swaps), strict=True))
    picks = read_picks(answer, corpus.names, repeats=True)[:slots]
    return list(zip(picks, check_picks(corpus, deck, picks), strict=True))


class DeckScorer(Scorer):
    version = "3"

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus

    def picks(self, task: Task, answer: str) -> list[str]:
        return list(dict.fromkeys(pick for pick, _ in checked_picks(self._corpus, task, answer)))

    def score(self, task: Task, outcome: Outcome) -> Mapping[str, float]:
        verdicts = [broken for _, broken in checked_picks(self._corpus, task, outcome.answer)]
        metrics: dict[str, float] = {"pick_count": len(verdicts), "rule_breaks": sum(map(bool, verdicts))}
        for rule in Rule:
            if task.kind == "deck_swap" or not rule.startswith("cut_"):
                metrics[f"breaks_{rule}"] = sum(rule in broken for broken in verdicts)
        if ranks := [
            card.edhrec_rank for card in cards_named(self._corpus, outcome.picks) if card.edhrec_rank
        ]:
            metrics["median_rank"] = median(ranks)
        return metrics

    def finds_answer(self, task: Task, outcome: Outcome) -> bool:
        return bool(outcome.picks) or answers_otherwise(spoken_text(outcome.answer))
