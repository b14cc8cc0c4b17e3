"""The journal of an episode whose requests the provider works on by itself: in its own loop, or in a batch.

The records are the same. A request's row comes first, and the tool calls made during it follow.
"""

from collections import Counter
from contextlib import AbstractAsyncContextManager, nullcontext
from datetime import UTC, datetime
from time import perf_counter

from cuelab.agents.hosting import addressed, canonical, hosted_calls, listed_tools
from cuelab.agents.loop import OutOfTimeError, Use
from cuelab.agents.messages import Json, Reply, ToolCall
from cuelab.agents.model import ProviderError
from cuelab.sim.records.ledger import Ledger
from cuelab.sim.records.rows import LOST_CALLS, Call
from cuelab.sim.runner.batcher import UNSENT
from cuelab.sim.runner.journal import Journal, SpoiltError, awaited

Outcome = Reply | ProviderError | OutOfTimeError


class DelegatedJournal(Journal):
    _use: Use

    async def model(self, request: Json, timeout: float | None, use: Use) -> tuple[Reply, float]:
        self._use = use
        recorded = self._next("model")
        if not (call := recorded or awaited(self._ledger)):
            return await self._asked(request, timeout)
        self._recognise(call, request)
        while self._cell.hosted and (row := self._recorded.get(self._step + 1)) and row.kind == "tool":
            await use(ToolCall("", row.name, self._texts.get(str(row.arguments))))
        if recorded:
            return self._recalled(call)
        # An earlier run put this request into a batch, which is collected even if `model.batch` is now off.
        self._services.purse.reserved += call.charge
        try:
            return await self._exchange(call, request, None, sent=True)
        except ProviderError as error:
            if not error.retry:
                raise
        return await self._asked(request, timeout)

    def _turn(self) -> AbstractAsyncContextManager[None]:
        return nullcontext() if self._cell.batched else super()._turn()

    def _check_before_tool(self) -> None:
        """A run that is stopping still serves the requests in flight, which are paid for."""
        if not self._cell.hosted:
            super()._check_before_tool()

    async def _attempt(self, request: Json, timeout: float | None) -> tuple[Reply, float]:
        call = await self._reserve(request, UNSENT if self._cell.batched else None)
        return await self._exchange(call, request, timeout, sent=False)

    async def _exchange(
        self, call: Call, request: Json, timeout: float | None, sent: bool
    ) -> tuple[Reply, float]:
        # Ctrl-C does not wait for a batch.
        with nullcontext() if call.batch else self._services.halt.flight():
            started, broken = perf_counter(), None
            if self._cell.hosted:
                outcome, broken = await self._hosted(call, request, timeout, sent)
            else:
                outcome = await self._outcome(call, request, timeout, sent)
            served = self._ledger.calls[call.seq + 1 :]
            self._idle_since = perf_counter()
            if call.batch:
                # The provider does not say how much of this was work, so the latency stays unknown.
                since = datetime.now(UTC) - datetime.fromisoformat(call.started_at)
                call.wait_ms += max(0.0, since.total_seconds() * 1000)
            else:
                in_tools = sum((row.latency_ms or 0) + row.wait_ms for row in served)
                call.latency_ms = max(0.0, (self._idle_since - started) * 1000 - in_tools)
            cut_off = self._cell.hosted and isinstance(outcome, Reply) and self._cut_off(outcome, served)
            await self._conclude(call, request, outcome, spoilt=bool(broken or cut_off))
        if broken:
            raise broken
        if cut_off:
            raise SpoiltError("the provider could not reach the tools at public_url while the model ran")
        if isinstance(outcome, ProviderError) and outcome.retry and served:
            raise SpoiltError(str(outcome))
        if isinstance(outcome, Exception):
            raise outcome
        return outcome, (call.latency_ms or 0) / 1000

    async def _hosted(
        self, call: Call, request: Json, timeout: float | None, sent: bool
    ) -> tuple[Outcome, Exception | None]:
        gateway = self._services.gateway
        assert gateway is not None, "a run with a hosted arm serves its tools"
        token = gateway.token(call)
        async with gateway.admitting(token, self._cell.outfit.cued(self._cell.cue).tools, self._use) as visit:
            outcome = await self._outcome(call, addressed(request, gateway.url, token), timeout, sent)
        return outcome, visit.broken

    async def _outcome(self, call: Call, request: Json, timeout: float | None, sent: bool) -> Outcome:
        if not call.batch:
            return await self._send(request, timeout)
        assert self._services.batcher is not None, "a run with a batched request has a batcher"
        return await self._services.batcher.result(self._cell, self._ledger, call, None if sent else request)

    def _cut_off(self, reply: Reply, served: list[Call]) -> bool:
        """Whether the model met errors that were not ours, as when the tunnel or this run was down."""
        if listed_tools(reply.raw) == {}:
            return True
        offered = {tool.name for tool in self._cell.outfit.offer.tools}
        theirs = Counter(
            (call.name, call.arguments)
            for call in hosted_calls(reply.raw)
            if call.is_error and call.deliverable and call.name in offered
        )
        ours = Counter(
            (row.name, canonical(self._texts.get(str(row.arguments))))
            for row in served
            if row.status in ("error", "refused") and row.failure not in LOST_CALLS
        )
        return bool(theirs - ours)


def set_aside(ledger: Ledger, rebuildable: bool) -> None:
    """Begins a new take if the last request called tools and left no reply to go on from.

    The model will not remember those calls, so they must neither count nor leave state behind. The requests
    before it move to the new take, and are not paid for again. Call it in a transaction.
    """
    episode = ledger.episode
    calls = [call for call in ledger.calls if call.take == episode.take]
    last = next((call for call in reversed(calls) if call.kind == "model"), None)
    if last is None or ledger.outcomes().get(last.step) is last or awaited(ledger):
        return
    if last is calls[-1] and last.status != "ok":  # It left no trace, so it is simply sent again.
        return
    episode.take += 1
    for call in calls:
        if rebuildable and call.step < last.step:
            call.take = episode.take
            ledger.write(call)
    ledger.save()
