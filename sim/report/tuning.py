"""What `cuelab tune` ends with."""

import shlex
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from cuelab.sim.analysis.interval import ALPHA
from cuelab.sim.analysis.race import NEEDLESS
from cuelab.sim.analysis.sentences import sentence
from cuelab.sim.report.comparison import effect_json
from cuelab.sim.report.doubts import print_doubts
from cuelab.sim.report.metrics import figures
from cuelab.sim.report.pages import excerpt
from cuelab.sim.report.text_diff import PartDiff, short_names, word_diff
from cuelab.sim.tuning.key import TunedKey
from cuelab.sim.tuning.run import Tuned
from cuelab.toolsets.common import terminal

_SHOWN = 20


def tuned_json(tuned: Tuned, key: TunedKey) -> dict[str, Any]:
    winner = tuned.entries[0].text
    return {
        "study": tuned.run.study,
        "key": key.name,
        "original": tuned.original.text,
        "winner": winner,
        "confirmed": tuned.test.confirmed,
        "objections": tuned.test.objections,
        "comparison": effect_json(tuned.test.effect),
        "test_uses": tuned.test_uses,
        "race": list(map(asdict, tuned.entries)),
        "rejected": [{"text": text, "why": why} for text, why in tuned.rejected.items()],
        "option": key.option(winner),
    }


def print_tuned(tuned: Tuned, key: TunedKey) -> None:
    terminal.say(*(f"Rejected “{excerpt(text, 60)}”, as {why}." for text, why in tuned.rejected.items()))
    if tuned.original.tasks:
        _print_race(tuned)
    print_doubts(tuned.test.effect.doubts)
    original, winner = tuned.original.text, tuned.entries[0].text
    terminal.say(
        f"{key.name}, with [-old-] and {{+new+}} words:",
        word_diff(PartDiff.of("", original, winner, 2000)),
        "",
    )
    terminal.say(_verdict(tuned), "")


def _print_race(tuned: Tuned) -> None:
    entries, effect = [*tuned.entries[:_SHOWN], tuned.original], tuned.test.effect
    columns = {"tasks": [f"{each.tasks:,}" for each in entries]}
    columns["score"] = figures([each.score for each in entries], effect.metric, effect.share)
    if any(each.needless is not None for each in entries):
        columns["needless calls"] = figures([each.needless for each in entries], NEEDLESS, True)
    names = {each.text: excerpt(each.text, 60) for each in entries}
    if len(set(names.values())) < len(names):
        names = short_names(list(names), 60)
    labels = [
        excerpt(names[each.text], 64) + (" (over-triggers)" if each.over_triggers else "")
        for each in entries[:-1]
    ]
    terminal.fitted_tables("on the tuning split", [*labels, "(the original)"], columns)
    terminal.say(
        "The winner was picked on these scores, so they flatter it. Only the test below measures its gain.",
        "",
    )


def _verdict(tuned: Tuned) -> str:
    test = tuned.test
    effect = replace(test.effect, factor="text", baseline="original", level="winner")
    said = f"On the test split: {sentence(effect, ALPHA)}"
    if test.confirmed:
        return f"Confirmed. {said}"
    return " ".join([f"Not confirmed. {said}", *(f"Against the winner, {each}." for each in test.objections)])


def print_option(option: str, written: Path | None) -> None:
    path = written or Path("conf/tuned/best.yaml")
    flags = shlex.join(["--config-dir", str(path.parent.parent), f"+{path.parent.name}={path.stem}"])
    lead = f"The winner is in {path}." if written else f"To use the winner, save this as {path}."
    terminal.say(f"{lead} run and serve take it with: {flags}", "", option)
