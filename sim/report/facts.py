"""What a reader must know of a study before trusting its figures. Every form of the report says these."""

from cuelab.sim.records.database import Database
from cuelab.sim.records.frames import score_sources
from cuelab.sim.records.progress import progress_note
from cuelab.sim.records.studies import arms_of, graders_of

BASELINE = (
    "The baseline is a keyword program that ignores advice and cues, and its token counts are estimates."
)
_LAG_SHARE = 0.1
_LAG_FLOOR_MS = 20


def provenance(db: Database, study: str) -> list[str]:
    """Who did the work, and whether it is finished. It stands above the results."""
    arms, notes = arms_of(db, study), []
    programs = sorted({str(arm.model) for arm in arms if not arm.language_model})
    if programs:
        alone = not any(arm.language_model for arm in arms)
        lead = (
            "No language model ran." if alone else f"No language model ran for model={', '.join(programs)}."
        )
        notes.append(f"{lead} {BASELINE}" if any(name.startswith("baseline") for name in programs) else lead)
    graders = graders_of(db, study)
    notes += [f"Grades by {name} are {_labelled(db, study, name)}." for name in graders]
    return notes + progress_note(db, study)


def models(db: Database, study: str) -> str:
    """By the names that were sent to the providers, where they have any."""
    names = (db.texts.get_json(arm.behaviour)["model"].get("name", arm.model) for arm in arms_of(db, study))
    return ", ".join(map(str, dict.fromkeys(names)))


def sources(db: Database, study: str, grader: str | None) -> dict[str, str]:
    """By graded metric, where its figures come from, as in `model-labelled by sonnet`."""
    used = score_sources(db, study, grader)
    return {metric: f"{_labelled(db, study, name)} by {name}" for metric, name in used.items()}


def graders_in_use(db: Database, study: str, grader: str | None) -> list[str]:
    """Of several graders, whose grades the figures rest on."""
    if len(graders_of(db, study)) < 2:
        return []
    used = " and ".join(dict.fromkeys(score_sources(db, study, grader).values())) or "none"
    return [f"The figures use the grades of {used}."]


def _labelled(db: Database, study: str, grader: str) -> str:
    by_model = db.value("SELECT episode FROM grade WHERE study = ? AND grader = ?", study, grader)
    return "model-labelled" if by_model else "imported from a sheet"


def spend(db: Database, study: str) -> list[str]:
    notes = []
    for role, cost, possible, unpriced, unknown in db.execute(
        """SELECT role, total(cost_usd), total(possible_cost_usd), sum(status = 'done' AND cost_usd IS NULL),
            (SELECT count(*) FROM call c JOIN episode o ON o.id = c.episode WHERE c.status = 'unknown'
                AND c.kind = 'model' AND o.study = e.study AND o.role = e.role)
        FROM episode e WHERE study = ? GROUP BY role ORDER BY role""",
        study,
    ):
        note = (
            f"{role.capitalize()}s cost {dollars(cost)}"
            if cost or not unpriced
            else f"The {role}s' cost is unknown"
        )
        note += f", and possibly {dollars(possible)} more" if possible and (cost or not unpriced) else ""
        note += f", possibly {dollars(possible)}" if possible and not cost and unpriced else ""
        note += f". {unpriced:,} episodes have no price or no token counts" if unpriced else ""
        note += f". {unknown:,} requests got no recorded reply, and may have been billed" if unknown else ""
        notes.append(f"{note}.")
    return notes


def caveats(db: Database, study: str) -> list[str]:
    notes = []
    where = "FROM episode WHERE study = ? AND role = 'agent'"
    query = f"SELECT total(superseded), sum(latency_ms) / sum(model_calls + tool_calls) {where}"
    superseded, latency = db.execute(query, study).fetchone()
    if superseded:
        notes.append(
            f"{superseded:,.0f} episodes are left out, as their budget, templates or tool data changed later."
        )
    query = f"SELECT stop_reason, count(*) {where} AND stop_reason != 'answer' AND NOT superseded"
    if stops := db.execute(f"{query} GROUP BY 1 ORDER BY 2 DESC", study).fetchall():
        notes.append(f"Stop reasons other than an answer: {', '.join(f'{why} {n:,}' for why, n in stops)}.")
    if count := db.value(
        """SELECT count(DISTINCT study) FROM task WHERE split = 'test' AND id IN (SELECT task FROM episode)
        AND cluster IN (SELECT cluster FROM task WHERE study = ? AND split = 'test')""",
        study,
    ):
        notes.append(f"Studies in this database that have used this study's test split: {count}.")
    if db.value(
        "SELECT 1 FROM call WHERE batch IS NOT NULL AND episode IN (SELECT id FROM episode WHERE study = ?)",
        study,
    ):
        notes.append(
            "Batched requests have no latency, so their episodes' latency is that of the tools alone."
        )
    lag = db.value("SELECT max(lag_p95_ms) FROM run WHERE study = ? AND role = 'agent'", study)
    if lag and latency and lag > max(_LAG_FLOOR_MS, _LAG_SHARE * latency):
        notes.append(
            f"The event loop ran up to {lag:,.0f} ms late (95th percentile), beside calls of {latency:,.0f} ms, "
            "so latencies are overstated. Lower concurrency to measure them."
        )
    return notes


def dollars(amount: float) -> str:
    return (
        f"${amount:,.2f}"
        if amount >= 0.1 or not amount
        else f"${amount:.4f}"
        if amount >= 0.0001
        else "under $0.0001"
    )
