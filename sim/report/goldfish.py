"""Goldfish games as a report shows them: the leaderboard, and the zone checks against the judge."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cuelab.sim.analysis import ArmSummary, Results, summarise_arms
from cuelab.sim.records.database import Database
from cuelab.sim.report.metrics import figure, figures
from cuelab.sim.report.scale import Scale, linear, tick

if TYPE_CHECKING:
    from cuelab.sim.grading.games import Game


@dataclass(frozen=True)
class Dispute:
    episode: str
    arm: str
    task: str
    phase: int
    checks: str
    judge: str


@dataclass(frozen=True)
class Leaderboard:
    metric: str
    """`game_score`, or `zone_faults` until a judge has graded."""
    rows: list[ArmSummary]
    """The best first."""
    scale: Scale
    turn_costs: dict[str, float]
    columns: dict[str, list[str]]
    agreement: Counter[tuple[bool, bool]]
    """Judged phases, by whether the checks pass them and whether the judge finds them legal."""
    disputes: list[Dispute]


def leaderboard(db: Database, study: str, results: Results, grader: str | None) -> Leaderboard | None:
    if "zone_faults" not in results.metrics:
        return None
    from cuelab.sim.grading.games import games

    played = games(db, study, grader)
    judged = "game_score" in results.metrics
    metric = "game_score" if judged else "zone_faults"
    rows = [row for row in summarise_arms(results, [metric]) if row.mean is not None]
    rows.sort(key=lambda row: (row.mean or 0) * (-1 if judged else 1))
    by_arm = [[game for game in played if game.arm == row.arm] for row in rows]
    costs = {
        row.arm: cost for row, own in zip(rows, by_arm, strict=True) if (cost := _turn_cost(own)) is not None
    }
    columns = {
        metric: figures([row.mean for row in rows]),
        "95% interval": [_interval(row, judged) for row in rows],
        "games": [f"{len(own):,}" for own in by_arm],
        "failed": [f"{row.failed:,}" for row in rows],
        "cost a turn": figures([costs.get(row.arm) for row in rows], "cost_usd"),
        "clean phases": [_share([not p.findings for game in own for p in game.phases]) for own in by_arm],
    }
    if judged:
        columns["judged legal"] = [
            _share([v.legal for game in own for v in game.verdicts if v]) for own in by_arm
        ]
    phases = [pair for game in played for pair in zip(game.phases, game.verdicts, strict=True)]
    return Leaderboard(
        metric,
        rows,
        linear([100] if judged else [end for row in rows for end in (row.mean, row.ci_high)], tick),
        costs,
        columns,
        Counter((not phase.findings, verdict.legal) for phase, verdict in phases if verdict),
        [_dispute(game, number) for game in played for number in game.disagreements],
    )


def _turn_cost(played: Sequence["Game"]) -> float | None:
    """The opening hands are paid for too, and are no turns."""
    priced = [game for game in played if game.cost_usd is not None]
    turns = sum(len(game.phases) - 1 for game in priced)
    return sum(game.cost_usd or 0 for game in priced) / turns if turns else None


def _interval(row: ArmSummary, judged: bool) -> str:
    if row.ci_low is None or row.ci_high is None:
        return figure(None)
    return f"{row.ci_low:.1f} to {min(row.ci_high, 100) if judged else row.ci_high:.1f}"


def _share(flags: Sequence[bool]) -> str:
    return figure(sum(flags) / len(flags) if flags else None, share=True)


def _dispute(game: "Game", number: int) -> Dispute:
    checks = "; ".join(f"{found.fault}: {found.detail}" for found in game.phases[number].findings)
    verdict = game.verdicts[number]
    judge = f"{'Legal' if verdict.legal else 'Illegal'}. {verdict.reason}" if verdict else ""
    return Dispute(game.episode, game.arm, game.task, number, checks or "no fault", judge)
