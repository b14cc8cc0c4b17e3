# No corpus. The names in a tasks file's answer lists are then taken as they are written.
defaults:
  - override /domain@_global_.domain: general
_target_: cuelab.toolsets.corpus.entries.Corpus
