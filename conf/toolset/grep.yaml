defaults:
  - _self_
  - optional /entries/grep@_here_: ${oc.select:entries,cards}
  - override /domain@_global_.domain: cards
_target_: cuelab.toolsets.corpus.grep.DocumentGrep
instructions: This server holds a collection of documents.
descriptions:
  grep: >-
    Finds the passages that match a regular expression. Returns one page of them, each under the id of
    its document.
parameters:
  grep:
    pattern: A regular expression in RE2 syntax. Case does not matter.
    offset: How many matches to skip, to reach a later page.
advice: |
  A pattern is matched against one passage at a time, whose first line is its document's id: ^ and $ match
  at each line, and (?s) lets a dot cross lines.
  Matches are not ranked, so write the words that the text itself would use, and join several wordings
  with |. If nothing matches, loosen the pattern.
