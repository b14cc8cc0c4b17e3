"""The line to one server, in this process or outside it."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from typing import Any, Protocol, TypeVar

from mcp import Client, MCPError, StdioServerParameters, types

from cuelab.toolsets.common.errors import ServerCrashError, ToolError, ToolServerError, one_line
from cuelab.toolsets.mcp.endpoints import Endpoint
from cuelab.toolsets.mcp.remote import Remote, reported_version
from cuelab.toolsets.tools import Build

T = TypeVar("T")


class Link(Protocol):
    outside: bool
    """Whether the server is another process."""
    starts: int
    """How often it has been started."""

    @property
    def build(self) -> Build: ...

    async def start(self) -> None:
        """Starts the server unless it is running."""

    async def ask(self, what: str, request: Callable[[Client], Awaitable[T]]) -> T:
        """Raises `ToolError` for an error that the model should read, else `ToolServerError`."""

    async def close(self) -> None: ...

    def scrubbed(self, text: str) -> str:
        """The text without the secrets that the server was given."""


class _InProcess:
    outside = False
    starts = 1

    def __init__(self, server: Any, label: str) -> None:
        self._label = label
        self._opened: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._closing = asyncio.Event()
        self._owner = asyncio.create_task(self._own(server))

    async def _own(self, server: Any) -> None:
        """The client lives in a task that nobody cancels. Cancelled while it closes, it would spin for ever."""
        try:
            # A model is shown a result whether or not it fits the tool's output schema.
            async with Client(server, validate_tool_results=False) as client:
                self._opened.set_result(client)
                await self._closing.wait()
        except Exception as error:
            if not self._opened.done():
                self._opened.set_exception(ToolServerError(f"{self._label} did not start: {one_line(error)}"))

    @property
    def build(self) -> Build:
        return Build(reported_version(self._client))

    async def start(self) -> None:
        self._client = await asyncio.shield(self._opened)

    async def close(self) -> None:
        self._closing.set()
        await asyncio.wait([self._owner])

    async def ask(self, what: str, request: Callable[[Client], Awaitable[T]]) -> T:
        try:
            return await request(self._client)
        except Exception as error:
            if isinstance(error, MCPError) and error.code == types.INVALID_PARAMS:
                raise ToolError(error.message) from None
            raise ServerCrashError(f"{self._label} failed on {what}: {one_line(error)}") from error

    def scrubbed(self, text: str) -> str:
        return text


async def linked(servers: Mapping[str, Any], stack: AsyncExitStack, restarts: bool) -> dict[str, Link]:
    """The servers, started. The stack stops them."""
    links: dict[str, Link] = {}
    for name, server in servers.items():
        if server is None:
            continue
        label = f"the tool server {name}".strip()
        if isinstance(server, Endpoint | StdioServerParameters | str):
            links[name] = Remote(server, label, restarts)
        else:
            links[name] = _InProcess(server, label)
        stack.push_async_callback(links[name].close)
    for outcome in await asyncio.gather(*(link.start() for link in links.values()), return_exceptions=True):
        if outcome:
            raise outcome
    return links
