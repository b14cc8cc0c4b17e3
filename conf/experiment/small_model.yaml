# @package _global_
# The example study: search, grep and memory, with and without the cue, for a small model behind a local server.
defaults:
  - override /model: local
  - override /engine: bm25

repeats: 2
concurrency: 1
model:
  name: SmolLM2-1.7B-Instruct
  tool_format: text
  max_tokens: 120
  temperature: 0.7
toolset:
  results: 5
budget:
  tool_calls: 2
  turns: 3
tasks:
  limit: 8
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      toolset: none,grep,search
      cue: none,tool
