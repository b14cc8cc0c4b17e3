"""Kills a sweep at random moments, against a provider that throttles, fails and cuts connections."""

import asyncio
import random
import shutil
import sqlite3
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from cuelab.sim.records.database import Database
from cuelab.toolsets.common.hashing import hash_json
from support.cli import until
from support.provider import CUT, PROTOCOLS, Http, Provider
from support.wire import Say


def _lacking(cli):
    """How many finished episodes results.db lacks by itself, or None if it is damaged. The original is not opened."""
    with tempfile.TemporaryDirectory() as scratch:
        for name, copy in (
            ("results.db", "alone.db"),
            ("results.db", "both.db"),
            ("results.db-wal", "both.db-wal"),
        ):
            with suppress(FileNotFoundError):
                shutil.copy(cli.folder / name, Path(scratch, copy))
        both, alone = Path(scratch, "both.db"), Path(scratch, "alone.db")
        if not cli.sql("SELECT 1 FROM sqlite_master", db=both):
            return 0
        query = "SELECT count(*) FROM episode WHERE status = 'done'"
        with suppress(sqlite3.DatabaseError):
            if cli.sql("PRAGMA quick_check", db=alone) == ["ok"]:
                return cli.sql(query, db=both)[0] - cli.sql(query, db=alone)[0]
        return None


def soak(cli, kills, episodes, seed):
    rng = random.Random(seed)

    async def script(request):
        await asyncio.sleep(rng.uniform(0, 0.06))
        if setback := rng.choices(
            [None, Http(429), Http(500), CUT, Say("Lost.", broken=True)], [85, 5, 4, 3, 3]
        )[0]:
            return setback
        return (
            Say(calls=[("grep", {"pattern": f"target|{n}"}) for n in range(2)])
            if request.turn < 2
            else Say("Done.")
        )

    with Provider(script) as provider:
        for protocol in PROTOCOLS:
            url = provider.model(protocol)[2].partition("=")[2]
            price = "price: {input: 1, output: 5}"
            cli.write(
                f"conf/model/my_{protocol}.yaml",
                f"defaults: [{protocol}, _self_]\nname: m\nbase_url: {url}\n{price}",
            )
        command = ["run", "-m", "--config-dir", "conf", f"model={','.join(f'my_{p}' for p in PROTOCOLS)}"]
        command += [
            "toolset=grep",
            "corpus.size=200",
            "concurrency=6",
            "model.retries=2",
            "model.stream=true",
            "max_cost_usd=1000",
        ]
        command += cli.tasks(*(f"Task {n}" for n in range(episodes // 3)))
        killed, lacking = 0, []
        for _ in range(kills):
            before, process = len(provider.requests), cli.start(*command)
            # Most kills land among requests, and the others during start-up.
            if rng.random() < 0.85:
                wanted = before + rng.randint(1, episodes // kills)
                until(
                    lambda wanted=wanted, process=process: (
                        len(provider.requests) >= wanted or not process.alive
                    )
                )
                time.sleep(rng.uniform(0, 0.05))
            else:
                time.sleep(rng.uniform(0, 0.6))
            killed += process.alive
            process.kill()
            lacking.append(_lacking(cli))
        assert any(cli.start(*command).wait(1200).status == 0 for _ in range(8))

    assert provider.rejections == []
    assert cli.sql("SELECT status, count(*), count(DISTINCT arm || task) FROM episodes GROUP BY 1") == [
        ("done", episodes, episodes)
    ]
    assert (
        cli.sql("SELECT count(*) FROM calls WHERE kind = 'model' AND status = 'ok' GROUP BY episode")
        == [3] * episodes
    )
    with Database(cli.folder / "results.db") as db:
        refs = db.execute("SELECT request FROM call WHERE kind = 'model'").fetchall()
        recorded = Counter(hash_json(db.texts.get_request(ref)) for (ref,) in refs)
    assert not Counter(hash_json(request.body) for request in provider.requests) - recorded
    assert cli("audit", "--json").json["trusted"]
    statuses = dict(cli.sql("SELECT status, count(*) FROM calls WHERE kind = 'model' GROUP BY 1"))
    return {
        "kills": killed,
        "episodes": episodes,
        "most that a copy lacked": max((count for count in lacking if count is not None), default=0),
        "damaged copies": lacking.count(None),
        "provider saw": len(provider.requests),
        "recorded": len(refs),
        **statuses,
    }
