# Play each deck alone: an opening hand, then tasks.turns turns.
defaults:
  - deck_add
  - _self_
  - override /toolset@_global_.toolset: library

_target_: cuelab.sim.magic.goldfish.tasks.GoldfishTasks
scorer:
  _target_: cuelab.sim.magic.goldfish.scorer.GameScorer
templates:
  request: |
    Above is the text of every card in your deck.

    {{ deck }}

    Draw your opening hand, and keep it or mulligan. Mulligans are London mulligans and the first is free. When
    you keep, put as many cards on the bottom as the last mulligan asked for.

    Your JSON has the keys "summary" (your decisions), "hand" (the names that you keep) and "error".
  turn: |
    Above is the text of every card in your deck.

    {{ deck }}

    The game stands like this:
    {{ state }}

    Play turn {{ turn }}: untap, upkeep, draw, then the rest of the turn, as well as you can within the rules.

    Your JSON has the keys "actions" (what you did, in order), "state" (the new state, in the shape given, with
    every card that is out of the library in exactly one zone) and "error".
  goldfish: |
    You are playing a Commander deck alone, against three opponents who do nothing. You keep track of every zone
    except the library, which you reach only through the tools. A call cannot be undone, so decide before you
    call. Scry, surveil, discover and the like take several calls.

    Your final answer should be one JSON object. If you have made a mistake that cannot be put right, do not
    start over: describe it under "error". Otherwise "error" is null.
