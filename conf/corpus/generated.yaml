# Invented cards, as many as corpus.size says. A larger corpus begins with the smaller one.
defaults:
  - override /domain@_global_.domain: cards
_target_: cuelab.toolsets.magic.cards.sources.generated
size: 35000
