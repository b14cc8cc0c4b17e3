"""A study's arms and tasks in the records: reads them, and works out their labels."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

from cuelab.agents.usage import Usage
from cuelab.sim.records.database import Database
from cuelab.sim.records.factors import Declared, Naming, label_arms, level_text
from cuelab.sim.records.rows import ROLES, Arm, Call, Episode, Study, Task


@contextmanager
def existing_records(path: str) -> Iterator[Database | None]:
    """None for a file that a run has yet to set up."""
    file = Path(path).expanduser()
    if not (file.is_file() and file.stat().st_size):
        yield None
        return
    # Another run may be creating the file, and only a writer waits for that.
    with Database(file, "create" if os.access(file, os.W_OK) else "read") as db:
        yield db


def stored_study(path: str, study: str) -> Study | None:
    with existing_records(path) as db:
        return db.one(Study, "name = ?", study) if db else None


def arms_of(db: Database, study: str, role: str = "agent") -> list[Arm]:
    return list(db.select(Arm, "study = ? AND role = ? ORDER BY position", study, role))


def behaviour_of(db: Database, arm: str) -> dict[str, Any]:
    """All callers share the value, so none may change it."""
    if arm not in db.behaviours:
        db.behaviours[arm] = db.texts.get_json(db.value("SELECT behaviour FROM arm WHERE id = ?", arm))
    return db.behaviours[arm]


def offer_of(db: Database, episode: Episode) -> dict[str, Any]:
    """Its tools and instructions, without the cue. Where tasks have tools of their own, the variant holds them."""
    toolset = behaviour_of(db, episode.arm)["toolset"]
    offer: dict[str, Any] = (db.texts.get_json(episode.variant) if toolset.get("by_task") else toolset)[
        "offer"
    ]
    return offer


def placed_cue_of(db: Database, episode: Episode) -> dict[str, Any] | None:
    """Its arm's cue, unless its task has none of the tools on which that would stand."""
    behaviour = behaviour_of(db, episode.arm)
    cue: dict[str, Any] | None = behaviour.get("cue")
    if not cue or cue["place"] == "system" or not behaviour["toolset"].get("by_task"):
        return cue
    names = {tool["name"] for tool in offer_of(db, episode)["tools"]}
    renamed = renames_of(db, episode.arm)
    wanted = {renamed.get(name, name) for name in cue["tools"]} if cue["tools"] else names
    return cue if names & wanted else None


def renames_of(db: Database, arm: str) -> dict[str, str]:
    """By the server's name for a tool, the other one under which this arm offers it."""
    renames: dict[str, str] = behaviour_of(db, arm)["toolset"].get("rename", {})
    return renames


def has_tools(db: Database, arm: str) -> bool:
    toolset = behaviour_of(db, arm)["toolset"]
    return bool(toolset["offer"]["tools"] or toolset.get("by_task"))


def done_episodes(db: Database, study: str) -> set[str]:
    return set(db.column("SELECT id FROM episode WHERE study = ? AND status = 'done'", study))


def graders_of(db: Database, study: str) -> list[str]:
    """In the order in which they first graded."""
    query = "SELECT grader FROM grade WHERE study = ? GROUP BY grader ORDER BY min(rowid)"
    return db.column(query, study)


def charge_of(db: Database, study: str, role: str = "agent") -> int:
    """What counts against that role's cap so far, in billionths of a dollar."""
    return db.value(f"SELECT {ROLES[role]}_charge FROM study WHERE name = ?", study) or 0


def levels_of(arm: Arm) -> dict[str, str | None]:
    """By factor. None where one does not apply."""
    return {
        name: None if level is None else level_text(level) for name, level in json.loads(arm.factors).items()
    }


def plan_of(db: Database, arm: Arm) -> dict[str, dict[str, int]]:
    plan: dict[str, dict[str, int]] = db.texts.get_json(arm.plan) if arm.plan else {}
    return plan


def namings(db: Database, arms: Iterable[Arm]) -> list[Naming]:
    return label_arms([Declared(**db.texts.get_json(arm.declared)) for arm in arms])


def label_columns(naming: Naming) -> dict[str, str | None]:
    options = {group: naming.options.get(group) for group in ("model", "prompt", "cue", "toolset")}
    return {"label": naming.label, "factors": json.dumps(naming.factors, ensure_ascii=False), **options}


def awaiting_episodes(db: Database, study: str) -> set[str]:
    """Those that an earlier run left with a request in a batch."""
    query = """SELECT id FROM episode e WHERE study = ? AND status = 'running' AND EXISTS (SELECT 1 FROM call
        WHERE episode = e.id AND take = e.take AND batch IS NOT NULL AND status = 'unknown' AND failure IS NULL)"""
    return set(db.column(query, study))


def task_of_each_scoring(db: Database, study: str) -> list[Task]:
    return list(
        db.select(Task, "rowid IN (SELECT min(rowid) FROM task WHERE study = ? GROUP BY scoring)", study)
    )


def finished_calls(db: Database, arm: str) -> Iterator[list[Call]]:
    """For each of the arm's finished episodes, the calls from which it went on."""
    where = """status != 'unknown' AND failure IS NULL AND (episode, take) IN
        (SELECT id, take FROM episode WHERE arm = ? AND status = 'done' AND NOT superseded) ORDER BY episode, step"""
    return (list(calls) for _, calls in groupby(db.select(Call, where, arm), lambda call: call.episode))


def sampled_usages(db: Database, study: str, most: int) -> dict[tuple[str, str], list[list[Usage]]]:
    """By kind of task and arm, each request's usage in so many finished episodes that have token counts."""
    episodes = """SELECT e.id, e.take, e.arm, t.kind FROM episode e JOIN task t ON t.id = e.task
        WHERE e.study = ? AND e.role = 'agent' AND e.status = 'done' AND NOT e.superseded ORDER BY e.id"""
    calls = """SELECT input_tokens, cached_tokens, cache_write_tokens, output_tokens FROM call
        WHERE episode = ? AND take = ? AND kind = 'model' AND status = 'ok'"""
    found: dict[tuple[str, str], list[list[Usage]]] = defaultdict(list)
    for episode, take, arm, kind in db.execute(episodes, study):
        usages = (
            [Usage(*row) for row in db.execute(calls, episode, take)] if len(found[kind, arm]) < most else []
        )
        found[kind, arm] += [usages] if usages and all(usage.complete for usage in usages) else []
    return found


def unsettled_charge(db: Database, study: str, role: str) -> tuple[int, float]:
    """How many requests got no reply and may have been billed, and what stays reserved for them."""
    query = """SELECT count(*), total(charge) FROM call JOIN episode e ON e.id = episode
        WHERE e.study = ? AND e.role = ? AND call.status = 'unknown' AND charge > 0"""
    count, charge = db.execute(query, study, role).fetchone()
    return count, charge


def imported_files(db: Database, study: str) -> list[str]:
    return list(dict.fromkeys(arm.imported for arm in arms_of(db, study) if arm.imported))
