# The ceiling: the search tools, but every search returns the task's answer list.
defaults: [search, _self_]

_target_: cuelab.toolsets.search.toolset.OracleToolset
