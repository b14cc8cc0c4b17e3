"""Checks `model.loop=provider` and `model.batch`, and starts what they need only when they are used."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import TYPE_CHECKING

from cuelab.sim.records.database import Database
from cuelab.sim.runner.cell import Cell
from cuelab.sim.runner.journal import AWAITED
from cuelab.toolsets.addresses import recordable_url
from cuelab.toolsets.errors import InputError

if TYPE_CHECKING:
    from cuelab.sim.runner.gateway import Gateway

_EXAMPLE_URL = "https://tools.example.org/mcp"
_LOOPBACK = ("127.0.0.1", "localhost")


def check_delegation(cell: Cell) -> None:
    model, name = cell.config.model, cell.setup.job.choices.get("model")
    if cell.hosted and not cell.model.hosts_tools:
        raise InputError(f"model.loop: {name} cannot run the tool loop itself. Anthropic and OpenAI can.")
    if cell.hosted and model.tool_format != "native":
        raise InputError("model.loop: a provider runs only native tool calls, not model.tool_format=text.")
    if not cell.batched:
        return
    if cell.model.batches() is None:
        raise InputError(f"model.batch: {name} has no batch API. Anthropic and OpenAI have.")
    if cell.outfit.offer.tools and not cell.hosted:
        raise InputError(
            "model.batch: in our own tool loop each turn would wait up to a day. Add model.loop=provider."
        )
    if cell.budget.seconds is not None:
        raise InputError(
            "model.batch: a batch does not say how long a request ran, which budget.seconds needs."
        )
    if cell.toolset.state == "lost":
        raise InputError(
            "model.batch: this toolset has a server for each episode that cannot be rebuilt, so all of them "
            "would have to stay up until the batch ends."
        )


def check_address(cell: Cell) -> None:
    if not cell.hosted:
        return
    if not (url := cell.config.public_url):
        raise InputError(
            "public_url: model.loop=provider needs the HTTPS address of a tunnel to "
            f"127.0.0.1:{cell.config.listen_port} (listen_port)."
        )
    parts = recordable_url("public_url", url, _EXAMPLE_URL)
    if parts.scheme != "https" and parts.hostname not in _LOOPBACK:
        raise InputError(f"public_url: must be an address such as {_EXAMPLE_URL}.")


def gateway_for(
    cells: Sequence[Cell], notify: Callable[[str], None]
) -> AbstractAsyncContextManager["Gateway | None"]:
    if not (hosted := [cell for cell in cells if cell.hosted]):
        return nullcontext()
    from cuelab.sim.runner.gateway import serving

    for key in ("public_url", "listen_port"):
        if len({getattr(cell.config, key) for cell in hosted}) > 1:
            raise InputError(f"{key}: one server serves all of a study's arms, so give one value.")
    if any(cell.config.max_cost_usd is not None for cell in hosted):
        notify("The provider runs the loop, so max_cost_usd is held on estimates and can be passed.")
    if any(cell.batched for cell in hosted):
        notify("Keep this run and the tunnel up: the provider calls the tools while it works on a batch.")
    return serving(str(hosted[0].config.public_url), hosted[0].config.listen_port)


def awaiting_episodes(db: Database, study: str) -> set[str]:
    """Those that an earlier run left with a request in a batch."""
    query = f"""SELECT id FROM episode e WHERE study = ? AND status = 'running'
        AND EXISTS (SELECT 1 FROM call WHERE episode = e.id AND take = e.take AND {AWAITED})"""
    return {row[0] for row in db.execute(query, study)}
