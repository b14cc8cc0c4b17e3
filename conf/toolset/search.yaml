# A search engine over the corpus. Its tools and their words stand in entries/search.
defaults:
  - /entries/search@_here_: ${oc.select:entries,cards}
  - override /domain@_global_.domain: cards
