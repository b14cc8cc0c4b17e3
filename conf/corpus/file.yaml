# Cards in Scryfall's shape from corpus.path, with corpus.tags and corpus.rulings if you have them.
defaults:
  - override /domain@_global_.domain: cards
_target_: cuelab.toolsets.magic.cards.sources.from_files
