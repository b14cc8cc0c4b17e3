"""A blind sheet for a person to grade, and its import as one more grader."""

import json
from collections.abc import Sequence
from pathlib import Path

from cuelab.sim.config.job import Job
from cuelab.sim.grading.forms import corpora, forms
from cuelab.sim.grading.pool import CARD_RUBRICS, entries, subjects_of, to_grade
from cuelab.sim.grading.replies import whole_mark
from cuelab.sim.grading.run import grader_arms
from cuelab.sim.grading.scores import save_graded
from cuelab.sim.records import rows
from cuelab.sim.records.database import Database
from cuelab.sim.records.sheets import write_csv
from cuelab.sim.tables import read_rows
from cuelab.toolsets.errors import InputError

_SCALES = {
    "relevance": "1 does what was asked, 0 does not",
    "deck_fit": "0 no reason to be here, 1 reasonable, 2 clear upgrade",
    "rubric": "1 meets the rubric, 0 does not",
    "game": "0 to 10; also fill in legal and sound with yes or no",
}


def export_sheet(
    db: Database, study: str, path: Path, job: Job, overrides: Sequence[str], trust: bool
) -> int:
    by_fingerprint, grader, lines = corpora(db, study, overrides, job, trust), job.config.grader, []
    for subject in subjects_of(to_grade(db, study)):
        corpus, question = by_fingerprint[subject.corpus], subject.question
        for form in forms(
            subject, list(subject.items), set(), corpus, grader.cards, grader.decoys, job.config.seed
        ):
            for key, text in zip(form.keys, form.texts, strict=True):
                lines.append([subject.id, key, question, text, _SCALES[subject.rubric], "", "", ""])
                question = question if len(question) < 300 else "(as above)"
    if not lines:
        raise InputError(f"{study} has nothing to grade: none of its picks is a card of the corpus.")
    try:
        with path.open("x", encoding="utf-8-sig", newline="") as file:
            write_csv(
                file, ["subject", "item", "question", "text", "scale", "grade", "legal", "sound"], lines
            )
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}.") from None
    return len(lines)


def import_sheet(db: Database, study: str, path: Path, name: str) -> tuple[int, int]:
    """Returns how many rows had a grade, and how many had none. A sheet with a bad row changes nothing."""
    if name in (config["grader"]["name"] for _, config in grader_arms(db, study)):
        raise InputError(f"grader.name: {name} is a model that has graded this study. Choose another name.")
    pooled = list(entries(db, study))
    by_subject, lines = {entry.subject.id: entry for entry in pooled}, read_rows(path, ("subject", "item"))
    grades: dict[tuple[str, str], rows.Grade] = {}
    for line, row in lines:
        if (entry := by_subject.get(str(row["subject"]))) is None:
            raise InputError(f"{path}, line {line}: the study {study} has no subject {row['subject']}.")
        subject, written = entry.subject, str(row["item"])
        cards = subject.rubric in CARD_RUBRICS
        key = (
            entry.catalogue.names.resolve(written) if cards else written if written in subject.items else None
        )
        if key is None:
            raise InputError(f"{path}, line {line}: there is no item {written}.")
        if "grade" not in row:
            continue
        if (mark := whole_mark(row, subject.rubric)) is None:
            raise InputError(
                f"{path}, line {line}: {row['grade']} is off the scale ({_SCALES[subject.rubric]})."
            )
        grade = rows.Grade(
            study, name, subject.id, key, mark.value, key not in subject.items, None, json.dumps(mark.detail)
        )
        if grades.setdefault((subject.id, key), grade) != grade:
            raise InputError(f"{path}, line {line}: {key} is graded twice, in different ways.")
    if not grades:
        raise InputError(f"{path} has no grades. Fill in its column `grade`.")
    with db.transaction():
        for grade in grades.values():
            db.save(grade)
    save_graded(db, study, name, pooled)
    return len(grades), sum("grade" not in row for _, row in lines)
