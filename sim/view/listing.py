"""The list of studies, and a study's episodes with their filters."""

from collections.abc import Mapping
from typing import Any

from cuelab.sim.records.database import Database
from cuelab.sim.records.frames import metric_order
from cuelab.sim.records.rows import Episode
from cuelab.sim.records.studies import arms_of
from cuelab.sim.report import facts
from cuelab.sim.view.paging import SIZE, Paging
from cuelab.sim.view.story import scores_of

_ENDING = "iif(e.status = 'done', e.stop_reason, e.status)"
_FILTERS = {
    "arm": "a.label = ?",
    "task": "t.label = ?",
    "kind": "t.kind = ?",
    "ending": f"{_ENDING} = ?",
    "tools": "(e.tool_calls > 0) = (? = 'used')",
}
_ORDERS = {
    "task": "t.rowid, a.position, e.repeat",
    "newest": "e.rowid DESC",
    "tokens": "e.input_tokens + e.output_tokens DESC, e.rowid",
    "latency": "e.latency_ms DESC, e.rowid",
}
_EPISODES = """FROM episode e JOIN arm a ON a.id = e.arm JOIN task t ON t.id = e.task
    WHERE e.study = ? AND e.role = 'agent' AND NOT e.superseded"""
_SCORES = 4


def studies_values(db: Database, query: Mapping[str, str]) -> dict[str, Any]:
    rows = db.execute(
        """SELECT name, updated_at, (SELECT count(*) FROM arm WHERE study = name AND role = 'agent'),
            coalesce(done, 0), coalesce(failed, 0), coalesce(running, 0), cost
        FROM study LEFT JOIN (
            SELECT study, sum(status = 'done') AS done, sum(status = 'failed') AS failed,
                sum(status = 'running') AS running, sum(cost_usd) AS cost
            FROM episode WHERE role = 'agent' AND NOT superseded GROUP BY study
        ) ON study = name ORDER BY updated_at DESC"""
    ).fetchall()
    paging = Paging.of(query, len(rows))
    return {"file": db.path.name, "studies": rows[paging.start :][:SIZE], "paging": paging}


def episodes_values(db: Database, query: Mapping[str, str]) -> dict[str, Any]:
    study = db.study(query.get("study"))
    chosen = {key: query[key] for key in _FILTERS if query.get(key)}
    order = query["order"] if query.get("order") in _ORDERS else "task"
    source = " AND ".join([_EPISODES, *(_FILTERS[key] for key in chosen)])
    paging = Paging.of(query, db.value(f"SELECT count(*) {source}", study, *chosen.values()))
    found = db.execute(
        f"SELECT e.id, a.label, t.label, t.kind {source} ORDER BY {_ORDERS[order]} LIMIT ? OFFSET ?",
        *(study, *chosen.values(), SIZE, paging.start),
    ).fetchall()
    scores = {key: scores_of(db, key) for key, *_ in found}
    rows = [(db.one(Episode, "id = ?", key), *labels, scores[key]) for key, *labels in found]
    names = dict.fromkeys(name for own in scores.values() for name in own)
    ranked = metric_order({name.partition(" by ")[0] for name in names})
    endings = f"SELECT DISTINCT {_ENDING} FROM episode e WHERE study = ? AND role = 'agent' ORDER BY 1"
    kinds = "SELECT DISTINCT kind FROM task WHERE study = ?1 AND id IN (SELECT task FROM episode WHERE role = 'agent')"
    return {
        "study": study,
        "provenance": facts.provenance(db, study),
        "rows": rows,
        "scores": sorted(names, key=lambda name: ranked.index(name.partition(" by ")[0]))[:_SCORES],
        "paging": paging,
        "chosen": chosen | {"order": order},
        "choices": {
            "arm": [arm.label for arm in arms_of(db, study)],
            "kind": [kind for (kind,) in db.execute(kinds, study)],
            "ending": [ending for (ending,) in db.execute(endings, study)],
            "tools": ["used", "unused"],
        },
        "orders": list(_ORDERS),
    }
