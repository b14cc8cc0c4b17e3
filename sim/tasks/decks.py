"""Tasks on Commander decks: add cards, swap cards, or play a game alone."""

import json
from dataclasses import replace
from typing import Any, ClassVar

from cuelab.agents.loop import Ending
from cuelab.agents.prompt import Prompt
from cuelab.sim.scoring.phases import OPENING_HAND_SCHEMA, TURN_SCHEMA, ZONES, PhaseAnswer, read_answer
from cuelab.sim.tasks.task import Ask, Task, TaskSet
from cuelab.toolsets.corpus.card import COLOR_NAMES, plain_text
from cuelab.toolsets.corpus.corpus import Corpus
from cuelab.toolsets.corpus.disguise import Disguised, undisguised
from cuelab.toolsets.decks.deck import Deck
from cuelab.toolsets.decks.reading import read_decks
from cuelab.toolsets.decks.rules import cards_named, deck_colors
from cuelab.toolsets.decks.themed import themed_decks

_STARTING_LIFE = 40


class _DeckTasks(TaskSet):
    uses_corpus = True
    kind: ClassVar[str]

    def __init__(
        self, corpus: Corpus, path: str | None, commander: str | None, decks: int, seed: int
    ) -> None:
        self._corpus, real = corpus, undisguised(corpus)
        found, self.notices = (
            read_decks(path, real, commander) if path else (themed_decks(real, decks, seed), [])
        )
        # The agent is not told a deck's name, which may be that of a list that it has memorised.
        self.tasks = [
            Task(
                id=f"{self.kind}/{deck.name}",
                prompt=" and ".join(self._shown(deck).commanders),
                kind=self.kind,
                data=self._data(self._shown(deck)),
                answer_format=self.kind,
                cluster=f"deck-{deck.fingerprint[:12]}",
                split=deck.split,
            )
            for deck in found
        ]

    def _shown(self, deck: Deck) -> Deck:
        """Lists are written with real names, which also give a task its id, cluster and split."""
        if not isinstance(corpus := self._corpus, Disguised):
            return deck
        cards = tuple((count, corpus.name(name)) for count, name in deck.cards)
        return replace(deck, commanders=tuple(map(corpus.name, deck.commanders)), cards=cards)

    def _data(self, deck: Deck) -> dict[str, Any]:
        colors = deck_colors(self._corpus, deck)
        return {
            **deck.to_json(),
            "commander_texts": [plain_text(card) for card in cards_named(self._corpus, deck.commanders)],
            "colors": [name for letter, name in COLOR_NAMES.items() if letter in colors] or ["colorless"],
        }

    def request(self, task: Task, templates: Prompt) -> str:
        return templates.render("request", deck=templates.render("deck", **task.data))


class AddTasks(_DeckTasks):
    kind = "deck_add"
    tool_calls = 10


class SwapTasks(_DeckTasks):
    kind = "deck_swap"
    tool_calls = 12


class GoldfishTasks(_DeckTasks):
    kind = "goldfish"
    tool_calls = 30

    def __init__(
        self, corpus: Corpus, path: str | None, commander: str | None, decks: int, seed: int, turns: int
    ) -> None:
        self._turns = turns
        super().__init__(corpus, path, commander, decks, seed)

    def _data(self, deck: Deck) -> dict[str, Any]:
        texts = [plain_text(card) for card in cards_named(self._corpus, [*deck.commanders, *deck.counts])]
        return {**super()._data(deck), "texts": "\n\n".join(texts), "turns": self._turns}

    def request(self, task: Task, templates: Prompt) -> str:
        self._turn(task, templates, 1, {})  # So that a mistake in this template shows before the first call.
        return super().request(task, templates)

    def _turn(self, task: Task, templates: Prompt, turn: int, state: dict[str, Any]) -> str:
        deck = templates.render("deck", **task.data)
        return templates.render("turn", deck=deck, turn=turn, state=json.dumps(state, ensure_ascii=False))

    async def play(self, task: Task, templates: Prompt, ask: Ask) -> Ending:
        """A game ends early at a phase that leaves no state to go on from."""
        ending = await ask(self.request(task, templates), OPENING_HAND_SCHEMA, task.data["texts"])
        for turn in range(1, task.data["turns"] + 1):
            answer = read_answer(ending.answer)
            if answer is None or answer.cards is None:
                break
            state = first_state(task, answer) if turn == 1 else answer.state
            ending = await ask(self._turn(task, templates, turn, state), TURN_SCHEMA, task.data["texts"])
        return ending


def first_state(task: Task, kept: PhaseAnswer) -> dict[str, Any]:
    piles = {"hand": [card.name for card in kept.zone("hand")], "command": task.data["commanders"]}
    zones = {
        zone: [{"name": name, "tapped": False, "token": False, "notes": ""} for name in piles.get(zone, ())]
        for zone in ZONES
    }
    return {"zones": zones, "life": _STARTING_LIFE, "opponents_life": [_STARTING_LIFE] * 3, "notes": ""}
