"""The search, oracle and grep toolsets over documents."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from cuelab.toolsets.connection import ToolResult
from cuelab.toolsets.corpus.documents import Documents, pieces
from cuelab.toolsets.errors import ToolError
from cuelab.toolsets.grep import GrepToolset
from cuelab.toolsets.search.engine import EncodesQueries, Engine, best_for
from cuelab.toolsets.search.toolset import QUERIES, QUERY
from cuelab.toolsets.server import Batching, Load, Tool, tool_server
from cuelab.toolsets.toolset import EpisodeContext, Toolset

PAGE_CHARACTERS = 20_000
_NO_MATCH = "No documents match."

Ranker = Callable[[Sequence[str], int], list[list[int]]]


class _DocumentTools(Toolset):
    def __init__(self, corpus: Documents, results: int) -> None:
        self._corpus, self._results = corpus, results

    def prepare(self) -> None:
        # The lookup tables are built now, or their time would count as some call's latency.
        _ = self._corpus.plain_texts, self._corpus.names

    def _server(self, rank: Ranker, load: Load | None = None) -> Any:
        count = {"type": "integer", "minimum": 1}
        search = Tool(
            "search_documents",
            partial(self._search, rank),
            {"queries": QUERIES, "limit": count},
            ("queries",),
            load and Batching(lambda call: call["queries"], load),
        )
        return tool_server(
            "search", [search, Tool("get_document", self._get, {"id": QUERY, "page": count}, ("id",))]
        )

    def _search(self, rank: Ranker, queries: list[str], limit: int = 0) -> ToolResult:
        limit = min(limit or self._results, self._results)
        found = best_for(queries, partial(rank, queries), limit)
        listing = "\n\n".join(self._corpus.plain_texts[index] for index in found)
        return ToolResult(listing or _NO_MATCH, empty=not found)

    def _get(self, id: str, page: int = 1) -> ToolResult:
        if (key := self._corpus.names.resolve(id)) is None:
            near = self._corpus.names.near(id)
            hint = f" Near ids: {'; '.join(near)}." if near else ""
            return ToolResult(f"No document has the id {id}.{hint}", empty=True)
        pages = list(pieces(self._corpus.texts[key], PAGE_CHARACTERS))
        if page > len(pages):
            raise ToolError(f"The last page of {key} is {len(pages)}.")
        place = f"\n[Page {page} of {len(pages)}.]" if len(pages) > 1 else ""
        return ToolResult(f"{key}\n{pages[page - 1]}{place}")


class DocumentSearch(_DocumentTools):
    def __init__(self, corpus: Documents, engine: Engine, results: int) -> None:
        super().__init__(corpus, results)
        self._engine = engine

    def prepare(self) -> None:
        super().prepare()
        self._engine.prepare()

    def server(self, episode: EpisodeContext) -> Any:
        everything = np.ones(len(self._corpus.cards), dtype=bool)
        load = self._engine.load_queries if isinstance(self._engine, EncodesQueries) else None
        return self._server(lambda queries, limit: self._engine.rank(queries, everything, limit), load)


class DocumentOracle(_DocumentTools):
    """Whatever the query, a search returns the documents of the answer list: each one's opening, then the rest."""

    state = "replay"
    sees_answers = True

    def variant(self, episode: EpisodeContext) -> Any:
        return sorted(episode.relevant)

    def server(self, episode: EpisodeContext) -> Any:
        by_id, answers = self._corpus.by_id, sorted(episode.relevant)
        passages = (by_id.get(f"{key}#{number}") for number in range(self._results) for key in answers)
        found = [index for index in passages if index is not None]
        return self._server(lambda _, limit: [found[:limit]])


class DocumentGrep(GrepToolset):
    no_match = _NO_MATCH
