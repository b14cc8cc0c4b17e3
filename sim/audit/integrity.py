"""Stored text and numbers match their hashes, and nothing is missing."""

import hashlib
from collections.abc import Callable, Iterator

from cuelab.sim.audit.findings import EpisodeRecord, Finding
from cuelab.sim.records import rows, studies
from cuelab.sim.records.database import Database
from cuelab.sim.records.opening import empty_database
from cuelab.sim.records.texts import MissingTextError
from cuelab.sim.records.totals import call_digest, episode_digest
from cuelab.sim.scoring.stored import stored_task
from cuelab.toolsets.hashing import hash_json


def check_episode(record: EpisodeRecord) -> Iterator[Finding]:
    episode, calls, texts = record.ledger.episode, record.ledger.calls, record.ledger.db.texts
    for seq in sorted(
        set(range(max((call.seq for call in calls), default=0))) - {call.seq for call in calls}
    ):
        yield Finding("complete", "this call is missing", episode.id, seq)
    for call in calls:
        if call_digest(call) != call.digest:
            yield record.finding("hashes", "the call does not match its hash", call)
        readers: list[Callable[[str], object]] = [*[texts.get] * 2, *[texts.get_json] * 2, texts.get_request]
        try:
            for ref, read in zip(
                (call.arguments, call.result, call.reply, call.price, call.request), readers, strict=True
            ):
                if ref:
                    read(ref)
        except MissingTextError as error:
            yield record.finding("hashes", str(error), call)
    if episode_digest(episode, calls) != episode.digest:
        yield record.finding(
            "hashes", "the episode does not match its hash: it was edited, or has lost a call"
        )
    if episode.answer:
        texts.get(episode.answer)
    if episode.id != rows.identity(
        episode.study, episode.arm, episode.task, hash_json(record.variant), episode.repeat
    ):
        yield record.finding("hashes", "its id does not follow from its study, arm, task and repeat")


def check_study(db: Database, study: str) -> Iterator[Finding]:
    missing, strays = studies.broken_links(db, study)
    yield from (Finding("complete", "this episode is missing", episode) for episode in missing)
    for stray in () if missing else strays:
        yield Finding(
            "complete", "no link leads to this episode: it was added, or a later one was removed", stray
        )
    for (orphan,) in db.execute(
        "SELECT DISTINCT episode FROM call WHERE episode NOT IN (SELECT id FROM episode)"
    ):
        yield Finding("complete", "its calls are there, and the episode is not", orphan)
    query = """SELECT min(id) FROM episode WHERE study = ?
        GROUP BY arm, task, variant HAVING min(superseded) < max(superseded)"""
    hidden = "SELECT min(id) FROM episode WHERE study = ? GROUP BY arm, task HAVING min(superseded)"
    for (episode,) in db.execute(query, study):
        yield Finding("complete", "some of its repeats are hidden as superseded, and others are not", episode)
    for (episode,) in db.execute(hidden, study):
        yield Finding(
            "complete", "it is superseded, and nothing has run in its place", episode, None, "warning"
        )
    views = {sql for (sql,) in db.execute("SELECT sql FROM sqlite_master WHERE type = 'view'")}
    for statement in empty_database():
        if statement.startswith("CREATE VIEW") and statement.removesuffix(";") not in views:
            yield Finding(
                "hashes", f"the view {statement.split()[2]} is missing, or is not the one that cuelab defines"
            )


def check_arms(db: Database, study: str) -> Iterator[Finding]:
    for role in ("agent", "grader"):
        arms = studies.arms_of(db, study, role)
        for arm, naming in zip(arms, studies.namings(db, arms), strict=True):
            db.texts.get_json(arm.config)
            if arm.id != rows.identity(study, role, db.texts.get_json(arm.behaviour)):
                yield Finding("hashes", f"the settings of {arm.label} do not match its id")
            if any(getattr(arm, column) != value for column, value in studies.label_columns(naming).items()):
                yield Finding(
                    "factors", f"{arm.label} is labelled otherwise than its settings say: {naming.label}"
                )


def check_task(db: Database, row: rows.Task) -> Iterator[Finding]:
    task = stored_task(db, row)
    db.texts.get_json(row.scoring)
    same = (row.kind, row.cluster, row.split) == (task.kind, task.cluster, task.split)
    same &= row.label == task.id or row.label.startswith(f"{task.id}@")
    if not same or row.id != rows.identity(row.study, row.corpus, task.seen, row.occurrence):
        yield Finding("hashes", f"the task {row.label} does not match its stored text")


def digest(db: Database, study: str) -> str:
    """Covers every episode, call, answer list, grade and current score. Merging and file layout do not change it."""
    sha = hashlib.sha256()
    for query in (
        "SELECT id, digest, picks, superseded FROM episode WHERE study = ?1 ORDER BY id",
        "SELECT id, unseen, scoring FROM task WHERE study = ?1 ORDER BY id",
        "SELECT grader, subject, item, value, decoy, detail FROM grade WHERE study = ?1 ORDER BY 1, 2, 3",
        "SELECT episode, metric, grader, value FROM score WHERE retired_at = ''"
        " AND episode IN (SELECT id FROM episode WHERE study = ?1) ORDER BY 1, 2, 3",
    ):
        for row in db.execute(query, study):
            sha.update(hash_json(row).encode())
    return sha.hexdigest()
