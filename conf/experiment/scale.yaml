# @package _global_
# Does the gap between grep and search grow with the corpus? Every size gets the same requests.
defaults:
  - override /corpus: generated
  # Encoding 350,000 cards with a model takes a GPU or many hours, so that is left for the user to ask for.
  - override /engine: bm25

tasks:
  basis: 3500
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      toolset: grep,search
      corpus.size: 3500,35000,350000
