# Make 10 one-for-one swaps in each deck.
defaults: [deck_add, _self_]

_target_: cuelab.sim.magic.decks.tasks.SwapTasks
templates:
  request: |
    Suggest 10 one-for-one swaps that would improve this Commander deck. Each must remove a card that is in the
    deck and is not a commander. The new card must be legal in Commander, fit the color identity, and not be in
    the deck already.

    {{ deck }}
  deck_swap: >-
    Your final answer should list 10 swaps, each on one line with exact card names:
    CARD TO REMOVE -> CARD TO ADD
