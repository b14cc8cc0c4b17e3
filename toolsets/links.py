"""The line to one server, in this process or outside it."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from cuelab.toolsets.endpoints import Endpoint
from cuelab.toolsets.errors import ToolError, ToolServerError, one_line

if TYPE_CHECKING:
    from mcp import Client

T = TypeVar("T")


class Link(Protocol):
    outside: bool
    """Whether the server is another process."""

    async def start(self) -> None:
        """Starts the server unless it is running."""

    async def ask(self, what: str, request: Callable[["Client"], Awaitable[T]]) -> T:
        """Raises `ToolError` for an error that the model should read, else `ToolServerError`."""

    def scrubbed(self, text: str) -> str:
        """The text without the secrets that the server was given."""


class _InProcess:
    outside = False

    def __init__(self, client: "Client", label: str) -> None:
        self._client, self._label = client, label

    async def start(self) -> None:
        pass

    async def ask(self, what: str, request: Callable[["Client"], Awaitable[T]]) -> T:
        try:
            return await request(self._client)
        except Exception as error:
            from mcp import MCPError, types

            if isinstance(error, MCPError) and error.code == types.INVALID_PARAMS:
                raise ToolError(error.message) from None
            raise ToolServerError(f"{self._label} failed on {what}: {one_line(error)}") from error

    def scrubbed(self, text: str) -> str:
        return text


async def linked(servers: Mapping[str, Any], stack: AsyncExitStack, restarts: bool) -> dict[str, Link]:
    """The servers, started. The stack stops them."""
    links: dict[str, Link] = {}
    remotes = []
    for name, server in servers.items():
        if server is None:
            continue
        from mcp import Client, StdioServerParameters

        label = f"the tool server {name}".strip()
        if isinstance(server, Endpoint | StdioServerParameters | str):
            from cuelab.toolsets.remote import Remote

            links[name] = remote = Remote(server, label, restarts)
            stack.push_async_callback(remote.close)
            remotes.append(remote)
            continue
        try:
            # A model is shown a result whether or not it fits the tool's output schema.
            client = await stack.enter_async_context(Client(server, validate_tool_results=False))
        except Exception as error:
            raise ToolServerError(f"{label} did not start: {one_line(error)}") from error
        links[name] = _InProcess(client, label)
    for outcome in await asyncio.gather(*(remote.start() for remote in remotes), return_exceptions=True):
        if outcome:
            raise outcome
    return links
