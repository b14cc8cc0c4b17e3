"""The full-corpus toolset: no tools, and the plain card file as a resource that the agent reads whole."""

from typing import Any

from mcp import types
from mcp.server import Server

from cuelab.toolsets.corpus.corpus import Corpus
from cuelab.toolsets.toolset import EpisodeContext, Toolset

_URI = "corpus://all"


class FullCorpusToolset(Toolset):
    reads_resources = True

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus

    def server(self, episode: EpisodeContext) -> Any:
        async def list_resources(*_: Any) -> types.ListResourcesResult:
            return types.ListResourcesResult(resources=[types.Resource(name="corpus", uri=_URI)])

        async def read_resource(*_: Any) -> types.ReadResourceResult:
            text = "\n\n".join(self._corpus.plain_texts)
            return types.ReadResourceResult(contents=[types.TextResourceContents(uri=_URI, text=text)])

        return Server("full_corpus", on_list_resources=list_resources, on_read_resource=read_resource)
