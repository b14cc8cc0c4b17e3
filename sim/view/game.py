"""A goldfish game, one phase at a time."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from cuelab.sim.records.database import Database
from cuelab.sim.report import facts
from cuelab.sim.scoring.phases import ZONES, PhaseAnswer, ZoneCard
from cuelab.sim.view.grades import game_of
from cuelab.sim.view.paging import number
from cuelab.sim.view.story import story_of
from cuelab.toolsets.errors import InputError


def game_values(db: Database, query: Mapping[str, str]) -> dict[str, Any]:
    story = story_of(db, query["id"])
    phases = game_of(db, story) if story.is_game else []
    if not phases:
        raise InputError(f"episode {story.episode.id} is no finished goldfish game.")
    shown = min(max(number(query, "phase", 0), 0), len(phases) - 1)
    before = phases[shown - 1][0].answer if shown else None
    return {
        "study": story.episode.study,
        "provenance": facts.provenance(db, story.episode.study),
        "story": story,
        "phases": phases,
        "shown": shown,
        "zones": _zones(phases[shown][0].answer, before, shown),
    }


def _zones(
    answer: PhaseAnswer | None, before: PhaseAnswer | None, turn: int
) -> dict[str, list[tuple[ZoneCard, bool]]]:
    """Each zone's cards, and whether each came there in this phase."""
    if answer is None or answer.cards is None:
        return {}
    were = Counter((card.zone, card.name) for card in before.cards or ()) if before else Counter()
    zones: dict[str, list[tuple[ZoneCard, bool]]] = {zone: [] for zone in ZONES} if turn else {}
    for card in answer.cards:
        were[card.zone, card.name] -= 1
        # An opening hand names no commander, which would then seem to arrive on the first turn.
        known = before is None or (card.zone == "command" and turn == 1)
        zones.setdefault(card.zone, []).append((card, not known and were[card.zone, card.name] < 0))
    return zones
