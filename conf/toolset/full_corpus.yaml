# No tools: the agent reads everything, in parts if the corpus is larger than its context.
_target_: cuelab.toolsets.full_corpus.FullCorpusToolset
advice: >-
  Read the entries to the end before you choose. Judge each by what its text does, not by the words that
  it shares with the request, and check it against every condition of the request.
