"""Makes an episode's calls. Each is in the records before it is sent, and one that is there is not made again."""

import asyncio
import json
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from time import perf_counter
from typing import TYPE_CHECKING

from cuelab.agents.failures import retrying
from cuelab.agents.loop import OutOfTimeError, Use
from cuelab.agents.messages import Json, Reply, ToolCall
from cuelab.agents.model import ContextOverflowError, FatalProviderError, Model, ProviderError
from cuelab.agents.prices import Price
from cuelab.agents.throttle import Throttle
from cuelab.agents.usage import TOKEN_COLUMNS, size
from cuelab.sim.records.ledger import Ledger
from cuelab.sim.records.rows import Call, Ref
from cuelab.sim.runner.cell import Cell
from cuelab.sim.runner.halt import Halt
from cuelab.sim.runner.purse import Purse, nano, reservation
from cuelab.toolsets.connection import Connection, ToolResult
from cuelab.toolsets.errors import ServerCrashError, ToolError, ToolServerError, one_line

if TYPE_CHECKING:
    from cuelab.sim.runner.batcher import Batcher
    from cuelab.sim.runner.gateway import Gateway

AWAITED = "batch IS NOT NULL AND status = 'unknown' AND failure IS NULL"
"""The condition on a row of `call` whose batch is still to be collected."""


class SpoiltError(ProviderError):
    """A provider's loop broke off or lost its tools. The request can be sent again only in a fresh take."""


class StartOverError(Exception):
    """The records no longer lead where they did, so the episode cannot go on from them."""


@dataclass(frozen=True)
class Services:
    """What the episodes of a run share."""

    purse: Purse
    halt: Halt
    throttles: dict[str, Throttle]
    notify: Callable[[str], None]
    gateway: "Gateway | None" = None
    batcher: "Batcher | None" = None


def awaited(ledger: Ledger) -> Call | None:
    """The request of the current take that meets `AWAITED`."""
    take = ledger.episode.take
    pending = (c for c in ledger.calls if c.batch and c.status == "unknown" and not c.failure)
    return next((call for call in pending if call.take == take), None)


