# The ceiling: the search tools, but every search returns the task's answer list.
defaults:
  - search
  - _self_
  - optional /entries/oracle@_here_: ${oc.select:entries,cards}
_target_: cuelab.toolsets.search.documents.DocumentOracle
