"""What a reader must know of a study that stopped itself, or that chose its own arms."""

from cuelab.sim.records.choices import stopping_of, tuning_of, uses_of_held_out_tasks
from cuelab.sim.records.database import Database
from cuelab.sim.records.progress import progress_of
from cuelab.sim.records.studies import arms_of


def choice_notes(db: Database, study: str) -> list[str]:
    return [*_stopping(db, study), *_tuning(db, study)]


def _stopping(db: Database, study: str) -> list[str]:
    if not (rule := stopping_of(db, study)):
        return []
    subject, looks = f"the effect of {rule.factor} on {rule.metric}", len(rule.sizes)
    if not rule.stopped:
        return [
            f"The study took {rule.taken} of {looks} looks at {subject}. Intervals and p-values allow for them."
        ]
    labels, last = {arm.id: arm.label for arm in arms_of(db, study)}, max(rule.stopped.values())
    whole = rule.stopped.keys() >= labels.keys()
    early = [
        f"{labels[arm]} at look {look}" for arm, look in rule.stopped.items() if look < last or not whole
    ]
    who = ", ".join(early + ([f"{'the rest' if early else 'the study'} at look {last}"] if whole else []))
    saved = rule.episodes - progress_of(db, study).planned
    return [
        f"The rule on {subject} stopped {who} of {looks}, which saved {saved:,} of {rule.episodes:,} episodes. "
        "Intervals and p-values allow for that. A difference that stops a study early tends to be overstated."
    ]


def _tuning(db: Database, study: str) -> list[str]:
    if not (tuning := tuning_of(db, study)):
        return []
    uses = uses_of_held_out_tasks(db, study)
    warning = " Each further use makes it likelier that one succeeds by chance." if uses > 1 else ""
    return [
        f"This study tuned {tuning.key}. Its means and comparisons leave out the tuning split, on which the winner was "
        f"chosen. Uses of its test split in these records: {uses}.{warning}"
    ]
