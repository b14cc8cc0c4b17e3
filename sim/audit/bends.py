"""Warnings: what leaves the records sound and may still bend a result."""

from collections.abc import Iterator, Sequence

from cuelab.sim.audit.findings import ArmRecord, Finding
from cuelab.sim.records.database import Database

_CURRENT = "e.study = ? AND e.role = 'agent' AND NOT e.superseded"
_ALIKE_SHARE = 0.9


def warnings(db: Database, study: str, arms: Sequence[ArmRecord]) -> Iterator[Finding]:
    agents = [arm for arm in arms if arm.row.role == "agent"]
    query = f"SELECT arm, sum(status = 'done'), sum(status = 'failed') FROM episode e WHERE {_CURRENT} GROUP BY arm"
    counts = {arm: (done, failed) for arm, done, failed in db.execute(query, study)}
    done, failed = ({arm.row.label: counts.get(arm.row.id, (0, 0))[n] for arm in agents} for n in (0, 1))
    if len(set(failed.values())) > 1:
        yield _warning("failures", f"failures are uneven: {_extremes(failed)}")
    covered = f"""SELECT count(*) FROM (SELECT DISTINCT t.label, repeat
        FROM episode e JOIN task t ON t.id = e.task WHERE {_CURRENT} AND status = 'done')"""
    if done and min(done.values()) < (cells := db.value(covered, study)):
        yield _warning(
            "coverage", f"arms have not finished the same episodes: of {cells:,}, {_extremes(done)}"
        )

    calls = "FROM call c JOIN episode e ON e.id = c.episode WHERE e.study = ? AND c.kind = 'model'"
    served = f"""SELECT c.name, served_model, episode, seq, min(started_at) {calls}
        AND served_model IS NOT NULL GROUP BY 1, 2 ORDER BY 5"""
    first: dict[str, str] = {}
    for name, version, episode, seq, _ in db.execute(served, study):
        if first.setdefault(name, version) != version:
            yield _warning(
                "served_model",
                f"{name} was served as {first[name]}, and from here also as {version}",
                episode,
                seq,
            )
    for check, condition, message in (
        (
            "usage",
            "c.status = 'ok' AND (c.input_tokens IS NULL OR c.output_tokens IS NULL)",
            "have no token counts",
        ),
        ("unknown", "c.status = 'unknown'", "have no recorded reply, and may have been billed"),
    ):
        count, episode, seq = db.execute(
            f"SELECT count(*), min(episode), seq {calls} AND {condition}", study
        ).fetchone()
        if count:
            yield _warning(check, f"{count:,} requests, such as this one, {message}", episode, seq)
    for arm in agents:
        if arm.row.language_model and arm.behaviour["model"].get("temperature") != 0:
            yield from _identical_repeats(db, arm)


def _identical_repeats(db: Database, arm: ArmRecord) -> Iterator[Finding]:
    tasks, alike, episode = db.execute(
        """SELECT count(*), total(ways = 1), min(CASE WHEN ways = 1 THEN id END) FROM (
            SELECT min(id) AS id,
                count(DISTINCT answer || coalesce(input_tokens, '') || '/' || coalesce(output_tokens, '')) AS ways
            FROM episode WHERE arm = ? AND status = 'done' GROUP BY task, variant HAVING count(*) > 1)""",
        arm.row.id,
    ).fetchone()
    if tasks and alike >= _ALIKE_SHARE * tasks:
        message = f"{arm.row.label} samples, yet its repeats are identical on {alike:.0f} of {tasks} tasks"
        yield _warning("repeats", f"{message}. Is a response cache in the way?", episode)


def _extremes(counts: dict[str, int]) -> str:
    return " and ".join(
        f"{counts[arm]:,} under {arm}"
        for arm in dict.fromkeys(pick(counts, key=counts.__getitem__) for pick in (min, max))
    )


def _warning(check: str, message: str, episode: str | None = None, call: int | None = None) -> Finding:
    return Finding(check, message, episode, call, "warning")
