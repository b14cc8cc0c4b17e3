# @package _global_
# What `make demo` runs. It needs no key and no download.
defaults:
  - override /engine: bm25

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      toolset: grep,search,full_corpus,oracle
      cue: none,tool
