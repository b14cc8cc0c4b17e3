"""Entries that agents look into: the user's documents, their names, grep and the full corpus."""

from cuelab.toolsets.corpus.entries import Corpus, Entry

__all__ = ["Corpus", "Entry"]
