"""Starts `odd_server.py`, and checks that nothing of it is left."""

import shlex
import subprocess
import sys
import time
from pathlib import Path

from support.wire import Say


def odd_words(mode="plain"):
    return [sys.executable, "-SE", str(Path(__file__).with_name("odd_server.py")), mode]


def odd_command(mode="plain"):
    return shlex.join(odd_words(mode))


def odd_toolset(mode="plain"):
    return ["toolset=mcp", f'toolset.command="{odd_command(mode)}"']


def act_as_asked(request):
    """Calls the first tool with the task's prompt, and answers with the result."""
    if request.may_call and not request.results:
        return Say(calls=[(next(iter(request.tools)), {"how": request.texts[0]})])
    return Say(request.results[-1] if request.results else "No idea.")


def started(folder):
    return [path.name for path in Path(folder).glob("pids/*")]


def all_ended(folder):
    def ended():
        listing = ["ps", "-o", "stat=", "-p", ",".join(started(folder))]
        return all(
            state[0] == "Z"
            for state in subprocess.run(listing, capture_output=True, text=True).stdout.split()
        )

    return bool(started(folder)) and eventually(ended)


def eventually(condition):
    for _ in range(1200):
        if found := condition():
            return found
        time.sleep(0.05)
    return False
