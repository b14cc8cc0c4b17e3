"""Finds and lists studies and episodes, for `cuelab show` and the viewer."""

from collections.abc import Mapping
from typing import Any

from cuelab.sim.records.database import Database
from cuelab.sim.records.episode_rows import EpisodeRows
from cuelab.sim.records.rows import Episode
from cuelab.sim.records.studies import arms_of
from cuelab.toolsets.common.errors import InputError

_ENDING = "iif(e.status = 'done', e.stop_reason, e.status)"
FILTERS = {
    "arm": "a.label = ?",
    "task": "t.label = ?",
    "kind": "t.kind = ?",
    "ending": f"{_ENDING} = ?",
    "tools": "(e.tool_calls > 0) = (? = 'used')",
}
ORDERS = {
    "task": "t.rowid, a.position, e.repeat",
    "newest": "e.rowid DESC",
    "tokens": "e.input_tokens + e.output_tokens DESC, e.rowid",
    "latency": "e.latency_ms DESC, e.rowid",
}
_EPISODES = """FROM episode e JOIN arm a ON a.id = e.arm JOIN task t ON t.id = e.task
    WHERE e.study = ? AND e.role = 'agent' AND NOT e.superseded"""


def find_episode(db: Database, prefix: str) -> EpisodeRows:
    found = list(db.select(Episode, "id >= ?1 AND id < ?1 || 'g' LIMIT 2", prefix.lower()))
    if len(found) != 1:
        problem = "several episodes whose ids begin with" if found else "no episode"
        raise InputError(f"{db.path} has {problem} {prefix}. The view `episodes` lists the ids.")
    return EpisodeRows.load(db, found[0])


def study_rows(db: Database) -> list[tuple[Any, ...]]:
    """The latest first: name, time, arms, episodes done, failed and running, and cost."""
    return db.execute(
        """SELECT name, updated_at, (SELECT count(*) FROM arm WHERE study = name AND role = 'agent'),
            coalesce(done, 0), coalesce(failed, 0), coalesce(running, 0), cost
        FROM study LEFT JOIN (
            SELECT study, sum(status = 'done') AS done, sum(status = 'failed') AS failed,
                sum(status = 'running') AS running, sum(cost_usd) AS cost
            FROM episode WHERE role = 'agent' AND NOT superseded GROUP BY study
        ) ON study = name ORDER BY updated_at DESC"""
    ).fetchall()


def filtered_episodes(
    db: Database, study: str, chosen: Mapping[str, str], order: str
) -> list[tuple[str, ...]]:
    """The id, arm, task and kind of each."""
    source = " AND ".join([_EPISODES, *(FILTERS[key] for key in chosen)])
    query = f"SELECT e.id, a.label, t.label, t.kind {source} ORDER BY {ORDERS[order]}"
    return db.execute(query, study, *chosen.values()).fetchall()


def filter_choices(db: Database, study: str) -> dict[str, list[str]]:
    columns = {"kind": "t.kind", "ending": _ENDING}
    found = {
        key: db.column(f"SELECT DISTINCT {sql} {_EPISODES} ORDER BY 1", study) for key, sql in columns.items()
    }
    return {"arm": [arm.label for arm in arms_of(db, study)], **found, "tools": ["used", "unused"]}


def on_the_same_task(db: Database, episode: Episode, label: str) -> list[tuple[str, str, int]]:
    """The id, arm and repeat of each episode, this one included."""
    query = """SELECT e.id, a.label, e.repeat FROM task t JOIN episode e ON e.task = t.id JOIN arm a ON a.id = e.arm
        WHERE t.study = ? AND t.label = ? AND e.role = ? AND (NOT e.superseded OR e.id = ?)
        ORDER BY a.position, e.repeat"""
    return db.execute(query, episode.study, label, episode.role, episode.id).fetchall()
