# @package _global_
# Do tools improve a deck, and does the cue matter? Three arms: memory, tools, and tools with the cue.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      tasks: deck_add,deck_swap
      toolset: none,search
      cue: none,tool
