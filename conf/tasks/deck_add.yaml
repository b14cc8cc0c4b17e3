# Add 20 cards to each deck in tasks.path, or to generated decks.
defaults:
  - override /domain@_global_.domain: cards
_target_: cuelab.sim.magic.decks.tasks.AddTasks
scorer:
  _target_: cuelab.sim.magic.decks.scorer.DeckScorer
templates:
  deck: |
    Commander:
    {{ commander_texts | join("\n\n") }}

    Color identity: {{ colors | join(", ") }}

    Deck:
    {% for count, name in cards %}
    {{ count }} {{ name }}
    {% endfor %}
  request: |
    Suggest 20 cards that would improve this Commander deck. Each must be legal in Commander, fit the color
    identity, and not be in the deck already.

    {{ deck }}
  deck_add: Your final answer should list 20 exact card names, the best first, one on each line.
