# The copy that `cuelab corpus fetch` downloaded.
defaults:
  - override /domain@_global_.domain: cards
_target_: cuelab.toolsets.magic.cards.sources.fetched
