# @package _global_
# Does a search engine beat grep, and does a tuned prompt close the gap?
repeats: 3
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      toolset: grep,search
      prompt: minimal,tuned
