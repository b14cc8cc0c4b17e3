# No corpus. The names in a tasks file's answer lists are then taken as they are written.
_target_: cuelab.toolsets.corpus.corpus.Corpus
kwargs:
  cards: []
