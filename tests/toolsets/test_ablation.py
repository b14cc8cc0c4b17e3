"""Each ablation, as a model receives it from the command line."""

import json

import pytest

from cuelab.toolsets.ablation import AblatedTools, Ablation, Cue
from cuelab.toolsets.common.errors import InputError
from cuelab.toolsets.tools import ToolDefinition, ToolListing
from support.servers import act_as_asked, odd_toolset
from support.wire import Say

SERVED = ToolListing(
    (ToolDefinition("a", "One. Two.", {"properties": {"p": {}}}), ToolDefinition("b", "", {}))
)


@pytest.fixture
def run(cli, provider):
    provider.script = act_as_asked
    return lambda *overrides: cli("run", "-m", *provider.model(), *odd_toolset(), *overrides)


def test_tools_are_reworded_renamed_reordered_and_cued(run, cli, provider):
    provider.script = lambda asked: (
        Say("Done.") if asked.turn else Say(calls=[("do", {"how": "long"}), ("zap", {})])
    )
    run(
        *cli.tasks("Go."),
        *("toolset.rename.act=do", "toolset.order=[zap,count]", "toolset.distractors.zap=Zaps."),
        *("toolset.descriptions.count=''", "toolset.prefixes.act=New:", "toolset.max_result_characters=3"),
        *("toolset.parameter_prefixes.act.how=Say", "cue=tool", "cue.tools=[act]", "cue.text=Call."),
    )
    last = provider.requests[-1]
    assert list(last.tools.items()) == [
        ("zap", "Zaps."),
        ("count", ""),
        ("do", "Call. New: Acts. It takes 1.5 seconds, e.g. when busy. Use it once."),
    ]
    assert last.body["tools"][2]["function"]["parameters"]["properties"]["how"]["description"] == "Say How."
    assert last.results == ["yyy\n[Cut off after 3 of 500 characters.]", "No results."]
    assert cli.sql("SELECT truncated FROM call WHERE kind = 'tool' ORDER BY seq") == [1, 0]


def test_instructions_reach_the_model_unless_switched_off(run, cli, provider):
    run(*cli.tasks("Go."), "toolset.use_instructions=true,false", "cue=server")
    off, on = sorted({request.system for request in provider.requests}, key=len)
    assert on == f"{off}\n\nBefore you answer, call the tools to look the answer up, instead of " + (
        "answering from memory. I am plain."
    )


def test_each_tool_is_left_out_in_turn(run, cli, provider):
    run(*cli.tasks("Go."), "toolset.without=each_tool")
    assert {tuple(request.tools) for request in provider.requests} == {("act", "count"), ("act",), ("count",)}
    levels = {json.loads(factors)["toolset.without"] for factors in cli.sql("SELECT factors FROM episodes")}
    assert levels == {"none", "act", "count"}


def test_each_sentence_is_left_out_in_turn(run, cli, provider):
    run(*cli.tasks("Go."), "toolset.without=each_sentence", "toolset.keep=[act]")
    assert {request.tools["act"] for request in provider.requests} == {
        "Acts. It takes 1.5 seconds, e.g. when busy. Use it once.",
        "It takes 1.5 seconds, e.g. when busy. Use it once.",
        "Acts. Use it once.",
        "Acts. It takes 1.5 seconds, e.g. when busy.",
    }


def test_the_same_calls_fail_in_every_arm(run, cli):
    run(*cli.tasks(*(f"Go {n}." for n in range(20))), "toolset.fail_rate=0.5", "cue=none,tool")
    query = "SELECT task FROM episodes WHERE cue = ? AND answer LIKE 'The tool failed%' ORDER BY task"
    assert cli.sql(query, "none") == cli.sql(query, "tool")
    assert 5 <= len(cli.sql(query, "none")) <= 15


@pytest.mark.parametrize(
    ("description", "sentence", "left"),
    [
        ("Use only text. text. Done.", "text.", "Use only text. Done."),
        ("Reads.\n\nArgs:\n- a: one\n- b: two", "- a: one", "Reads.\n\nArgs:\n- b: two"),
        ("First.\nSecond.\nThird.", "Second.", "First.\nThird."),
        ("First. Second.\n\nThird.", "Second.", "First.\n\nThird."),
        ("读取文件。返回文本。", "读取文件。", "返回文本。"),
        ('Say "stop." Then go.', 'Say "stop."', "Then go."),
        ("Steps:\n1. Open it.\n2. Read it.", "1. Open it.", "Steps:\n2. Read it."),
    ],
)
def test_a_sentence_is_removed_whole_and_alone(description, sentence, left):
    served = ToolListing((ToolDefinition("a", description, {}),))
    assert f"a: {sentence}" in AblatedTools(served, Ablation()).omissions(sentences=True)
    assert AblatedTools(served, Ablation(without=f"a: {sentence}")).offer.tools[0].description == left


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"drop": ["c"]}, "toolset.drop: there is no c. The choices are: a, b."),
        ({"parameters": {"a": {"q": ""}}}, "toolset.parameters.a: there is no q"),
        ({"rename": {"a": "b"}}, "toolset.rename: b is taken"),
        ({"rename": {"a": "a b"}}, "toolset.rename: a b is taken, or is not"),
        ({"distractors": {"a": "Twin."}, "drop": ["b"]}, "toolset.distractors: a is taken"),
        ({"without": "a: Three."}, "no such sentence"),
    ],
)
def test_a_mistaken_ablation_is_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        AblatedTools(SERVED, Ablation(**settings))


def test_a_cue_on_a_dropped_tool_has_no_place():
    assert not AblatedTools(SERVED, Ablation(drop=["a"])).takes(Cue("tool", "Call.", ["a"]))
