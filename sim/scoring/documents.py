"""Scores answers whose picks are the ids of documents."""

import re

from cuelab.sim.scoring.answers import AnswerScorer
from cuelab.sim.scoring.picks import MAX_ANSWER_CHARACTERS, read_picks
from cuelab.sim.scoring.stated import spoken_text
from cuelab.sim.tasks.task import Task
from cuelab.toolsets.corpus.corpus import Corpus
from cuelab.toolsets.corpus.documents import DocumentIds

_WORD = re.compile(r"\w[\w./#:@-]*\w")


class DocumentScorer(AnswerScorer):
    def __init__(self, corpus: Corpus) -> None:
        super().__init__(corpus)
        self._ids = DocumentIds(card.name for card in corpus.cards)

    def picks(self, task: Task, answer: str) -> list[str]:
        listed = read_picks(answer, self._ids) if task.answers else []
        return listed if any(map(self._ids.resolve, listed)) else self._cited(answer) or listed

    def _cited(self, answer: str) -> list[str]:
        """In running text an id has no capital to show it. A plain word or number is not taken for one."""
        words = _WORD.findall(spoken_text(answer)[:MAX_ANSWER_CHARACTERS])
        cited = (self._ids.resolve(word) for word in words if not word.isalpha() and not word.isdecimal())
        return list(dict.fromkeys(filter(None, cited)))
