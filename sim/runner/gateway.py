"""The MCP server that providers call when they run the loop. A request's token opens its episode's tools."""

import asyncio
import hmac
import json
import secrets
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

import uvicorn
from mcp import types
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from cuelab.agents.hosting import TOKEN_PREFIX
from cuelab.agents.loop import Use
from cuelab.agents.messages import ToolCall
from cuelab.sim.records.rows import Call
from cuelab.toolsets.addresses import listening
from cuelab.toolsets.cache import cache_dir
from cuelab.toolsets.connection import ToolDefinition, ToolResult
from cuelab.toolsets.files import well_formed
from cuelab.toolsets.mcp_messages import listed_tools, tool_reply

_VISIT = "cuelab.visit"


class Visit:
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
        """Set once the episodes with a batch under way have their visits back."""
        self._key = _key()
        self._visits: dict[str, Visit] = {}
        # It has no instructions. The toolset's stand in the system prompt, as they do in our own loop.
        server = Server("cuelab", on_list_tools=_list_tools, on_call_tool=_call_tool)
        # A tunnel passes on any Host, so it is the token that keeps a web page out.
        self.sessions = StreamableHTTPSessionManager(server, json_response=True, stateless=True)

    def token(self, call: Call) -> str:
        """Derived and never stored: a resumed run finds the same one, and the records alone give none."""
        request = f"{call.episode}/{call.seq}/{call.started_at}"
        return TOKEN_PREFIX + hmac.digest(self._key, request.encode(), "sha256").hex()

    @asynccontextmanager
    async def admitting(self, token: str, tools: Sequence[ToolDefinition], use: Use) -> AsyncIterator[Visit]:
        visit = self._visits[token] = Visit(tools, use)
        try:
            yield visit
        finally:
            del self._visits[token]
            await visit.end()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, token = dict(scope["headers"]).get(b"authorization", b"").decode("latin-1").partition(" ")
        await self.resumed.wait()
        if scheme.lower() == "bearer" and (visit := self._visits.get(token)):
            await self.sessions.handle_request({**scope, _VISIT: visit}, receive, send)
        else:
            refusal = JSONResponse({"error": "invalid_token"}, 401, {"WWW-Authenticate": "Bearer"})
            await refusal(scope, receive, send)


class _HttpServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Ctrl-C is the run's to handle, and requests in flight still need their tools."""
        yield


@asynccontextmanager
async def serving(url: str, port: int) -> AsyncIterator[Gateway]:
    gateway, stop = Gateway(url), asyncio.Event()
    listener = listening("listen_port", "127.0.0.1", port)
    options: dict[str, Any] = {"log_config": None, "log_level": "critical", "timeout_graceful_shutdown": 1}
    http = _HttpServer(uvicorn.Config(gateway, lifespan="off", ws="none", interface="asgi3", **options))

    # In a task of its own, or its task group would wrap the run's exceptions.
    async def serve() -> None:
        async with gateway.sessions.run():
            running = asyncio.create_task(http.serve([listener]))
            await stop.wait()
            http.should_exit = True
            await running

    task = asyncio.create_task(serve())
    try:
        yield gateway
    finally:
        gateway.resumed.set()
        stop.set()
        await task


async def _list_tools(context: Any, _: Any) -> types.ListToolsResult:
    return listed_tools(context.request.scope[_VISIT].tools)


async def _call_tool(context: Any, request: types.CallToolRequestParams) -> types.CallToolResult:
    name, arguments = well_formed([request.name, request.arguments or {}])
    call = ToolCall("", name, json.dumps(arguments, ensure_ascii=False))
    return tool_reply(await context.request.scope[_VISIT].call(call))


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
