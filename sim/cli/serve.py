"""`cuelab serve`."""

import hmac
import os
import signal
from typing import Annotated

from typer import Option

from cuelab.sim.cli.options import ConfigDir, Overrides
from cuelab.toolsets.common.addresses import bracketed, listening
from cuelab.toolsets.common.errors import InputError

DEFAULT_PORT = 8000


def serve(
    overrides: Overrides = None,
    http: Annotated[bool, Option("--http", help="Serve streamable HTTP instead of stdio.")] = False,
    host: Annotated[str | None, Option(metavar="ADDRESS", help="For HTTP. By default, 127.0.0.1.")] = None,
    port: Annotated[
        int | None,
        Option(min=0, max=65535, help=f"For HTTP. By default, {DEFAULT_PORT}; 0 takes a free one."),
    ] = None,
    token_env: Annotated[
        str | None, Option(metavar="NAME", help="The variable that holds the bearer token for HTTP.")
    ] = None,
    task: Annotated[
        str | None,
        Option(metavar="ID", help="The task whose data or answers the tools use. By default, the first."),
    ] = None,
    config_dir: ConfigDir = None,
) -> None:
    """Offer a toolset, with its cue and ablations, to an MCP client."""
    import asyncio

    from cuelab.sim.arms.serving import job_to_serve, serve_arm
    from cuelab.sim.config.compose import Composer
    from cuelab.toolsets.common.terminal import warn
    from cuelab.toolsets.mcp import serving

    http = http or any(value is not None for value in (host, port, token_env))
    address, token = host or "127.0.0.1", os.environ.get(token_env, "").strip() if token_env else None
    if token == "":
        raise InputError("--token-env: no variable of that name is set. Give the name, not the token.")
    if not (token or serving.is_loopback(address)):
        raise InputError(
            f"--host: other machines can reach {address}, so it needs a token. Add --token-env NAME."
        )
    job = job_to_serve(Composer(config_dir), overrides or [])

    async def admit(given: str) -> bool:
        return not token or hmac.compare_digest(given.encode(), token.encode())

    async def listen() -> None:
        async with serve_arm(job, task) as server:
            if not http:
                await serving.serve_stdio(server)
                return
            listener = listening("--host, --port", address, DEFAULT_PORT if port is None else port)
            async with serving.serve_http(
                server, listener, admit, serving.same_machine_only(address, not token)
            ):
                warn(f"Serving at http://{bracketed(address)}:{listener.getsockname()[1]}/mcp")
                await asyncio.Event().wait()

    # Nothing is left to record, a read of stdin cannot be cancelled, and child servers end with this process.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    asyncio.run(listen())
