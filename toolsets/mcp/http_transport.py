"""Speaks to a server over streamable HTTP."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp.client.streamable_http import streamable_http_client

from cuelab.toolsets.common.errors import ToolServerError
from cuelab.toolsets.common.files import MIB
from cuelab.toolsets.common.variables import expanded
from cuelab.toolsets.mcp.endpoints import Endpoint
from cuelab.toolsets.mcp.stdio_transport import MAX_MESSAGE_BYTES


@asynccontextmanager
async def http_streams(endpoint: Endpoint) -> AsyncIterator[tuple[Any, Any]]:
    # Uncompressed, so that the limit on a response is one on memory too.
    headers = {"accept-encoding": "identity"} | {k: expanded(v) for k, v in endpoint.headers.items()}
    for name, value in headers.items():
        if not (value.isascii() and value.isprintable()):
            raise ToolServerError(f"the header {name} holds a character that HTTP does not allow")
    url = expanded(endpoint.url, braced_only=True)
    async with (
        httpx2.AsyncClient(
            headers=headers,
            timeout=httpx2.Timeout(endpoint.timeout, read=None),
            limits=httpx2.Limits(max_connections=None),
            event_hooks={"response": [_check]},
        ) as client,
        streamable_http_client(url, http_client=client, max_sse_event_size=MAX_MESSAGE_BYTES) as streams,
    ):
        yield streams


async def _check(response: httpx2.Response) -> None:
    """The SDK would pass a gateway's error off as a tool's, and without its status."""
    if response.request.method != "POST":
        return
    response.stream = _Limited(response.stream)
    if response.is_error:
        await response.aread()
        if response.status_code not in (400, 404, 500) or '"jsonrpc"' not in response.text:
            status = f"HTTP {response.status_code} {response.reason_phrase}"
            hint = "; check the headers" if response.status_code in (401, 403) else ""
            raise ToolServerError(f"it answered {status}{hint}")


class _Limited(httpx2.AsyncByteStream):
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MAX_MESSAGE_BYTES:
                raise ToolServerError(f"it sent a message of more than {MAX_MESSAGE_BYTES // MIB} MiB")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
