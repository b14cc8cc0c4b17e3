"""One episode's rows, kept true to each other as its calls are written."""

from typing import Any

from cuelab.sim.records.database import Database, now
from cuelab.sim.records.rows import LOST_CALLS, Call, Episode
from cuelab.sim.records.totals import call_digest, episode_digest, totals


class Ledger:
    """The methods that write must be called inside a transaction."""

    def __init__(self, db: Database, episode: Episode, calls: list[Call]) -> None:
        self.db, self.episode, self.calls = db, episode, calls

    @classmethod
    def load(cls, db: Database, episode: Episode) -> "Ledger":
        return cls(db, episode, list(db.select(Call, "episode = ? ORDER BY seq", episode.id)))

    @classmethod
    def begin(cls, db: Database, episode: Episode) -> "Ledger":
        episode.previous = db.value("SELECT head FROM study WHERE name = ?", episode.study)
        db.execute("UPDATE study SET head = ? WHERE name = ?", episode.id, episode.study)
        return cls(db, episode, [])

    def new_call(self, kind: str, name: str, phase: int, step: int, **columns: Any) -> Call:
        """A call that is not yet written."""
        episode = self.episode
        attempt = 1 + sum(call.take == episode.take and call.step == step for call in self.calls)
        return Call(
            episode.id, -1, episode.take, phase, step, kind, name, attempt, episode.run, now(), **columns
        )

    def write(self, call: Call) -> None:
        if call.seq < 0:
            call.seq = len(self.calls)
            self.calls.append(call)
        call.digest = call_digest(call)
        self.db.save(call)
        self.save()

    def save(self) -> None:
        vars(self.episode).update(totals(self.calls, self.episode.take))
        self.episode.digest = episode_digest(self.episode, self.calls)
        self.db.save(self.episode)

    def outcomes(self) -> dict[int, Call]:
        """By step, the calls of the current take from which the loop went on."""
        return {
            call.step: call
            for call in self.calls
            if call.take == self.episode.take
            and call.failure not in LOST_CALLS
            and (call.status != "unknown" or call.failure == "seconds")
        }
