"""The rules check as a tool, so that agents can use what they are scored by."""

import json
from collections.abc import Sequence

from cuelab.toolsets.magic.cards.corpus import CardCorpus
from cuelab.toolsets.magic.decks.deck import Deck
from cuelab.toolsets.magic.decks.rules import Rule, check_cuts, check_picks
from cuelab.toolsets.mcp.built_in import Tool
from cuelab.toolsets.tools import ToolResult

MAX_NAMES = 100


def check_cards_tool(corpus: CardCorpus, deck: Deck) -> Tool:
    def rows(names: Sequence[str], verdicts: Sequence[tuple[Rule, ...]]) -> list[dict[str, object]]:
        return [
            {"name": corpus.names.resolve(name) or name, "ok": not broken, "broken_rules": broken}
            for name, broken in zip(names, verdicts, strict=True)
        ]

    def check_cards(cards: Sequence[str], cuts: Sequence[str] = ()) -> ToolResult:
        result = {"cards": rows(cards, check_picks(corpus, deck, cards))}
        if cuts:
            result["cuts"] = rows(cuts, check_cuts(corpus, deck, cuts))
        return ToolResult(json.dumps(result, ensure_ascii=False))

    names = {"type": "array", "items": {"type": "string", "maxLength": 200}, "maxItems": MAX_NAMES}
    return Tool("check_cards", check_cards, {"cards": names, "cuts": names}, ("cards",))
