"""The pages of one episode, and of one of its calls."""

import json
from collections.abc import Mapping
from typing import Any

from cuelab.sim.records.database import Database
from cuelab.sim.report import facts
from cuelab.sim.view.grades import picks_of
from cuelab.sim.view.paging import Paging, number
from cuelab.sim.view.story import steps, story_of
from cuelab.toolsets.errors import InputError


def episode_values(db: Database, query: Mapping[str, str]) -> dict[str, Any]:
    story = story_of(db, query["id"])
    paging = Paging.of(query, len(story.calls))
    return {
        "study": story.episode.study,
        "provenance": facts.provenance(db, story.episode.study),
        "story": story,
        "steps": steps(db, story.calls, paging.start),
        "paging": paging,
        "picks": picks_of(db, story),
    }


def call_values(db: Database, query: Mapping[str, str]) -> dict[str, Any]:
    """One call, with nothing cut short."""
    story, seq = story_of(db, query["id"]), number(query, "seq", 0)
    call = next((call for call in story.calls if call.seq == seq), None)
    if call is None:
        raise InputError(f"episode {story.episode.id} has no call {seq}.")
    texts = {
        name: db.texts.get(ref)
        for name, ref in (("Arguments", call.arguments), ("Result", call.result))
        if ref
    }
    if call.request:
        texts["Exact request"] = json.dumps(db.texts.get_request(call.request), indent=2, ensure_ascii=False)
    return {"study": story.episode.study, "story": story, "call": call, "texts": texts}
