"""How popular each arm's picks are, and how far each score merely follows popularity."""

from contextlib import suppress
from pathlib import Path

import pandas as pd

from cuelab.sim.grading.pool import entries
from cuelab.sim.grading.scores import grades_of
from cuelab.sim.records.database import Database
from cuelab.sim.records.studies import arms_of
from cuelab.sim.scoring.decks import SLOTS, checked_picks
from cuelab.sim.tables import read_rows
from cuelab.toolsets.corpus.names import fold
from cuelab.toolsets.errors import InputError

AddRates = dict[tuple[str, str], float]
"""By folded commander and card. An empty commander stands for every deck."""
_COLUMNS = ["episode", "arm", "task", "card", "rank", "breaks", "grade", "add_rate"]


def read_add_rates(path: Path) -> AddRates:
    """Columns: card, add_rate (a share, or a percentage with its sign), and optionally commander."""
    rates: AddRates = {}
    for line, row in read_rows(path, ("card", "add_rate")):
        text, rate = str(row["add_rate"]).replace(",", "."), -1.0
        with suppress(ValueError):
            rate = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        if not 0 <= rate <= 1:
            raise InputError(
                f"{path}, line {line}: add_rate must be from 0 to 1, or a percentage such as 12%."
            )
        if rates.setdefault((fold(str(row.get("commander", ""))), fold(str(row["card"]))), rate) != rate:
            raise InputError(f"{path}, line {line}: {row['card']} already has another add rate.")
    return rates


def deck_picks(
    db: Database, study: str, grader: str | None = None, add_rates: AddRates | None = None
) -> pd.DataFrame:
    """One row for each pick of a deck task, in order. `grade` is this grader's, or else the first one's."""
    rows = []
    if db.value(f"SELECT 1 FROM task WHERE study = ? AND kind IN {tuple(SLOTS)}", study):
        grades = grades_of(db, study, grader)
        labels, rated = (
            {arm.id: arm.label for arm in arms_of(db, study)},
            {leader for leader, _ in add_rates or ()},
        )
        for entry in (entry for entry in entries(db, study) if entry.task.kind in SLOTS):
            corpus = entry.catalogue
            leaders = [each for each in (*_spellings(*entry.task.data["commanders"]), "") if each in rated]
            for card, broken in checked_picks(corpus, entry.task, entry.outcome.answer):
                rank = None if (index := corpus.find(card)) is None else corpus.cards[index].edhrec_rank
                grade = grades.get((entry.subject.id, card))
                keys = [(leader, name) for leader in leaders for name in _spellings(card)]
                # A card that a deck's list of add rates lacks is one that players do not add.
                rate = (
                    next((add_rates[key] for key in keys if key in add_rates), 0.0)
                    if add_rates and leaders
                    else None
                )
                ids = (entry.episode.id, labels[entry.episode.arm], entry.task.id)
                rows.append((*ids, card, rank, ", ".join(broken), grade and grade.value, rate))
    if rows and add_rates and all(row[-1] is None for row in rows):
        raise InputError("--add-rates: none of its commanders leads a deck of this study.")
    return pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys(("rank", "grade", "add_rate"), float))


def _spellings(*names: str) -> list[str]:
    return [fold(spelling) for name in names for spelling in (name, name.partition(" // ")[0])]


def by_arm(picks: pd.DataFrame) -> pd.DataFrame:
    """For each arm: picks, the quartiles of their EDHREC rank, and their mean add rate."""
    groups = picks.groupby("arm", sort=False)
    ranks = {
        name: groups["rank"].quantile(q)
        for name, q in (("rank_low", 0.25), ("median_rank", 0.5), ("rank_high", 0.75))
    }
    return pd.DataFrame({"picks": groups.size(), **ranks, "add_rate": groups["add_rate"].mean()})


def follows_popularity(picks: pd.DataFrame) -> dict[str, float]:
    """Spearman's correlation of popularity with `grade` and `add_rate`, over the distinct picks of each task."""
    distinct, found = picks.drop_duplicates(["task", "card"]), {}
    for score in ("grade", "add_rate"):
        pairs = distinct[["rank", score]].dropna()
        if (pairs.nunique() > 1).all():
            found[score] = -float(pairs["rank"].rank().corr(pairs[score].rank()))
    return found
