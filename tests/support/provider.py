"""A scripted provider on loopback. It speaks all three protocols and rejects what the real ones reject."""

import asyncio
import inspect
import json
import threading
from dataclasses import dataclass, field

from support import wire
from support.events import events_of, framed
from support.wire import Say

PROTOCOLS = ("anthropic", "openai", "local")
KEYS = {"ANTHROPIC_API_KEY": "loopback-anthropic-key", "OPENAI_API_KEY": "loopback-openai-key"}
STREAM = {"content-type": "text/event-stream"}
CUT = object()
"""A script returns this to close the connection without a reply."""


@dataclass
class Http:
    """A response as it stands. The body is JSON, or bytes."""

    status: int
    body: object = field(default_factory=lambda: {"error": {"message": "scripted failure"}})
    headers: dict = field(default_factory=lambda: {"retry-after-ms": "1"})
    hang_up: bool = False


def search_then_answer(request):
    """One call to the first tool, then the first line of each record that it returned."""
    if request.may_call and not request.results:
        name = next(iter(request.tools))
        return Say(
            calls=[(name, {"pattern": "target"} if name == "grep" else {"queries": [request.texts[0]]})]
        )
    records = [record for result in request.results for record in result.split("\n\n") if "\n" in record]
    return Say("\n".join(f"- {record.splitlines()[0]}" for record in records) or "I do not know.")


class Provider:
    """`script` takes a `wire.Request` and returns a `Say`, an `Http` or `CUT`. It may be async."""

    def __init__(self, script=search_then_answer, strict=True):
        self.script = script
        self.requests, self.rejections = [], []
        self.routes = {}
        """Other endpoints: by path prefix, an async function of method, path, headers and body."""
        self.in_flight = self.peak = 0
        self._issued = set() if strict else None

    def __enter__(self):
        ready = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=(self._serve(ready),), daemon=True)
        self._thread.start()
        ready.wait()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    def model(self, protocol="local", priced=True):
        """The overrides that point a run here. A million tokens cost $1 in, $0.10 cached and $5 out."""
        url = self.url if protocol == "anthropic" else f"{self.url}/v1"
        price = ["model.price.input=1", "model.price.cached=0.1", "model.price.output=5"] * priced
        return [f"model={protocol}", "model.name=scripted", f"model.base_url={url}", *price]

    async def answer(self, request):
        answer = self.script(request)
        return await answer if inspect.isawaitable(answer) else answer

    async def reply(self, protocol, body, headers):
        try:
            request = wire.read(protocol, body, headers, self._issued)
        except wire.RejectedError as error:
            self.rejections.append(str(error))
            return Http(400, {"error": {"type": "invalid_request_error", "message": str(error)}})
        strict = self._issued is not None
        if strict:
            self.requests.append(request)
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            if wire.mcp_server(body):
                from support.hosted import host

                answer = await host(request, self.answer)
            else:
                answer = await self.answer(request)
        finally:
            self.in_flight -= 1
        if not isinstance(answer, Say):
            return answer
        thought = request.prefix() if strict else "unchecked"
        if strict:
            self._issued.add(thought)
        written = wire.write(request, answer, thought)
        if not body.get("stream"):
            return Http(200, written, {})
        events = events_of(protocol, written)
        if answer.broken:
            return Http(200, framed(events[:3]), {**STREAM, "content-length": 10**6}, hang_up=True)
        return Http(200, framed(events) + b"data: [DONE]\n\n" * (protocol == "local"), STREAM)

    async def _serve(self, ready):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._connection, "127.0.0.1", 0, backlog=4096)
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        ready.set()
        await self._stop.wait()
        server.close()

    async def _connection(self, reader, writer):
        try:
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                headers = {key.lower(): value for key, _, value in (line.partition(": ") for line in lines)}
                body = await reader.readexactly(int(headers.get("content-length", 0)))
                method, path, _ = first.split()
                if (response := await self._route(method, path, headers, body)) is CUT:
                    break
                data = (
                    response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
                )
                fields = {"content-type": "application/json", "content-length": len(data), **response.headers}
                head = "".join(f"{key}: {value}\r\n" for key, value in fields.items())
                writer.write(f"HTTP/1.1 {response.status} X\r\n{head}\r\n".encode() + data)
                if response.hang_up:
                    break
        except (asyncio.IncompleteReadError, asyncio.CancelledError, ConnectionError):
            pass
        finally:
            writer.close()

    async def _route(self, method, path, headers, body):
        for prefix, handler in self.routes.items():
            if path.startswith(prefix):
                return await handler(method, path, headers, body)
        if (protocol := wire.PATHS.get(path.partition("?")[0])) is None:
            return Http(404)
        if (
            protocol != "local"
            and headers.get("authorization") != f"Bearer {KEYS[f'{protocol.upper()}_API_KEY']}"
        ):
            return Http(401, {"error": {"message": f"invalid key: {headers.get('authorization')}"}})
        return await self.reply(protocol, json.loads(body), headers)
