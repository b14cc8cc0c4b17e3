"""The gate's decision as JSON, JUnit and Markdown."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

from cuelab.sim.analysis.gate import Decision, Gated, overall
from cuelab.sim.records.database import Database
from cuelab.sim.records.tallies import days_of_arms
from cuelab.sim.report.comparison import effect_json
from cuelab.sim.report.metrics import change, figure, interval
from cuelab.toolsets.common.json_text import Json
from cuelab.toolsets.common.terminal import plain

STATUS = {Decision.PASS: 0, Decision.REGRESSION: 1, Decision.UNDECIDED: 3}
SUMMARY = {
    Decision.PASS: "The gate passes: there is no regression.",
    Decision.REGRESSION: "The gate fails: there is a regression.",
    Decision.UNDECIDED: "The gate cannot tell whether there is a regression.",
}


def age_notes(db: Database, study: str, found: Sequence[Gated]) -> list[str]:
    days, notes = days_of_arms(db, study), []
    for first, second in dict.fromkeys(pair for each in found for pair in each.effect.arms):
        if days.get(first) and days.get(second) and days[first] != days[second]:
            notes.append(
                f"{first} ran on {days[first]}, and {second} on {days[second]}. "
                "A change in the model since then would pass for one in the arm."
            )
    return notes


def gate_json(found: list[Gated], notes: Sequence[str]) -> Json:
    own = ("margin", "decision", "more_tasks", "sentence")
    comparisons = [effect_json(each.effect) | {name: getattr(each, name) for name in own} for each in found]
    return {"decision": overall(found), "comparisons": comparisons, "notes": list(notes)}


def junit(study: str, found: list[Gated], notes: Sequence[str]) -> str:
    """What cannot be told is an error, since a CI shows a skipped test as green."""
    tags = {Decision.REGRESSION: "failure", Decision.UNDECIDED: "error"}
    counts = {
        f"{tag}s": str(sum(each.decision is decision for each in found)) for decision, tag in tags.items()
    }
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", counts, name=plain(f"cuelab gate {study}"), tests=str(len(found))
    )
    for each in found:
        effect = each.effect
        name = f"{effect.metric}: {effect.factor}={effect.level} against {effect.baseline}"
        case = ElementTree.SubElement(suite, "testcase", classname=plain(study), name=plain(name))
        if each.decision in tags:
            ElementTree.SubElement(
                case, tags[each.decision], type=each.decision, message=plain(each.sentence)
            )
        ElementTree.SubElement(case, "system-out").text = plain(
            "\n".join([each.sentence, *effect.doubts, *notes])
        )
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode", xml_declaration=True) + "\n"


def markdown(study: str, found: list[Gated], notes: Sequence[str]) -> str:
    rows = [
        "| decision | metric | change | baseline | new | difference | 95% interval | margin | tasks |",
        "|" + " --- |" * 9,
    ]
    for each in found:
        effect = each.effect
        means = (
            figure(mean, effect.metric, effect.share) for mean in (effect.baseline_mean, effect.level_mean)
        )
        cells = [each.decision, effect.metric, f"{effect.factor}: {effect.baseline} → {effect.level}", *means]
        cells += [
            change(effect.difference, effect),
            interval(effect),
            change(each.margin, effect, False),
            f"{effect.tasks:,}",
        ]
        rows.append(f"| {' | '.join(map(_escaped, cells))} |")
    doubts = dict.fromkeys(doubt for each in found for doubt in each.effect.doubts)
    said = [f"- {_escaped(text)}" for text in (*(each.sentence for each in found), *doubts, *notes)]
    return "\n".join([f"### {_escaped(study)}: {SUMMARY[overall(found)]}", "", *rows, "", *said, ""])


def _escaped(text: str) -> str:
    """A level or a tool's error may hold markup, a link or a mention. An underscore inside a word is none."""
    line = " ".join(plain(text).split()).replace("&", "&amp;").replace("<", "&lt;").replace("@", "@<!-- -->")
    return re.sub(r"([\\`*\[\]|~#!$]|(?<![^\W_])_|_(?![^\W_])|(?<=:)/)", r"\\\1", line).replace(
        "<\\!-- -->", "<!-- -->"
    )
