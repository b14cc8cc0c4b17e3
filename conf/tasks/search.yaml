# Requests for cards, built from whichever corpus is loaded.
defaults:
  - override /domain@_global_.domain: cards
_target_: cuelab.sim.magic.search.tasks.SearchTasks
scorer:
  _target_: cuelab.sim.magic.search.scorer.SearchScorer
