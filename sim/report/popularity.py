"""How popular each arm's picks for a deck are, as a report shows it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cuelab.sim.analysis import Results, summarise_arms
from cuelab.sim.records.database import Database
from cuelab.sim.report.metrics import figure
from cuelab.sim.report.scale import Scale, logarithmic, tick
from cuelab.toolsets.errors import InputError

_SCORES = {"grade": "grades", "add_rate": "add rates"}


@dataclass(frozen=True)
class Popularity:
    ranks: dict[str, Sequence[float | None]]
    """By arm: the median EDHREC rank of its picks, and the lower and upper quartiles."""
    scale: Scale
    columns: dict[str, list[str]]
    notes: list[str]


def popularity(
    db: Database, study: str, results: Results, grader: str | None, add_rates: Path | None
) -> Popularity | None:
    if "pick_count" not in results.metrics:
        if add_rates:
            raise InputError(f"--add-rates: {study} has no finished deck_add or deck_swap episode.")
        return None
    from cuelab.sim.grading.popularity import by_arm, deck_picks, follows_popularity, read_add_rates

    picks = deck_picks(db, study, grader, read_add_rates(add_rates) if add_rates else None)
    if picks.empty:
        return None
    table = by_arm(picks)
    known = table.astype(object).where(table.notna(), None).to_dict("index")
    rows = {str(arm): known[arm] for arm in results.levels.index if arm in known}
    ranks: dict[str, Sequence[float | None]] = {
        arm: [row[name] for name in ("median_rank", "rank_low", "rank_high")] for arm, row in rows.items()
    }
    columns = {
        "picks": [f"{row['picks']:,}" for row in rows.values()],
        "median rank": [figure(row["median_rank"]) for row in rows.values()],
    }
    for metric in (name for name in ("deck_fit", "deck_fit_abiding") if name in results.metrics):
        means = {summary.arm: summary.mean for summary in summarise_arms(results, [metric])}
        columns[metric] = [figure(means.get(arm), share=True) for arm in rows]
    if add_rates:
        columns["mean add rate"] = [figure(row["add_rate"], share=True) for row in rows.values()]
    notes = [
        f"Spearman's correlation of the picks' {_SCORES[score]} with their popularity is {value:+.2f}."
        for score, value in follows_popularity(picks).items()
    ]
    return Popularity(
        ranks, logarithmic([end for own in ranks.values() for end in own], tick), columns, notes
    )
