# The library of a goldfish game, one for each episode.
defaults:
  - override /domain@_global_.domain: cards
_target_: cuelab.toolsets.magic.library.LibraryToolset
instructions: This server holds your library. Each tool takes a reason, which names the rule or card behind the call.
descriptions:
  draw_starting_hand: Draws your first seven cards. Call it once in a game.
  mulligan: Shuffles your hand back and draws seven cards. Says how many must go to the bottom if you keep.
  draw_card_from_top: Takes cards off the top of the library, to draw, mill, reveal or look at them.
  draw_card_from_bottom: Takes cards off the bottom of the library.
  return_card_to_library: Puts one card back into the library.
  return_cards_to_library: Puts several cards back on the top or the bottom, the first one uppermost.
  take_cards_from_library: Takes cards out of the library by name, as in a search. It does not shuffle.
  shuffle_library: Shuffles the library.
  flip_coin: Flips coins.
  roll_dice: Rolls dice.
parameters:
  return_card_to_library:
    position: How many cards stay between this one and that side.
  return_cards_to_library:
    randomize_order: Whether the cards go back in a random order.
advice: |
  Plan the whole turn, mana included, before you take a card that you cannot put back unseen. Draw one card at
  a time when an effect may stop early. Every card that you take must end in a zone or go back to the library.
