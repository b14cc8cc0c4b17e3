# Cards in Scryfall's shape from corpus.path, with corpus.tags and corpus.rulings if you have them.
_target_: cuelab.toolsets.corpus.sources.from_files
