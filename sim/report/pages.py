"""Renders the templates of the report and the viewer. Whatever users and models wrote stays text."""

from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from cuelab.sim.analysis.metrics import FAULT_PREFIXES
from cuelab.sim.analysis.sentences import counted
from cuelab.sim.report import facts, findings, metrics
from cuelab.sim.report.terminal import plain


def render(template: str, /, **values: Any) -> bytes:
    # JSON that a model wrote can hold half of a surrogate pair, which UTF-8 cannot.
    return _environment().get_template(template).render(values).encode(errors="backslashreplace")


def excerpt(text: str, length: int) -> str:
    line = " ".join(text[: 4 * length].split())
    return line if len(line) <= length else f"{line[: length - 1]}…"


def _shown(value: Any) -> Any:
    if value is None:
        return metrics.MISSING
    return (
        plain(value.replace("\r\n", "\n"))
        if isinstance(value, str) and not isinstance(value, Markup)
        else value
    )


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader("cuelab.sim.report"), PackageLoader("cuelab.sim.view")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )
    functions: list[Any] = [
        *(metrics.figure, metrics.change, metrics.interval, metrics.ratio, metrics.p_value),
        *(findings.factors_of, facts.dollars, counted, excerpt, zip),
    ]
    environment.globals.update(
        {function.__name__: function for function in functions},
        meanings=metrics.MEANINGS,
        fault_prefixes=FAULT_PREFIXES,
    )
    environment.tests["found"] = findings.is_found
    return environment
