"""The provider's side of a hosted loop: it calls the MCP server that a request names, over HTTP.

The script is asked at each turn, as it is in a client's loop. `Say(calls=…, finish="pause_turn")` ends the
response after those calls.
"""

import asyncio
import json
import socket
from contextlib import asynccontextmanager
from dataclasses import replace

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from support import wire
from support.provider import Http
from support.wire import Say


def hosting():
    """The overrides for a hosted run. No tunnel is needed, as the provider is on loopback too."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    return ["model.loop=provider", f"listen_port={port}", f"public_url=http://127.0.0.1:{port}/mcp"]


@asynccontextmanager
async def session(url, token, mode="auto"):
    assert url.startswith("http://127.0.0.1:"), url
    headers = {"Authorization": f"Bearer {token}"}
    # Plain HTTP needs no certificates, and loading them would take most of a test's time.
    async with (
        httpx2.AsyncClient(headers=headers, verify=False, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client


async def host(request, answer):
    anthropic = request.protocol == "anthropic"
    # Between them, the two protocols cover both of MCP's handshakes.
    server = (*wire.mcp_server(request.body), "legacy" if anthropic else "auto")
    try:
        async with session(*server) as client:
            tools = (await client.list_tools()).tools
            assert not client.instructions
    except Exception:
        message = "Connection error while communicating with MCP server."
        return Http(
            400 if anthropic else 424, {"error": {"type": "invalid_request_error", "message": message}}
        )
    listed = [{"name": t.name, "description": t.description, "input_schema": t.input_schema} for t in tools]
    items = [
        {"type": "mcp_tool_listing", "mcp_server_name": "cuelab", "tools": listed}
        if anthropic
        else {"type": "mcp_list_tools", "id": "l", "server_label": "cuelab", "tools": listed}
    ]
    request.tools = {tool.name: tool.description for tool in tools}
    paused = [block for turn in request.history[1:] for block in turn["content"]]
    request.results += [block["content"][0]["text"] for block in paused if block["type"] == "mcp_tool_result"]
    usage = (0, 0, 0)
    while isinstance(say := await answer(request), Say):
        usage = tuple(map(sum, zip(usage, say.usage, strict=True)))
        if say.calls and say.text:
            text = {"type": "text" if anthropic else "output_text", "text": say.text}
            items.append(text if anthropic else {"type": "message", "role": "assistant", "content": [text]})
        outcomes = await asyncio.gather(*(_call(server, *call) for call in say.calls))
        for call, (text, error) in zip(say.calls, outcomes, strict=True):
            items += (_blocks if anthropic else _items)(f"m{len(request.results)}", *call, text, error)
            request.results.append(text)
        request.turn += 1
        if not say.calls or say.finish:
            return replace(say, text="" if say.calls else say.text, calls=(), usage=usage, hosted=items)
    return say


async def _call(server, name, arguments):
    """The text, and the kind of error if there was one."""
    try:
        async with session(*server) as client:
            result = await client.call_tool(name, arguments)
    except Exception:
        return "The server did not answer.", "http_error"
    return result.content[0].text, "mcp_tool_execution_error" if result.is_error else None


def _blocks(key, name, arguments, text, error):
    content = [{"type": "text", "text": text}]
    return [
        {"type": "mcp_tool_use", "id": key, "name": name, "server_name": "cuelab", "input": arguments},
        {"type": "mcp_tool_result", "tool_use_id": key, "is_error": bool(error), "content": content},
    ]


def _items(key, name, arguments, text, error):
    item = {"type": "mcp_call", "id": key, "name": name, "server_label": "cuelab"}
    item |= {"arguments": json.dumps(arguments), "status": "failed" if error else "completed"}
    if error == "http_error":
        return [{**item, "error": {"type": error, "code": 502, "message": text}}]
    if error:
        return [{**item, "error": {"type": error, "content": [{"type": "text", "text": text}]}}]
    return [{**item, "output": text}]
