"""The MCP server that providers call when they run the loop. A request's token opens its episode's tools."""

import asyncio
import hmac
import json
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from mcp import types
from mcp.server import Server

from cuelab.agents.loop import Use
from cuelab.agents.messages import ToolCall
from cuelab.agents.providers.hosted import TOKEN_PREFIX
from cuelab.sim.records.rows import Call
from cuelab.toolsets.common.addresses import listening
from cuelab.toolsets.common.cache import cache_dir
from cuelab.toolsets.common.json_text import well_formed
from cuelab.toolsets.mcp.messages import listed_tools, tool_reply
from cuelab.toolsets.mcp.serving import ADMITTED, serve_http
from cuelab.toolsets.tools import ToolDefinition, ToolResult


class ToolSession:
    """A provider's use of one episode's tools, during one request."""

    def __init__(self, tools: Sequence[ToolDefinition], use: Use) -> None:
        self.tools, self._use = tools, use
        self.broken: Exception | None = None
        self._open = True
        self._turn = asyncio.Lock()
        self._calls: list[asyncio.Task[ToolResult]] = []

    async def call(self, call: ToolCall) -> ToolResult:
        # A call that has begun is recorded to its end, even if the provider hangs up.
        self._calls.append(asyncio.create_task(self._in_turn(call)))
        return await asyncio.shield(self._calls[-1])

    async def end(self) -> None:
        self._open = False
        await asyncio.gather(*self._calls)

    async def _in_turn(self, call: ToolCall) -> ToolResult:
        """Parallel calls run one by one, as in our own loop. So they share the budget and replay in order."""
        async with self._turn:
            if self._open and not self.broken:
                try:
                    return await self._use(call)
                except Exception as error:  # The episode raises it, once the paid request is settled.
                    self.broken = error
        return ToolResult("The tools are no longer available.", is_error=True)


class Gateway:
    def __init__(self, url: str) -> None:
        self.url = url
        self.resumed = asyncio.Event()
        """Set once the episodes with a batch under way have their tool sessions back."""
        self._key = _key()
        self._tool_sessions: dict[str, ToolSession] = {}

    def token(self, call: Call) -> str:
        """Derived and never stored: a resumed run finds the same one, and the records alone give none."""
        request = f"{call.episode}/{call.seq}/{call.started_at}"
        return TOKEN_PREFIX + hmac.digest(self._key, request.encode(), "sha256").hex()

    @asynccontextmanager
    async def admitting(
        self, token: str, tools: Sequence[ToolDefinition], use: Use
    ) -> AsyncIterator[ToolSession]:
        session = self._tool_sessions[token] = ToolSession(tools, use)
        try:
            yield session
        finally:
            del self._tool_sessions[token]
            await session.end()

    async def admit(self, token: str) -> ToolSession | None:
        await self.resumed.wait()
        return self._tool_sessions.get(token)


@asynccontextmanager
async def serve_gateway(url: str, port: int) -> AsyncIterator[Gateway]:
    """A tunnel passes on any Host, so it is the token that keeps a web page out."""
    # It has no instructions. The toolset's stand in the system prompt, as they do in our own loop.
    gateway, server = Gateway(url), Server("cuelab", on_list_tools=_list_tools, on_call_tool=_call_tool)
    async with serve_http(server, listening("listen_port", "127.0.0.1", port), gateway.admit):
        try:
            yield gateway
        finally:
            gateway.resumed.set()


async def _list_tools(context: Any, _: Any) -> types.ListToolsResult:
    return listed_tools(context.request.scope[ADMITTED].tools)


async def _call_tool(context: Any, request: types.CallToolRequestParams) -> types.CallToolResult:
    name, arguments = well_formed([request.name, request.arguments or {}])
    call = ToolCall("", name, json.dumps(arguments, ensure_ascii=False))
    return tool_reply(await context.request.scope[ADMITTED].call(call))


def _key() -> bytes:
    """This user's secret. It lies in the cache, away from records that may be published."""
    path = cache_dir("hosted") / "key"
    if not path.exists():
        draft = path.with_name(secrets.token_hex(8))
        draft.touch(mode=0o600)
        draft.write_bytes(secrets.token_bytes(32))
        with suppress(FileExistsError):  # Of two first runs, both use the key of the one that won.
            path.hardlink_to(draft)
        draft.unlink()
    return path.read_bytes()
