"""A goldfish game, one phase at a time."""

from collections import Counter
from collections.abc import Mapping

from cuelab.sim.magic.goldfish.game import judged_phases
from cuelab.sim.magic.goldfish.phases import ZONES, PhaseAnswer, ZoneCard
from cuelab.sim.scoring.sections import ScoredEpisode
from cuelab.sim.view.paging import number
from cuelab.toolsets.common.json_text import Json


def game_values(episode: ScoredEpisode, query: Mapping[str, str]) -> Json:
    phases = judged_phases(episode)
    shown = min(max(number(query, "phase", 0), 0), len(phases) - 1)
    before = phases[shown - 1][0].answer if shown else None
    return {"phases": phases, "shown": shown, "zones": _zones(phases[shown][0].answer, before, shown)}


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
