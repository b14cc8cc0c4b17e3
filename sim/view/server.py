"""Serves the viewer on loopback."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn

from cuelab.sim.records.database import Database
from cuelab.sim.view.app import application
from cuelab.toolsets.common.addresses import listening
from cuelab.toolsets.common.errors import InputError


def serve(path: Path, port: int, announce: Callable[[str], None]) -> None:
    """Runs until it is interrupted. The address is announced once it takes connections."""
    with Database(path):  # A wrong file is named now, and not on the first page.
        pass
    if not 0 <= port < 2**16:
        raise InputError(f"--port: {port} is not between 0 and 65535.")
    listener = listening("--port", "127.0.0.1", port, "--port 0 picks a free one.")
    config = uvicorn.Config(
        application(path), log_level="warning", server_header=False, ws="none", lifespan="off"
    )
    with listener, suppress(KeyboardInterrupt):
        announce(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        uvicorn.Server(config).run([listener])
