"""Scores episodes from their records, and keeps every earlier score."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from cuelab.sim.config.job import from_dict
from cuelab.sim.config.schema import Target
from cuelab.sim.config.targets import Builder
from cuelab.sim.config.trust import check_trust
from cuelab.sim.records import rows
from cuelab.sim.records.database import Database, now
from cuelab.sim.records.doubts import ends_on_a_call, recorded_doubts, scoring_stamp
from cuelab.sim.records.ledger import Ledger
from cuelab.sim.records.totals import executed
from cuelab.sim.scoring.catalogue import from_catalogue
from cuelab.sim.scoring.scorer import Outcome, Phase, Scorer, Scores, ToolUse, scored
from cuelab.sim.tasks.task import Task
from cuelab.toolsets.corpus.corpus import Corpus

ScorerOf = Callable[[rows.Task], Scorer]


@dataclass(frozen=True)
class Move:
    episode: str
    metric: str
    before: float | None
    after: float | None


def stored_task(db: Database, row: rows.Task) -> Task:
    return Task(**db.texts.get_json(row.seen), **db.texts.get_json(row.unseen))


def stored_corpus(db: Database, row: rows.Task) -> Corpus:
    return from_catalogue(db.texts.get_json(row.scoring)["catalogue"])


def stored_scorers(db: Database, trust: bool) -> ScorerOf:
    builder = Builder()

    def scorer_of(row: rows.Task) -> Scorer:
        node = from_dict(Target, db.texts.get_json(row.scoring)["scorer"])
        if not trust:
            check_trust("tasks.scorer", node)
        scorer: Scorer = builder.build(
            "tasks.scorer", node, Scorer, {"corpus": lambda: stored_corpus(db, row)}
        ).value
        return scorer

    return scorer_of


def outcome_of(ledger: Ledger) -> Outcome:
    get, episode = ledger.db.texts.get, ledger.episode
    answers: dict[int, str] = {}
    uses: dict[int, list[ToolUse]] = {}
    for call in ledger.calls:
        if call.take != episode.take:
            continue
        uses.setdefault(call.phase, [])
        if call.kind == "model" and call.status == "ok":
            answers[call.phase] = get(str(call.result))
        elif executed(call):
            texts = get(str(call.arguments)), get(str(call.result))
            uses[call.phase].append(ToolUse(call.name, *texts, call.status == "error", bool(call.empty)))
    phases = [Phase(answers.get(phase, ""), uses[phase]) for phase in sorted(uses)]
    refused = sum(call.take == episode.take and call.status == "refused" for call in ledger.calls)
    return Outcome(
        get(str(episode.answer)), str(episode.stop_reason), phases, (), ends_on_a_call(ledger), refused
    )


def score_episode(scorer: Scorer, task: Task, ledger: Ledger) -> Scores:
    scores = scored(scorer, task, outcome_of(ledger))
    return replace(scores, doubts=recorded_doubts(ledger).union(scores.doubts))


def current_scores(db: Database, episode_id: str, grader: str = "") -> dict[str, rows.Score]:
    found = db.select(rows.Score, "episode = ? AND grader = ? AND retired_at = ''", episode_id, grader)
    return {score.metric: score for score in found}


def moves_to(episode_id: str, old: dict[str, rows.Score], metrics: dict[str, float]) -> Iterator[Move]:
    for metric in sorted({*old, *metrics}):
        before, after = old[metric].value if metric in old else None, metrics.get(metric)
        if not (
            isinstance(before, float) and after is not None and math.isclose(before, after, abs_tol=1e-12)
        ):
            yield Move(episode_id, metric, before, after)


def save_scores(
    db: Database, episode: rows.Episode, scores: Scores, old: dict[str, rows.Score] | None, grader: str = ""
) -> list[Move]:
    """A score that changes is retired, never overwritten."""
    if not grader:
        episode.picks = json.dumps(scores.picks, ensure_ascii=False)
        episode.doubts = " ".join(sorted(scores.doubts))
    moves = list(moves_to(episode.id, old, scores.metrics)) if old is not None else []
    stale = {m.metric for m in moves} | {
        m for m, s in (old or {}).items() if s.scorer_version != scores.version
    }
    for metric in stale:
        retire = """UPDATE OR REPLACE score SET retired_at = ?
            WHERE episode = ? AND metric = ? AND grader = ? AND retired_at = ''"""
        db.execute(retire, now(), episode.id, metric, grader)
    for metric, value in scores.metrics.items():
        if old is None or metric in stale:
            db.save(rows.Score(episode.id, metric, grader, "", value, scores.version))
    return moves


def rescore(db: Database, task_ids: Iterable[str], scorer_of: ScorerOf) -> list[Move]:
    moves = []
    for task_id in task_ids:
        episodes = list(db.select(rows.Episode, "task = ? AND role = 'agent' AND status = 'done'", task_id))
        if not episodes or (row := db.one(rows.Task, "id = ?", task_id)) is None:
            continue
        task, scorer = stored_task(db, row), scorer_of(row)
        fresh = [score_episode(scorer, task, Ledger.load(db, episode)) for episode in episodes]
        with db.transaction():
            for episode, scores in zip(episodes, fresh, strict=True):
                moves += save_scores(db, episode, scores, current_scores(db, episode.id))
                update = "UPDATE episode SET picks = ?, doubts = ?, scored = ? WHERE id = ?"
                db.execute(
                    update, episode.picks, episode.doubts, scoring_stamp(row, scores.version), episode.id
                )
    return moves
