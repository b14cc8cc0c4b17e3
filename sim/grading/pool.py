"""Pools what there is to grade in a study. Nothing in the pool says which arm proposed it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from cuelab.sim.records import rows
from cuelab.sim.records.database import Database
from cuelab.sim.records.ledger import Ledger
from cuelab.sim.scoring.decks import SLOTS
from cuelab.sim.scoring.game import phase_texts
from cuelab.sim.scoring.scorer import Outcome
from cuelab.sim.scoring.stated import spoken_text
from cuelab.sim.scoring.stored import outcome_of, stored_corpus, stored_task
from cuelab.sim.tasks.task import Task
from cuelab.toolsets.corpus.corpus import Corpus
from cuelab.toolsets.errors import InputError

TOP_GRADES = {"relevance": 1, "deck_fit": 2, "rubric": 1, "game": 10}
CARD_RUBRICS = ("relevance", "deck_fit")


@dataclass
class Subject:
    """One question, with every item that any arm put forward for it."""

    id: str
    rubric: str
    question: str
    corpus: str | None
    known: set[str] = field(default_factory=set)
    """Cards that would make no fair decoy: the answer list, or the deck."""
    items: dict[str, str] = field(default_factory=dict)
    """Texts by key. A card's key is its name, and its text is left to the corpus."""


@dataclass(frozen=True)
class Entry:
    """What one episode put into the pool for one subject."""

    episode: rows.Episode
    task: Task
    outcome: Outcome
    catalogue: Corpus
    subject: Subject
    keys: list[str]


def entries(db: Database, study: str) -> Iterator[Entry]:
    """Subjects fill as the entries are read."""
    subjects: dict[str, Subject] = {}
    for row in list(db.select(rows.Task, "study = ? ORDER BY id", study)):
        done = "task = ? AND role = 'agent' AND status = 'done' AND NOT superseded ORDER BY id"
        if not (episodes := list(db.select(rows.Episode, done, row.id))):
            continue
        task, catalogue = stored_task(db, row), stored_corpus(db, row)
        for own in task_subjects(task, row.corpus):
            subject = subjects.setdefault(own.id, own)
            subject.known |= own.known
            for episode in episodes:
                outcome = replace(
                    outcome_of(Ledger.load(db, episode)), picks=json.loads(episode.picks or "[]")
                )
                items = pooled_items(subject.rubric, task, outcome, catalogue)
                subject.items.update(items)
                yield Entry(episode, task, outcome, catalogue, subject, [key for key, _ in items])


def to_grade(db: Database, study: str) -> list[Entry]:
    if not (pooled := list(entries(db, study))):
        raise InputError(f"{study} has nothing to grade: no finished search, deck, goldfish or rubric task.")
    return pooled


def subjects_of(pooled: list[Entry]) -> list[Subject]:
    return sorted(
        {entry.subject.id: entry.subject for entry in pooled}.values(), key=lambda subject: subject.id
    )


def task_subjects(task: Task, corpus: str | None) -> Iterator[Subject]:
    for rubric, question, known in _questions(task):
        yield Subject("q" + rows.identity(rubric, question, corpus), rubric, question, corpus, known)


def _questions(task: Task) -> Iterator[tuple[str, str, set[str]]]:
    if "commander_texts" in task.data:
        listing = "\n".join(f"{count} {name}" for count, name in task.data["cards"])
        deck = "Commander:\n" + "\n\n".join(task.data["commander_texts"]) + f"\n\nDeck:\n{listing}"
        if task.kind in SLOTS:
            yield "deck_fit", deck, {*task.data["commanders"], *(name for _, name in task.data["cards"])}
        else:
            yield "game", f"{task.data['texts']}\n\n{deck}", set()
        return
    request = "\n".join(
        [f"Request: {task.prompt}", *(f"{key}: {value}" for key, value in task.filters.items())]
    )
    # A known item is one card, which no other can stand in for.
    if task.answer_format == "names" and task.kind != "known_item":
        yield "relevance", request, set(task.answers)
    if "rubric" in task.expected:
        yield "rubric", f"{request}\n\nRubric: " + "\n".join(task.expected["rubric"]), set()


def pooled_items(rubric: str, task: Task, outcome: Outcome, catalogue: Corpus) -> list[tuple[str, str]]:
    if rubric in CARD_RUBRICS:
        picks = outcome.picks[:10] if rubric == "relevance" else outcome.picks
        # An invented name has no text to grade. It counts as a miss.
        return [(pick, "") for pick in picks if catalogue.names.resolve(pick)]
    texts = (
        phase_texts(task, outcome) if rubric == "game" else [spoken_text(outcome.answer).strip() or "(none)"]
    )
    return [("a" + rows.identity(text), text) for text in texts]
