# Invented cards, as many as corpus.size says. A larger corpus begins with the smaller one.
_target_: cuelab.toolsets.corpus.sources.generated
size: 35000
