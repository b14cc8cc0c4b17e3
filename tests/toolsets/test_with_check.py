import json

from support.wire import Say


def test_the_check_joins_any_built_in_toolset_as_a_factor(cli, provider):
    def script(asked):
        wanted = "check_cards" in asked.tools and not asked.turn
        return Say(calls=[("check_cards", {"cards": ["Invented"]})]) if wanted else Say("Done.")

    provider.script = script
    sweep = ["toolset=none,grep", "toolset.check_cards=false,true", "toolset.prefixes.check_cards=Do:"]
    cli("run", "-m", *provider.model(), "tasks=deck_add", "tasks.limit=1", *sweep)
    offered = {tuple(request.tools) for request in provider.requests}
    assert offered == {(), ("check_cards",), ("grep",), ("grep", "check_cards")}
    checked = [request for request in provider.requests if request.results]
    assert [json.loads(request.results[0]) for request in checked] == [
        {"cards": [{"name": "Invented", "ok": False, "broken_rules": ["unknown_card"]}]}
    ] * 2
    assert checked[0].tools["check_cards"].startswith("Do: Checks cards against the Commander rules")
    levels = cli.sql("""SELECT toolset, factors ->> '"toolset.check_cards"' FROM episodes ORDER BY 1, 2""")
    assert levels == [("grep", 0), ("grep", 1), ("none", 0), ("none", 1)]


def test_without_a_deck_it_does_not_apply(cli):
    ran = cli("run", "-m", "toolset=none", "toolset.check_cards=false,true", *cli.tasks("Go."))
    assert "toolset.check_cards cannot change it" in ran.err
    assert cli.sql("SELECT count(*) FROM episodes") == [1]
