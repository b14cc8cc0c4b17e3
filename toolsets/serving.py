"""Offers a toolset, as one arm has it, to an outside MCP client."""

import hmac
import ipaddress
import itertools
from collections.abc import Callable
from typing import Any

from mcp import MCPError, types
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from cuelab.toolsets.ablation import Cue, Outfit
from cuelab.toolsets.addresses import bracketed, listening
from cuelab.toolsets.connection import EMPTY_KEY, Connection
from cuelab.toolsets.errors import InputError, ToolServerError
from cuelab.toolsets.mcp_messages import document_handlers, listed_tools, tool_reply

_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
_SHUTDOWN_SECONDS = 2


def outfit_server(connection: Connection, outfit: Outfit, cue: Cue | None, seed: str) -> Server[Any]:
    """A client is sent the very text that a model was. There is no output schema, as no model saw one."""
    offer, numbers = outfit.cued(cue), itertools.count(1)

    async def list_tools(*_: Any) -> types.ListToolsResult:
        return listed_tools(offer.tools)

    async def call_tool(_: Any, request: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            result = await outfit.call(
                connection, request.name, request.arguments or {}, f"{seed}/{next(numbers)}"
            )
        except ToolServerError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None
        return tool_reply(result, {EMPTY_KEY: result.empty})

    return Server(
        "cuelab",
        instructions=offer.instructions or None,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        **(document_handlers(offer.document) if offer.document else {}),
    )


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def http_app(server: Server[Any], host: str = "127.0.0.1", token: str | None = None) -> ASGIApp:
    """Streamable HTTP at /mcp, without sessions. The app needs its lifespan run."""
    if not token and not is_loopback(host):
        raise InputError(f"A server on {host} can be reached from other machines, so it needs a token.")
    names = [name + port for name in (*_LOOPBACK_NAMES, bracketed(host)) for port in ("", ":*")]
    # A token defeats DNS rebinding by itself, and behind a proxy the Host header cannot be known.
    security = TransportSecuritySettings(
        validate_host=not token, allowed_hosts=names, allowed_origins=[f"http://{name}" for name in names]
    )
    app = server.streamable_http_app(stateless_http=True, json_response=True, transport_security=security)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if token and scope["type"] != "lifespan":
            scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.encode(), token.encode()):
                refusal = PlainTextResponse("A bearer token is needed.", 401, {"www-authenticate": "Bearer"})
                return await refusal(scope, receive, send)
        return await app(scope, receive, send)

    return guarded


async def serve_http(app: ASGIApp, host: str, port: int, on_ready: Callable[[str], None]) -> None:
    """`on_ready` is given the URL, which for port 0 is known only now."""
    import uvicorn

    with listening("--host, --port", host, port) as listener:
        on_ready(f"http://{bracketed(host)}:{listener.getsockname()[1]}/mcp")
        config = uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=_SHUTDOWN_SECONDS)
        await uvicorn.Server(config).serve([listener])


async def serve_stdio(server: Server[Any]) -> None:
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
