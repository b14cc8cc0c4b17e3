"""The keyless agent: a keyword program, not a language model.

It reads the request, tool names and schemas, tool results and any document. It never reads the system
prompt or a description, so advice and cues cannot change what it does.
"""

import json
import math
import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache

from cuelab.agents.baseline_game import play
from cuelab.agents.messages import Finish, Json, Reply, ToolCall
from cuelab.agents.model import Model
from cuelab.agents.prices import Price, PriceList
from cuelab.agents.usage import estimate
from cuelab.toolsets.corpus.card import COLOR_NAMES

_PICKS = 20
_GREPS = 3
_WORD = re.compile(r"\d+/\d+|[a-z]{3,}")
_DECK = re.compile(
    r"Commander:\n(?P<commanders>.*)\nColor identity:(?P<colors>.*?)\nDeck:\n(?P<deck>.*)", re.DOTALL
)
_FILLER = frozenset(
    re.findall(
        r"\w+",
        "about and any are can card cards cheap commander cost costs could deck decks does find for from get "
        "give good has have help how its just keep legal let lets like list looking make mana more much name "
        "need needs not only options out playing please remember run should show some something suggest that "
        "the their them there these they thing things think this was way ways what when which who with would "
        "you your called colorless mono forgot want",
    )
)


@dataclass(frozen=True)
class _Wish:
    keywords: list[str]
    colors: str
    mana_value: int | None
    deck: tuple[str, ...] = ()
    """The cards of the deck to improve, commanders first."""
    swaps: bool = False

    @classmethod
    def read(cls, request: str) -> "_Wish":
        if parts := _DECK.search(request):
            leaders = [record.split("\n") for record in parts["commanders"].strip().split("\n\n")]
            names = [lines[0] for lines in leaders] + re.findall(r"(?m)^\d+ (.+)", parts["deck"])
            rules = " ".join(line for lines in leaders for line in lines[2:]).replace("Legendary", "")
            keywords, colors = cls.read(rules).keywords, cls.read(parts["colors"]).colors
            return cls(
                keywords, colors or "C", None, tuple(names), "swap" in request[: parts.start()].lower()
            )
        words = _WORD.findall(request.lower())
        mana = re.search(r"(\d+)[- ]mana\b(?! or)", request)
        return cls(
            keywords=[w for w in dict.fromkeys(words) if w not in _FILLER and w not in COLOR_NAMES.values()],
            colors="".join(letter for letter, name in COLOR_NAMES.items() if name in words),
            mana_value=int(mana[1]) if mana else None,
        )

    def allows(self, record: str) -> bool:
        """Whether the record's cost, if it shows one, suits the request."""
        if record.partition("\n")[0] in self.deck:
            return False
        cost = re.search(r"^(?:\{[^}]+\})+$", record, re.MULTILINE)
        symbols = re.findall(r"\{([^}]+)\}", cost[0]) if cost else []
        if self.colors and any(symbol in COLOR_NAMES and symbol not in self.colors for symbol in symbols):
            return False
        value = sum(int(symbol) if symbol.isdecimal() else symbol != "X" for symbol in symbols)
        return self.mana_value in (None, value)


class BaselineModel(Model):
    prices = PriceList.flat(Price(0, 0, 0, 0))
    context_tokens = 200_000
    provider = "baseline"
    language_model = False

    async def send(self, request: Json) -> Reply:
        reply = play(request) if request["schema"] else _reply(request)
        output = [reply.text, *(call.arguments for call in reply.tool_calls)]
        return replace(reply, usage=estimate(request, output), served_model="baseline")


def _reply(request: Json) -> Reply:
    opening, *later = request["messages"]
    # The request is the last paragraph: the templates for reading in parts put their own words before it.
    framed = opening["document"] and not _DECK.search(opening["text"])
    wish = _Wish.read(opening["text"].rpartition("\n\n")[2] if framed else opening["text"])
    if not later and request["tools_allowed"] and (calls := _calls(wish, request["tools"])):
        return Reply(tool_calls=calls, finish=Finish.TOOL_CALLS)

    results = [r["text"] for message in later for r in message.get("results", ()) if not r["is_error"]]
    if opening["document"] or len(results) > 1:
        records = _ranked(wish, opening["document"] or "\n\n".join(results))
    else:
        records = [record for result in results for record in result.split("\n\n")]
    titles = list(dict.fromkeys(record.partition("\n")[0] for record in records if "\n" in record))
    titles = [title for title in titles if title not in wish.deck]
    if wish.swaps:  # It has no view on what to cut, and takes the list's last cards.
        titles = [f"{cut} -> {title}" for cut, title in zip(wish.deck[:-11:-1], titles, strict=False)]
    if titles:
        return Reply("\n".join(f"{number}. {title}" for number, title in enumerate(titles[:_PICKS], 1)))
    return Reply(results[0] if results else "I found nothing: this program has no memory to answer from.")


def _calls(wish: _Wish, tools: list[Json]) -> list[ToolCall]:
    """Calls to the first tool that takes words, chosen by the shape of its parameters."""
    query = " ".join(wish.keywords)[:500]
    for tool in tools if query else ():
        parameters, required = tool["schema"].get("properties", {}), tool["schema"].get("required", [])
        arguments: list[Json]
        if "queries" in parameters:
            value = wish.mana_value
            filters = {"color_identity": wish.colors, "mana_value_min": value, "mana_value_max": value}
            filters["format"] = "commander" if wish.deck else None
            arguments = [{"queries": [query], **{k: v for k, v in filters.items() if v and k in parameters}}]
        elif "pattern" in parameters:
            arguments = [{"pattern": _stem(word)} for word in sorted(wish.keywords, key=len)[::-1][:_GREPS]]
        elif len(required) == 1 and parameters.get(required[0], {}).get("type") == "string":
            arguments = [{required[0]: query}]
        else:
            continue
        return [ToolCall(f"call_{n}", tool["name"], json.dumps(each)) for n, each in enumerate(arguments)]
    return []


def _ranked(wish: _Wish, text: str) -> list[str]:
    """The records that suit the request, by the rarity of the keywords that they hold."""
    records, postings = _indexed(text)
    scores: Counter[int] = Counter()
    for stem in dict.fromkeys(map(_stem, wish.keywords)):
        if holders := postings.get(stem):
            scores.update(dict.fromkeys(holders, math.log(1 + len(records) / len(holders))))
    best = []
    for index, _ in scores.most_common():
        if wish.allows(records[index]):
            best.append(records[index])
            if len(best) == _PICKS:
                break
    return best


@lru_cache(maxsize=128)
def _indexed(text: str) -> tuple[list[str], dict[str, list[int]]]:
    records = list(dict.fromkeys(text.split("\n\n")))
    postings: dict[str, list[int]] = {}
    for index, record in enumerate(records):
        for stem in set(map(_stem, _WORD.findall(record.lower()))):
            postings.setdefault(stem, []).append(index)
    return records, postings


@lru_cache(maxsize=2**16)
def _stem(word: str) -> str:
    return re.sub(r"(?<=\w{3})(ing|ed|es|s|e)$", "", word)
