"""The HTTP side of an episode's proxy: it takes a request to a model route, and passes the response back."""

import asyncio
import json
from collections.abc import Callable, Collection, Coroutine, Mapping
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from cuelab.agents.providers.relay import Relayed
from cuelab.sim.runner.gateway import refusal
from cuelab.toolsets.common.files import MIB
from cuelab.toolsets.common.json_text import well_formed

MAX_REQUEST_BYTES = 32 * MIB


class Responder:
    """Once the agent has hung up, what is written here is dropped."""

    def __init__(self, send: Send) -> None:
        self._send, self.begun = send, False

    async def begin(self, status: int, headers: Mapping[str, str]) -> None:
        self.begun = True
        fields = [(name.encode(), value.encode()) for name, value in headers.items()]
        await self._send({"type": "http.response.start", "status": status, "headers": fields})

    async def write(self, data: bytes) -> None:
        await self._send({"type": "http.response.body", "body": data, "more_body": True})


class Proxy:
    def __init__(
        self,
        routes: Collection[str],
        forward: Callable[[Relayed, Responder], Coroutine[Any, Any, str | None]],
    ) -> None:
        """`forward` returns why no response came, if none did."""
        self._routes, self._forward = routes, forward
        self.under_way: set[asyncio.Task[str | None]] = set()
        self.turned_away = ""
        """The last request that was not forwarded, and why."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            relayed = await self._read(request)
        except (ValueError, LookupError, RecursionError, ClientDisconnect) as error:
            self.turned_away = f"{request.method} {scope['path'][:100]} was turned away: {error}."
            await refusal(404 if isinstance(error, LookupError) else 400, self.turned_away)(
                scope, receive, send
            )
            return
        # In a task of its own, so that a request which is paid for is recorded to its end.
        self.under_way.add(task := asyncio.create_task(self._forward(relayed, responder := Responder(send))))
        task.add_done_callback(self.under_way.discard)
        await asyncio.wait([task])
        if responder.begun:
            await send({"type": "http.response.body", "body": b""})
        else:
            response = refusal(502, "The episode has ended." if task.cancelled() else str(task.result()))
            del response.headers["x-should-retry"]
            await response(scope, receive, send)

    async def _read(self, request: Request) -> Relayed:
        if request.method != "POST" or request.scope["path"] not in self._routes:
            raise LookupError(f"this arm's model is at {' and '.join(self._routes)} alone")
        data = bytearray()
        async for chunk in request.stream():
            data += chunk
            if len(data) > MAX_REQUEST_BYTES:
                raise ValueError(f"it is larger than the limit of {MAX_REQUEST_BYTES // MIB} MiB")
        body = well_formed(json.loads(data))
        if not (
            isinstance(body, dict) and isinstance(body.get("model"), str) and 0 < len(body["model"]) <= 200
        ):
            raise ValueError("it names no model")
        if body.get("background"):
            raise ValueError("a request in the background cannot be recorded")
        return Relayed(
            request.scope["path"], body, dict(request.headers), request.query_params.get("beta") == "true"
        )
