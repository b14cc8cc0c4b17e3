import asyncio

import pytest

from cuelab.toolsets import EpisodeContext
from cuelab.toolsets.magic.card_tools import OracleToolset, SearchToolset
from cuelab.toolsets.mcp.connection import connect
from cuelab.toolsets.search.bm25 import BM25Engine


@pytest.fixture
def toolset(corpus):
    toolset = SearchToolset(corpus, BM25Engine(corpus), 5, "all", set())
    toolset.prepare()
    return toolset


def test_the_three_tools_and_five_filters_are_offered(toolset):
    async def offer():
        async with connect(toolset, EpisodeContext("seed")) as connection:
            return await connection.offer()

    options = ["limit", "color_identity", "format", "types", "mana_value_min", "mana_value_max"]
    assert {tool.name: list(tool.schema["properties"]) for tool in asyncio.run(offer()).tools} == {
        "search_cards": ["queries", *options],
        "get_card": ["name"],
        "find_similar": ["card_name", *options],
    }


def test_a_result_lists_the_card_and_its_attributes(toolset, call):
    result = call(toolset, "search_cards", queries=["damage to any target"], limit=1)
    assert result.text == (
        "Ember Jolt\nInstant\nEmber Jolt deals 2 damage to any target.\n"
        "[mana value 1; colors R; identity R; legal in vintage, commander; roles burn, cheap]"
    )
    assert not (result.cached or result.empty or result.is_error)


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, "Owl Key Over Scribe"),
        ({"color_identity": "U"}, "Owl Key"),
        ({"color_identity": "blue and black"}, "Owl Key Over"),
        ({"color_identity": ["{W}", "{U}"]}, "Owl Key Scribe"),
        ({"color_identity": "colorless"}, "Key"),
        ({"format": " Vintage"}, "Owl Key Scribe"),
        ({"types": ["creature", "Artifact"]}, "Scribe"),
        ({"types": "bird"}, "Owl"),
        ({"types": ["art"]}, ""),
        ({"mana_value_min": 3}, "Over Scribe"),
        ({"mana_value_min": "2", "mana_value_max": 2.0}, "Owl Key"),
        ({"mana_value_min": 4, "format": "vintage"}, ""),
        ({"format": None, "color_identity": "", "types": []}, "Owl Key Over Scribe"),
    ],
)
def test_filters(toolset, call, names, filters, expected):
    result = call(toolset, "search_cards", queries="draw", **filters)
    assert {name.split()[1] for name in names(result)} == set(expected.split())
    assert result.empty == (not expected)


def test_a_card_that_several_queries_find_comes_first(toolset, call, names):
    assert names(call(toolset, "search_cards", queries=["artifact"]))[0] == "Archive Key"
    assert names(call(toolset, "search_cards", queries=["counter"]))[0] == "Firm Denial"
    both = call(toolset, "search_cards", queries=["artifact", "counter"])
    assert names(both) == ["Brass Scribe", "Archive Key", "Firm Denial"]


def test_the_limit_cannot_exceed_the_toolsets(toolset, call, names):
    assert len(names(call(toolset, "search_cards", queries=["draw damage spell"], limit=50))) == 5


def test_find_similar_leaves_out_the_card_itself(toolset, call, names):
    assert names(call(toolset, "find_similar", card_name="ember jolt"))[0] == "Cinder Rain"
    assert names(call(toolset, "find_similar", card_name="ember jolt", types=["instant"])) == ["Firm Denial"]


def test_get_card_adds_legalities_and_rulings_or_gives_near_names(toolset, call):
    ending = "\nLegalities: commander legal, vintage legal\nRuling: It can target you."
    assert call(toolset, "get_card", name="EMBER JOLT").text.endswith(ending)
    missing = call(toolset, "get_card", name="Ember Bolt")
    assert (missing.text, missing.empty) == ("No card is named Ember Bolt. Near names: Ember Jolt.", True)


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("search", {}, "There is no tool named search."),
        ("search_cards", {}, "'queries' is a required property"),
        ("search_cards", {"queries": list("abcde")}, "is too long (maxItems is 4)."),
        ("search_cards", {"queries": [""]}, "Invalid queries"),
        ("search_cards", {"queries": "a", "limit": 0}, "Invalid limit"),
        ("search_cards", {"queries": "a", "mana_value_max": "cheap"}, "Invalid mana_value_max"),
        (
            "search_cards",
            {"queries": "a", "colour": "U"},
            "no parameter colour. Its parameters are: queries, limit",
        ),
        ("search_cards", {"queries": "a", "color_identity": "teal"}, "Use letters from WUBRG"),
        ("search_cards", {"queries": "a", "format": "edh"}, "Use one of: commander, vintage."),
        ("find_similar", {"card_name": "Ember Bolt"}, "Near names: Ember Jolt."),
    ],
)
def test_a_bad_call_is_a_tool_error(toolset, call, tool, arguments, message):
    result = call(toolset, tool, **arguments)
    assert result.is_error
    assert message in result.text


@pytest.mark.parametrize(
    ("show_roles", "ending"),
    [("all", "; roles burn, cheap]"), ("safe", "; roles cheap]"), ("none", "commander]")],
)
def test_answer_tags_are_never_indexed_and_shown_only_on_request(corpus, call, show_roles, ending):
    toolset = SearchToolset(corpus, BM25Engine(corpus), 5, show_roles, {"burn"})
    assert call(toolset, "search_cards", queries=["jolt"]).text.endswith(ending)
    assert call(toolset, "search_cards", queries=["burn"]).empty


def test_the_oracle_returns_the_answers_within_the_filters(corpus, call, names):
    oracle, answers = OracleToolset(corpus, 5, "none", set()), ("cinder rain", "owl", "No Such Card")
    assert names(call(oracle, "search_cards", answers, queries="x")) == ["Zephyr Owl", "Cinder Rain"]
    assert names(call(oracle, "search_cards", answers, queries="x", color_identity="R")) == ["Cinder Rain"]
    assert call(oracle, "search_cards", queries="x").empty
