"""Sends another program's request to a model's provider, and passes the response on as it comes."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import cache
from time import perf_counter
from typing import Protocol

import httpx2

from cuelab.agents.messages import Reply
from cuelab.agents.model import ProviderError
from cuelab.agents.providers.chat import ChatModel
from cuelab.agents.providers.extra_body import LIMIT_KEYS, with_extra
from cuelab.agents.providers.failures import classify_error
from cuelab.agents.providers.openai_wire import OpenAIWireModel
from cuelab.agents.providers.responses import ResponsesModel
from cuelab.agents.providers.streams import holds_tokens
from cuelab.agents.providers.wire import UNREADABLE, WireModel, count
from cuelab.toolsets.common.errors import one_line
from cuelab.toolsets.common.json_text import Json

# What a client says of itself and of the features that it uses. Its key, and all else, stays here.
_SENT_ON = (
    "anthropic-beta",
    "anthropic-version",
    "openai-beta",
    "x-openai-",
    "x-codex-",
    "originator",
    "user-agent",
    "x-app",
)
_SENT_BACK = ("content-type", "retry-after", "retry-after-ms", "x-should-retry", "request-id", "x-request-id")


class Client(Protocol):
    """The program that waits for the response. It may have hung up."""

    async def begin(self, status: int, headers: Mapping[str, str]) -> None: ...

    async def write(self, data: bytes) -> None: ...


@dataclass(frozen=True)
class Relayed:
    route: str
    body: Json
    headers: Mapping[str, str]
    beta: bool = False

    @property
    def max_tokens(self) -> int:
        return max(count(self.body, key) or 0 for key in LIMIT_KEYS) * (count(self.body, "n") or 1)


def routes_of(model: WireModel) -> list[str]:
    """Its own comes first. A server of one of OpenAI's protocols may speak the other too."""
    if not isinstance(model, OpenAIWireModel):
        return [model.path]
    return list(dict.fromkeys(f"/v1{path}" for path in (model.path, ChatModel.path, ResponsesModel.path)))


def with_settings(model: WireModel, request: Relayed) -> Relayed:
    """With what the arm sets, and with a limit on the reply, without which no cap could hold."""
    body, chat = dict(request.body), request.route.endswith(ChatModel.path)
    if not request.max_tokens:
        body = {key: value for key, value in body.items() if key not in LIMIT_KEYS}
        name = (
            _reader(request.route, str(body["model"])).limit_key
            if isinstance(model, OpenAIWireModel)
            else "max_tokens"
        )
        body[name] = model.max_tokens
    if chat and body.get("stream"):
        body["stream_options"] = {**(body.get("stream_options") or {}), "include_usage": True}
    if body["model"] == model.name:
        body = with_extra(body | getattr(model, "sampling", {}), model.extra_body)
    return replace(request, body=body)


async def relay(model: WireModel, request: Relayed, client: Client, wants_usage: bool = True) -> Reply:
    """Raises `ProviderError` as `send` does, once the client has had the provider's own error."""
    reader = _reader(request.route, model.name) if isinstance(model, OpenAIWireModel) else model
    try:
        async with asyncio.timeout(model.timeout):
            started = perf_counter()
            with model.failures():
                async with aclosing(await _post(model, request)) as response:
                    headers = {
                        name: response.headers[name] for name in _SENT_BACK if name in response.headers
                    }
                    if response.is_success and "event-stream" in headers.get("content-type", ""):
                        await client.begin(response.status_code, headers)
                        return await _streamed(model, reader, response, client.write, started, wants_usage)
                    await response.aread()
    except TimeoutError:
        raise ProviderError(
            f"no reply within model.timeout={model.timeout:g} seconds", retry=True, maybe_billed=True
        ) from None
    text = model.scrubbed(response.text)
    await client.begin(response.status_code, headers)
    await client.write(text.encode())
    if not response.is_success:
        raise classify_error(response.status_code, text, response.headers)
    return reader.read(text, response.headers)


@cache
def _reader(route: str, name: str) -> OpenAIWireModel:
    """It only reads replies, and so has no key."""
    kind = ChatModel if route.endswith(ChatModel.path) else ResponsesModel
    return kind(name, "http://127.0.0.1", None, 1, None, 1, None)


async def _post(model: WireModel, request: Relayed) -> httpx2.Response:
    options, own = model.options(request.body), set(map(str.lower, model.headers))
    theirs = {
        name: value
        for name, value in request.headers.items()
        if name.startswith(_SENT_ON) and name not in own
    }
    options = {
        **options,
        "headers": {**options.get("headers", {}), **theirs},
        "params": {"beta": "true"} if request.beta else {},
    }
    path = request.route.removeprefix("/v1") if isinstance(model, OpenAIWireModel) else request.route
    content = json.dumps(request.body, ensure_ascii=False, separators=(",", ":")).encode()
    try:
        response: httpx2.Response = await model.client.post(
            path, cast_to=httpx2.Response, content=content, options=options, stream=True
        )
    except model.sdk.APIStatusError as error:
        response = error.response
    return response


async def _streamed(
    model: WireModel,
    reader: WireModel,
    response: httpx2.Response,
    write: Callable[[bytes], Awaitable[None]],
    started: float,
    wants_usage: bool,
) -> Reply:
    events, first_ms, rest = list[Json](), None, b""
    try:
        async for chunk in response.aiter_bytes():
            # By whole lines, so that a key which the server echoes is never cut in two.
            *lines, rest = (rest + chunk).split(b"\n")
            passed = []
            for line in (model.scrubbed(line.decode("utf-8", "replace")) for line in lines):
                if line.startswith("data:") and line[5:].lstrip().startswith("{"):
                    events.append(event := json.loads(line[5:]))
                    if first_ms is None and holds_tokens(event):
                        first_ms = (perf_counter() - started) * 1000
                    if not wants_usage and event.get("choices") == []:
                        continue
                passed.append(f"{line}\n")
            await write("".join(passed).encode())
        if errors := [event for event in events if event.get("error")]:
            raise classify_error(200, json.dumps(errors[0]), {})
        if (whole := reader.fold(events)) is None:
            raise ProviderError("the stream ended before the reply did", retry=True, maybe_billed=True)
        return replace(reader.read(json.dumps(whole), {}), first_token_ms=first_ms)
    except UNREADABLE as error:
        raise ProviderError(
            f"an unreadable stream: {one_line(error)}", retry=True, maybe_billed=True
        ) from None
    except ProviderError as error:
        error.maybe_billed |= first_ms is not None
        raise
