"""docs/python.md: studies from Python, and the four things that plug in."""

import asyncio
import signal
import subprocess
import sys
import threading

import pytest

from cuelab import sim
from cuelab.agents import Model
from cuelab.toolsets import InputError
from support.pages import blocks, commands

MINE = ("model=relay", "toolset=none,counter", "tasks=words")


@pytest.fixture
def example(cli, monkeypatch):
    cli.write("mine.py", blocks("python.md", "python")[1])
    for text in blocks("python.md", "yaml"):
        cli.write(text.split()[1], text)
    monkeypatch.chdir(cli.folder)
    monkeypatch.setattr(sys, "path", [*sys.path])
    return cli


def test_the_command_line_and_python_share_their_episodes(example):
    example(*commands("python.md")[0])
    summary = sim.run(*MINE, "repeats=2", config_dir="my")
    assert (summary.episodes, summary.reused, summary.done, summary.finished) == (12, 6, 6, True)
    episodes, calls, scores = sim.load_study()
    correct = scores[scores.metric == "correct"].merge(episodes, left_on="episode", right_on="id")
    assert correct.groupby("toolset").value.mean().to_dict() == {"counter": 1, "none": 0}
    assert set(calls[calls.kind == "tool"].result) == {"3", "5", "6"}


def test_a_study_runs_under_a_running_loop(example):
    async def notebook():
        with pytest.raises(InputError, match="there is no option nobody"):
            sim.run("model=nobody")
        return sim.run(*MINE, config_dir="my"), await sim.run_async(*MINE, "seed=1", config_dir="my")

    assert [summary.done for summary in asyncio.run(notebook())] == [6, 6]


def test_an_interrupt_in_a_notebook_ends_the_study(example, monkeypatch):
    class Interrupted(Model):
        async def send(self, request):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            await asyncio.sleep(600)

    async def notebook():
        with pytest.raises(KeyboardInterrupt):
            sim.run("model._target_=__main__.Interrupted", "toolset=none", *example.tasks("Go."))

    monkeypatch.setattr(sys.modules["__main__"], "Interrupted", Interrupted, raising=False)
    # A test run that was started in the background inherits a SIGINT that is ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    loop = asyncio.new_event_loop()
    loop.run_until_complete(notebook())
    loop.close()
    signal.signal(signal.SIGINT, inherited)
    assert example.sql("SELECT status FROM episodes") == ["running"]


def test_importing_the_package_loads_nothing_heavy():
    script = "import sys; from cuelab.sim import Scorer, Task; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"pandas", "anthropic", "openai", "mcp", "hydra"} & set(loaded.split())
    assert all(hasattr(sim, name) for name in sim.__all__)
