"""Adds the rules check to another toolset."""

from dataclasses import replace
from typing import Any

from cuelab.toolsets.corpus.corpus import Corpus
from cuelab.toolsets.decks.check_cards import check_cards_tool
from cuelab.toolsets.decks.deck import Deck
from cuelab.toolsets.packaged import packaged_yaml
from cuelab.toolsets.server import tool_server
from cuelab.toolsets.toolset import EpisodeContext, Toolset


class WithCheck(Toolset):
    def __init__(self, toolset: Toolset, corpus: Corpus) -> None:
        self._toolset, self._corpus = toolset, corpus
        # Each episode's server checks against that episode's deck.
        self.state = "lost" if toolset.state == "lost" else "replay"
        self.sees_answers, self.reads_resources = toolset.sees_answers, toolset.reads_resources

    def prepare(self) -> None:
        self._toolset.prepare()
        self._corpus.find(self._corpus.cards[0].name)

    def variant(self, episode: EpisodeContext) -> Any:
        return self._toolset.variant(episode)

    def server(self, episode: EpisodeContext) -> Any:
        tool = check_cards_tool(self._corpus, Deck.from_json(episode.data))
        words = packaged_yaml("cuelab.conf", "check_cards.yaml")
        parameters = {
            name: {**spec, "description": words["parameters"][name]} for name, spec in tool.parameters.items()
        }
        tool = replace(tool, description=words["description"], parameters=parameters)
        return {"": self._toolset.server(episode), "rules": tool_server("rules", [tool])}
