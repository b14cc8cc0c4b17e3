# The words of the tool that toolset.check_cards=true adds. Every ablation applies to them.
description: >-
  Checks cards against the Commander rules for this deck. For each card, returns whether it may be added and
  which rules it breaks.
parameters:
  cards: The names of the cards to add.
  cuts: The names of the cards to remove.
