"""A study's goldfish games, phase by phase, with the zone checks beside a judge's verdicts."""

from dataclasses import dataclass

from cuelab.sim.grading.pool import entries
from cuelab.sim.grading.scores import grades_of, verdict
from cuelab.sim.records.database import Database
from cuelab.sim.records.studies import arms_of
from cuelab.sim.scoring.game import CheckedPhase, Verdict, checked_phases


@dataclass(frozen=True)
class Game:
    episode: str
    arm: str
    task: str
    cost_usd: float | None
    phases: list[CheckedPhase]
    """The opening hand, then the attempted turns."""
    verdicts: list[Verdict | None]

    @property
    def disagreements(self) -> list[int]:
        """The phases that the checks fault and the judge finds legal, or the reverse."""
        pairs = enumerate(zip(self.phases, self.verdicts, strict=True))
        return [
            number for number, (phase, judged) in pairs if judged and judged.legal == bool(phase.findings)
        ]


def games(db: Database, study: str, grader: str | None = None) -> list[Game]:
    """With the verdicts of this grader, or else of the first."""
    if not db.value("SELECT 1 FROM task WHERE study = ? AND kind = 'goldfish'", study):
        return []
    grades = grades_of(db, study, grader)
    labels = {arm.id: arm.label for arm in arms_of(db, study)}
    return [
        Game(
            entry.episode.id,
            labels[entry.episode.arm],
            entry.task.id,
            entry.episode.cost_usd,
            checked_phases(entry.catalogue, entry.task, entry.outcome),
            [
                verdict(grade) if (grade := grades.get((entry.subject.id, key))) else None
                for key in entry.keys
            ],
        )
        for entry in entries(db, study)
        if entry.subject.rubric == "game"
    ]
