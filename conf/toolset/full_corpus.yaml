# No tools: the agent reads everything, in parts if the corpus is larger than its context.
defaults:
  - override /domain@_global_.domain: cards
_target_: cuelab.toolsets.corpus.full_corpus.FullCorpusToolset
advice: >-
  Read the entries to the end before you choose. Judge each by what its text does, not by the words that
  it shares with the request, and check it against every condition of the request.
