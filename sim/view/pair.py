"""The same task under two arms, side by side."""

from collections.abc import Mapping
from typing import Any

from cuelab.sim.records.database import Database
from cuelab.sim.report import facts
from cuelab.sim.view.difference import differences
from cuelab.sim.view.grades import picks_of
from cuelab.sim.view.story import Story, steps, story_of
from cuelab.toolsets.errors import InputError


def pair_values(db: Database, query: Mapping[str, str]) -> dict[str, Any]:
    if not query.get("left"):
        raise InputError("name an episode, as in /pair?left=ID&right=ID.")
    left = story_of(db, query["left"])
    others = db.execute(
        """SELECT e.id, a.label, e.repeat FROM task t JOIN episode e ON e.task = t.id JOIN arm a ON a.id = e.arm
        WHERE t.study = ? AND t.label = ? AND e.role = ? AND (NOT e.superseded OR e.id = ?)
        ORDER BY a.position, e.repeat""",
        *(left.episode.study, left.task.label, left.episode.role, left.episode.id),
    ).fetchall()
    right = story_of(db, query.get("right") or _partner(left, others))
    return {
        "study": left.episode.study,
        "provenance": facts.provenance(db, left.episode.study),
        "sides": [(story, steps(db, story.calls)) for story in (left, right)],
        "picks": [picks_of(db, story) for story in (left, right)],
        "others": others,
        "differences": differences(left.request, right.request) if left.request and right.request else [],
    }


def _partner(story: Story, others: list[tuple[str, str, int]]) -> str:
    """The same repeat under the arm that is most like this one."""
    own = set(story.arm.label.split())

    def distance(other: tuple[str, str, int]) -> tuple[bool, bool, int, bool]:
        key, arm, repeat = other
        unlike = len(own ^ set(arm.split()))
        return key == story.episode.id, arm == story.arm.label, unlike, repeat != story.episode.repeat

    return min(others, key=distance)[0]
