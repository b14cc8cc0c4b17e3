# @package _global_
# Does it matter where the cue stands?
repeats: 3
tasks:
  limit: 30
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      cue: none,server,system,tool
