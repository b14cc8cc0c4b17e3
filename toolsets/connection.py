"""The client's side of a toolset: what a server offers, and calls to it."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from cuelab.toolsets.errors import ToolServerError, one_line
from cuelab.toolsets.files import well_formed
from cuelab.toolsets.toolset import EpisodeContext, Toolset

if TYPE_CHECKING:
    from mcp import Client

# Keys of a result's `_meta`, by which a server says that nothing matched, that a cache shortened the call,
# and how long the call queued.
EMPTY_KEY = "cuelab/empty"
CACHED_KEY = "cuelab/cached"
WAIT_KEY = "cuelab/wait_ms"


@dataclass(frozen=True)
class ToolDefinition:
    name: str
    description: str
    schema: dict[str, Any]


@dataclass(frozen=True)
class Offer:
    """All that a model is told of a toolset."""

    tools: tuple[ToolDefinition, ...] = ()
    instructions: str = ""
    document: str = ""
    """Text to read in the prompt. Blank lines mark where it may be cut into parts."""


@dataclass(frozen=True)
class ToolResult:
    text: str
    is_error: bool = False
    empty: bool = False
    """The call worked and matched nothing."""
    wait_ms: float = 0.0
    cached: bool = False
    """A cache shortened the call, so its latency is no fair measure of the tool."""
    truncated: bool = False


class Connection:
    def __init__(self, client: "Client | None", reads_resources: bool) -> None:
        self._client = client
        self._reads_resources = reads_resources

    async def offer(self) -> Offer:
        if self._client is None:
            return Offer()
        tools: list[ToolDefinition] = []
        cursor, more = None, self._client.server_capabilities.tools is not None
        while more:
            page = await self._client.list_tools(cursor=cursor)
            tools += [ToolDefinition(t.name, t.description or "", t.input_schema) for t in page.tools]
            cursor, more = page.next_cursor, bool(page.next_cursor)
        texts = []
        if self._reads_resources:
            for resource in (await self._client.list_resources()).resources:
                contents = (await self._client.read_resource(resource.uri)).contents
                texts += [getattr(content, "text", "") for content in contents]
        return Offer(tuple(tools), self._client.instructions or "", "\n\n".join(texts))

    async def call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        from mcp import MCPError, types

        assert self._client is not None, "with no server there is no tool to call"
        try:
            result = await self._client.call_tool(name, arguments)
        except Exception as error:
            if isinstance(error, MCPError) and error.code == types.INVALID_PARAMS:
                return ToolResult(error.message, is_error=True)
            raise ToolServerError(f"the tool server failed on {name}: {one_line(error)}") from error
        text = well_formed("\n".join(getattr(block, "text", f"[{block.type}]") for block in result.content))
        meta = result.meta or {}
        empty = not result.is_error and bool(meta.get(EMPTY_KEY, text.strip() in ("", "[]", "{}")))
        return ToolResult(
            text, result.is_error, empty, float(meta.get(WAIT_KEY, 0)), bool(meta.get(CACHED_KEY))
        )


@asynccontextmanager
async def connect(toolset: Toolset, episode: EpisodeContext) -> AsyncIterator[Connection]:
    stack = AsyncExitStack()
    try:
        client = None
        if (server := toolset.server(episode)) is not None:
            from mcp import Client

            try:
                client = await stack.enter_async_context(Client(server))
            except Exception as error:
                raise ToolServerError(f"the tool server did not start: {one_line(error)}") from error
        yield Connection(client, toolset.reads_resources)
    finally:
        # Closed apart from the caller's exception, which the client would wrap in exception groups.
        await stack.aclose()
