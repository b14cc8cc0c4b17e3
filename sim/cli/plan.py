"""The command that looks ahead."""

from typing import Annotated

from typer import Option

from cuelab.sim.cli.options import AsJson, ConfigDir, Multirun, Overrides, print_json


def plan(
    overrides: Overrides = None,
    multirun: Multirun = False,
    config_dir: ConfigDir = None,
    pilot: Annotated[
        str | None, Option(metavar="STUDY", help="Work out the tasks and repeats needed from this study.")
    ] = None,
    factor: Annotated[str | None, Option(metavar="NAME", help="With --pilot: what is compared.")] = None,
    metric: Annotated[str | None, Option(metavar="NAME", help="With --pilot: what is measured.")] = None,
    effect: Annotated[
        float | None,
        Option(metavar="X", help="The difference to detect. For tokens, cost and latency, a ratio."),
    ] = None,
    power: Annotated[
        float | None, Option(metavar="P", help="The chance to detect it. By default 0.8.")
    ] = None,
    recorded: Annotated[
        str | None, Option(metavar="STUDY", help="Price this study uncached, cached, hosted and batched.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Estimate a run's episodes and cost, before anything is paid."""
    from cuelab.sim.planning.plan import PilotFlags, make_plan, plan_json, print_plan

    asked = PilotFlags(pilot, factor, metric, effect, power)
    made = make_plan(overrides or [], multirun, config_dir, asked, recorded)
    if as_json:
        print_json(plan_json(made))
    else:
        print_plan(made)
