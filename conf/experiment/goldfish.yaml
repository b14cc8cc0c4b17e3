# @package _global_
# How well, and at what cost, does a model play a deck alone? Add model=A,B.
defaults:
  - override /toolset: library
  - override /tasks: goldfish

repeats: 2
hydra:
  mode: MULTIRUN
