"""Runs a sweep's episodes block by block, so many at a time, until they are done or the run must stop."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from cuelab.sim.arms.arm_run import ArmRun
from cuelab.sim.arms.sweep import ArmTask
from cuelab.sim.records.database import Database
from cuelab.sim.records.episode_rows import EpisodeRows
from cuelab.sim.records.opening import RecordsError
from cuelab.sim.records.rows import Run
from cuelab.sim.runner.cost_cap import CapReachedError, reservation
from cuelab.sim.runner.early_warning import EarlyWarning
from cuelab.sim.runner.episode import claim, run_episode
from cuelab.sim.runner.players import player_of
from cuelab.sim.runner.recorder import Services
from cuelab.sim.runner.shutdown import ShuttingDownError

MAX_FAILURES_IN_A_ROW = 50
MAX_UNDER_WAY = 100_000
"""With those that wait for a batch. It is the most that one batch can hold, and it bounds the memory."""
_GUESSED_REQUEST_BYTES = 10_000
_POLL_SECONDS = 0.2
_RAMP_FROM = 32
_RAMP_SECONDS = 0.001
_RESUME_SECONDS = 0.01


@dataclass(frozen=True)
class Item:
    id: str
    arm_task: ArmTask
    repeat: int


class Queue:
    def __init__(
        self,
        db: Database,
        run: Run,
        services: Services,
        concurrency: int,
        on_change: Callable[[], None],
        warning: EarlyWarning,
    ) -> None:
        self._db, self._run, self._services, self._on_change = db, run, services, on_change
        self._concurrency, self._warning = concurrency, warning
        self._under_way: dict[asyncio.Task[None], ArmRun] = {}
        self._arm_runs = Counter[ArmRun]()
        self._ended = asyncio.Event()
        self._blocked = False
        self._busy: list[Item] = []
        self._dearest: dict[ArmRun, int] = {}
        self._failures_in_a_row = 0
        self._crash: BaseException | None = None
        self.counts = Counter[str]()
        self.last_error: str | None = None

    async def run(self, awaiting: Sequence[Item], blocks: Iterable[list[Item]]) -> None:
        """The episodes that are `awaiting` a batch go first, since they are paid for and may be calling us."""
        shutdown, batcher = self._services.shutdown, self._services.batcher
        own: list[asyncio.Task[object]] = [
            asyncio.create_task(self._feed(awaiting, blocks)),
            asyncio.create_task(shutdown.called.wait()),
        ]
        if batcher:
            batcher.on_wait = self._ended.set
            own.append(asyncio.create_task(batcher.serve(self._stalled)))
        try:
            for task in (await asyncio.wait(own, return_when=asyncio.FIRST_COMPLETED))[0]:
                task.result()
            await shutdown.grace()
        finally:
            tasks = [*own, *self._under_way]
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        if self._crash:
            raise self._crash

    async def _feed(self, awaiting: Sequence[Item], blocks: Iterable[list[Item]]) -> None:
        for item in awaiting:
            self._start(item)
        while self._active > self._services.cost_cap.waiting:
            await asyncio.sleep(_RESUME_SECONDS)
        if self._services.gateway:
            self._services.gateway.resumed.set()
        crowd = _RAMP_FROM
        while True:
            for block in blocks:
                while self._under_way and not self._affordable(block):
                    await self._an_ending()
                if self._services.cost_cap.reached:
                    break
                for item in block:
                    while self._active >= self._concurrency or len(self._under_way) >= MAX_UNDER_WAY:
                        await self._an_ending()
                    if self._services.shutdown.reason:
                        return
                    self._start(item)
                    if self._active > crowd and not self._services.batcher:
                        # Episodes that start together move in step, and each then waits for the work of all.
                        crowd = self._active
                        await asyncio.sleep(_RAMP_SECONDS)
            while self._under_way:
                await self._an_ending()
            if not self._busy or self._services.cost_cap.reached:
                return
            # Another run has these. If it dies, they are ours.
            await asyncio.sleep(_POLL_SECONDS)
            blocks, self._busy = [self._busy], []

    def _start(self, item: Item) -> None:
        task = asyncio.create_task(self._episode(item))
        self._under_way[task] = item.arm_task.arm_run
        self._arm_runs[item.arm_task.arm_run] += 1
        task.add_done_callback(self._forget)

    @property
    def _active(self) -> int:
        """An episode that waits for a batch gives up its place, so that the batch can grow."""
        batcher = self._services.batcher
        return len(self._under_way) - (batcher.waiting if batcher else 0)

    def _stalled(self) -> bool:
        """Whether nothing more can happen until a batch ends."""
        return self._blocked and not self._ended.is_set() and self._active <= self._services.cost_cap.waiting

    async def _an_ending(self) -> None:
        self._ended.clear()
        self._blocked = True
        await self._ended.wait()
        self._blocked = False

    def _forget(self, task: asyncio.Task[None]) -> None:
        self._arm_runs[self._under_way.pop(task)] -= 1
        self._ended.set()

    def _affordable(self, block: list[Item]) -> bool:
        """Whether the cap is likely to let this block finish beside the episodes under way."""
        cost_cap = self._services.cost_cap
        if cost_cap.cap is None:
            return True
        arm_runs = self._arm_runs + Counter(item.arm_task.arm_run for item in block)
        need = sum(count * self._need(arm_run) for arm_run, count in arm_runs.items())
        return cost_cap.charged - cost_cap.reserved + need <= cost_cap.cap or not need

    def _need(self, arm_run: ArmRun) -> int:
        """The dearest episode so far and the largest reservation. Before any has ended, the worst case."""
        request_bytes = _GUESSED_REQUEST_BYTES + max(map(len, arm_run.parts), default=0)
        first = reservation(arm_run, request_bytes)
        if arm_run in self._dearest:
            return self._dearest[arm_run] + max(first, self._services.cost_cap.largest[arm_run])
        if arm_run.hosted or arm_run.batched:
            return first * (2 + len(arm_run.parts))
        # Requests grow evenly from the first to one that holds every result at its largest.
        results = arm_run.budget.tool_calls * arm_run.config.toolset.max_result_characters
        last = reservation(arm_run, request_bytes + results)
        return last + (first + last) // 2 * (arm_run.budget.turns + len(arm_run.parts))

    async def _episode(self, item: Item) -> None:
        shutdown = self._services.shutdown
        try:
            shutdown.check()
            claimed = await self._db.write(
                lambda: claim(self._db, self._run, item.id, item.arm_task, item.repeat)
            )
            if claimed == "busy":
                self._busy.append(item)
            elif claimed == "done":
                self.counts["elsewhere"] += 1
            else:
                await run_episode(claimed, item.arm_task, self._services, player_of(item.arm_task))
                self._count(claimed, item.arm_task.arm_run)
            self._on_change()
        except (ShuttingDownError, CapReachedError):
            pass
        except RecordsError as error:
            shutdown.stop(
                f"Nothing more is paid for, as it {error}" if str(error).startswith("cannot") else str(error)
            )
        except Exception as error:
            self._crash = self._crash or error
            shutdown.stop(str(error))

    def _count(self, log: EpisodeRows, arm_run: ArmRun) -> None:
        episode = log.episode
        self.counts[episode.status] += 1
        self._warning.note(log)
        if episode.status == "done":
            self._failures_in_a_row = 0
            self._dearest[arm_run] = max(
                self._dearest.get(arm_run, 0), sum(call.charge for call in log.calls)
            )
        elif episode.status == "failed":
            self._failures_in_a_row += 1
            self.last_error = episode.error
            if self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
                self._services.shutdown.stop(f"{MAX_FAILURES_IN_A_ROW} episodes in a row failed.")
