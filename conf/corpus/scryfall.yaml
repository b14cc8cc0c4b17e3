# The copy that `cuelab corpus fetch` downloaded.
_target_: cuelab.toolsets.corpus.sources.fetched