class Journal:
    def __init__(
        self, ledger: Ledger, cell: Cell, model: Model, connection: Connection, seed: str, services: Services
    ) -> None:
        self._ledger, self._cell, self._model, self._connection = ledger, cell, model, connection
        self._seed, self._services = seed, services
        self._texts = ledger.db.texts
        self._recorded = ledger.outcomes()
        self._phase = self._step = -1
        self._tool_calls = 0
        self._last_request: tuple[Ref, Json] | None = None
        self._idle_since = perf_counter()

    def begin_phase(self) -> None:
        self._phase += 1

    async def model(self, request: Json, timeout: float | None, use: Use) -> tuple[Reply, float]:
        if call := self._next("model"):
            self._recognise(call, request)
            return self._recalled(call)
        return await self._asked(request, timeout)

    async def tool(self, call: ToolCall, timeout: float | None) -> tuple[ToolResult, float]:
        self._tool_calls += 1
        if row := self._next("tool"):
            result = ToolResult(self._texts.get(str(row.result)), row.status == "error", bool(row.empty))
            stateful = self._cell.toolset.state == "replay"
            if stateful and not row.failure and (await self._run(call)).text != result.text:
                raise StartOverError
            return result, (row.latency_ms or 0) / 1000

        return await self._tool_attempt(call, timeout, alone=False)

    async def _tool_attempt(
        self, call: ToolCall, timeout: float | None, alone: bool
    ) -> tuple[ToolResult, float]:
        """A shared server takes every call under way down with it. Each is made again alone, so that the crash
        counts only against the episode that causes it."""
        self._check_before_tool()
        row = self._ledger.new_call("tool", call.name, self._phase, self._step)
        await self._ledger.db.write(lambda: self._write(row, arguments=call.arguments))
        queued, broken = perf_counter(), None
        with self._services.halt.flight():
            async with self._connection.turns.take(alone) as turn:
                started = perf_counter()
                try:
                    async with asyncio.timeout(timeout):
                        result = await self._run(call)
                except TimeoutError:
                    row.failure, result = "seconds", ToolResult("The time is up.", is_error=True)
                except ToolServerError as error:
                    result, broken = ToolResult(str(error), is_error=True), error
            again = broken is not None and self._connection.outside and turn.overlapped
            if broken:
                row.failure = (
                    "server" if isinstance(broken, ServerCrashError) and not again else "unavailable"
                )
            row.status, row.wait_ms = (
                "error" if result.is_error else "ok",
                result.wait_ms + (started - queued) * 1000,
            )
            row.latency_ms = max(0.0, (perf_counter() - started) * 1000 - result.wait_ms)
            row.empty, row.cached, row.truncated = result.empty, result.cached, result.truncated
            await self._ledger.db.write(lambda: self._write(row, result=result.text))
        if again:
            return await self._tool_attempt(call, timeout, alone=True)
        if broken:
            raise broken
        return result, row.latency_ms / 1000

    async def refuse(self, call: ToolCall, message: str) -> ToolResult:
        if not self._next("tool"):
            row = self._ledger.new_call("tool", call.name, self._phase, self._step, status="refused")
            await self._ledger.db.write(lambda: self._write(row, arguments=call.arguments, result=message))
        return ToolResult(message, is_error=True)

    def _next(self, kind: str) -> Call | None:
        self._step += 1
        if (call := self._recorded.get(self._step)) and call.kind != kind:
            raise StartOverError
        return call

    def _recognise(self, call: Call, request: Json) -> None:
        if self._texts.get_request(str(call.request)) != json.loads(json.dumps(request)):
            raise StartOverError
        self._last_request = (str(call.request), request)

    def _recalled(self, call: Call) -> tuple[Reply, float]:
        if call.failure:
            raise ContextOverflowError("as recorded") if call.failure == "context" else OutOfTimeError
        return Reply.from_json(self._texts.get_json(str(call.reply))), (call.latency_ms or 0) / 1000

    async def _asked(self, request: Json, timeout: float | None) -> tuple[Reply, float]:
        self._idle_since = perf_counter()
        async for attempt in retrying(self._cell.config.model.retries):
            with attempt:
                async with self._turn():
                    return await self._attempt(request, timeout)
        raise AssertionError("the last attempt returns or raises")

    def _turn(self) -> AbstractAsyncContextManager[None]:
        return self._services.throttles[self._cell.model.provider].slot()

    def _check_before_tool(self) -> None:
        self._services.halt.check()

    def _write(self, call: Call, **texts: str) -> None:
        for column, text in texts.items():
            setattr(call, column, self._texts.put(text))
        self._ledger.write(call)

    async def _run(self, call: ToolCall) -> ToolResult:
        try:
            arguments = call.parsed()
        except ToolError as error:
            return ToolResult(str(error), is_error=True)
        seed = f"{self._seed}/{self._tool_calls}"
        return await self._cell.outfit.call(self._connection, call.name, arguments, seed)

    async def _attempt(self, request: Json, timeout: float | None) -> tuple[Reply, float]:
        call = await self._reserve(request, None)
        with self._services.halt.flight():
            started = perf_counter()
            reply = await self._send(request, timeout)
            self._idle_since = perf_counter()
            call.latency_ms = (self._idle_since - started) * 1000
            await self._conclude(call, request, reply)
        if isinstance(reply, Exception):
            raise reply
        return reply, call.latency_ms / 1000

    async def _reserve(self, request: Json, batch: str | None) -> Call:
        cell = self._cell
        reserved = reservation(cell, size(request)) if cell.prices and not cell.prices.free else 0

        def record() -> None:
            self._services.halt.check()
            call = self._ledger.new_call(
                "model", cell.model_name, self._phase, self._step, charge=reserved, batch=batch
            )
            call.wait_ms = (perf_counter() - self._idle_since) * 1000
            call.request = self._texts.put_request(request, self._last_request)
            self._last_request = (call.request, request)
            self._ledger.write(call)

        await self._services.purse.reserve(reserved, record)
        return self._ledger.calls[-1]

    async def _conclude(
        self, call: Call, request: Json, reply: Reply | ProviderError | OutOfTimeError, spoilt: bool = False
    ) -> None:
        """A `spoilt` reply was written with broken tools. It is billed and kept, and nothing follows from it."""
        reserved, price = call.charge, None
        if isinstance(reply, FatalProviderError):
            self._services.halt.stop(f"{call.name}: {reply}.")
        if isinstance(reply, Reply):
            price = self._count(call, request, reply)
        else:
            _mark_failed(call, reply, worked=call is not self._ledger.calls[-1])
        if spoilt:
            call.failure = "server"
        await self._services.purse.settle(reserved, call.charge, lambda: self._settle(call, reply, price))

    async def _send(self, request: Json, timeout: float | None) -> Reply | ProviderError | OutOfTimeError:
        limit = asyncio.timeout(timeout)
        try:
            async with limit:
                return await self._model.send(request)
        except ProviderError as error:
            return error
        except Exception as error:  # A user's model can raise anything.
            if limit.expired():
                return OutOfTimeError("The time is up.")
            return ProviderError(f"{type(error).__name__}: {one_line(error)}", maybe_billed=True)

    def _count(self, call: Call, request: Json, reply: Reply) -> Price | None:
        call.status, call.served_model, call.tokens_estimated = (
            "ok",
            reply.served_model,
            reply.usage.estimated,
        )
        for column in TOKEN_COLUMNS:
            setattr(call, column, getattr(reply.usage, column))
        if not reply.usage.complete:
            self._services.notify(f"{call.name} reports no token counts, so limits are held on estimates.")
        if (prices := self._cell.setup.prices) is None:
            return None
        counted = reply.counted(request)
        price = (prices.batched() if call.batch else prices).at(counted.input_tokens or 0)
        call.cost_usd, call.charge = price.cost(reply.usage), nano(price.cost(counted) or 0)
        return price

    def _settle(self, call: Call, reply: Reply | Exception, price: Price | None) -> None:
        if isinstance(reply, Reply):
            call.reply = self._texts.put_json(reply.to_json())
            call.price = self._texts.put_json(vars(price)) if price else None
        self._write(call, result=reply.text if isinstance(reply, Reply) else str(reply))


def _mark_failed(call: Call, error: ProviderError | OutOfTimeError, worked: bool) -> None:
    """A request that the provider may have worked on stays `unknown`, and keeps its reservation."""
    if isinstance(error, OutOfTimeError):
        call.failure = "seconds"
        return
    call.failure = "context" if isinstance(error, ContextOverflowError) else "provider"
    if not (error.maybe_billed or worked):
        call.status, call.charge = "error", 0
