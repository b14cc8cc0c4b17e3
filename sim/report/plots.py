"""Charts with two axes: one metric against another, and a metric along a numeric factor."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from cuelab.sim.analysis import Results, curves, numeric_factors
from cuelab.sim.analysis.design import Design
from cuelab.sim.report.metrics import Metrics, figure
from cuelab.sim.report.scale import Scale, linear, logarithmic, of_metric, tick
from cuelab.sim.report.strips import ArmName

COLOURS = 6
_SIZE = (300, 280)
"""The smallest size, in pixels, at which a plot is shown. Labels that fit there fit everywhere."""


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    low: float | None
    high: float | None
    title: str
    series: int = 0
    label: str = ""
    offset: tuple[int, int] = (0, 0)
    """Where the label stands, in pixels from the dot."""


@dataclass(frozen=True)
class Plot:
    x_name: str
    y_name: str
    x: Scale
    y: Scale
    dots: list[Dot]
    legend: list[str]
    lines: list[tuple[Dot, Dot]] = field(default_factory=list)
    front: list[Dot] = field(default_factory=list)
    """The dots that no other beats on both axes, from left to right."""


def scatter(
    dots: Mapping[str, Dot],
    names: Mapping[str, ArmName],
    x_name: str,
    y_name: str,
    x: Scale,
    y: Scale,
    front: bool,
) -> Plot:
    """One dot for each arm, numbered, and coloured by the factor that best tells the dots apart."""
    factor, levels = _colouring(dots, names, x, y)
    placed = [
        replace(
            dot, label=str(names[arm].number), series=levels.index(names[arm].levels[factor]) if factor else 0
        )
        for arm, dot in dots.items()
    ]
    legend = [f"{factor}={level}" if level else f"no {factor}" for level in levels] if factor else []
    return Plot(x_name, y_name, x, y, _labelled(placed, x, y), legend, front=pareto(placed) if front else [])


def pareto(dots: Sequence[Dot]) -> list[Dot]:
    front: list[Dot] = []
    for dot in sorted(dots, key=lambda dot: (dot.x, -dot.y)):
        if not front or dot.y > front[-1].y:
            front.append(dot)
    return front


def curve_plots(results: Results, metrics: Metrics) -> dict[str, list[Plot]]:
    """For each numeric factor, quality and tokens along it, with a line for each level of another factor."""
    design = Design(results.levels)
    wanted = [*metrics.outcomes[:1], *(name for name in metrics.usage if name == "tokens")]
    plots = {}
    for factor in numeric_factors(results):
        # A factor that some arms lack would drop those arms from every line.
        rows = [row for row in design.rows if factor in row]
        splits = [f for f in design.factors if f != factor and all(f in row for row in rows)]
        splits = [f for f in splits if 1 < len({row[f] for row in rows}) <= COLOURS]
        by = min(splits, key=lambda name: name != "toolset", default=None)
        if found := [plot for metric in wanted if (plot := _curve_plot(results, factor, metric, by))]:
            plots[factor] = found
    return plots


def _curve_plot(results: Results, factor: str, metric: str, by: str | None) -> Plot | None:
    found = curves(results, factor, metric, by=by)
    if not found:
        return None
    series = [
        [
            Dot(p.x, p.mean, p.ci_low, p.ci_high, f"{factor}={p.level}: {figure(p.mean, metric, c.share)}", n)
            for p in c.points
            if p.mean is not None
        ]
        for n, c in enumerate(found)
    ]
    dots = [dot for line in series for dot in line]
    y = of_metric([v for d in dots for v in (d.y, d.high)], metric, found[0].share, allow_log=True)
    legend = [f"{by}={curve.group}" for curve in found] if by else []
    lines = [pair for line in series for pair in pairwise(line)]
    return Plot(factor, metric, _level_scale(sorted({dot.x for dot in dots})), y, dots, legend, lines)


def _level_scale(levels: Sequence[float]) -> Scale:
    """Logarithmic if that spreads the levels more evenly. The ticks are the levels, if they have room."""
    options = [linear(levels, tick)]
    if len(levels) > 2 and levels[0] > 0 and levels[-1] >= 8 * levels[0]:
        options.append(logarithmic(levels, tick))

    def crowding(scale: Scale) -> float:
        return min((scale.at(b) - scale.at(a) for a, b in pairwise(levels)), default=100)

    scale = max(options, key=crowding)
    return replace(scale, ticks=tuple((x, tick(x)) for x in levels)) if crowding(scale) > 12 else scale


def _colouring(
    dots: Mapping[str, Dot], names: Mapping[str, ArmName], x: Scale, y: Scale
) -> tuple[str, list[str | None]]:
    def scattered(factor: str) -> float:
        groups: dict[str | None, list[complex]] = {}
        for arm, dot in dots.items():
            groups.setdefault(names[arm].levels.get(factor), []).append(complex(x.at(dot.x), y.at(dot.y)))
        return sum(abs(point - sum(group) / len(group)) ** 2 for group in groups.values() for point in group)

    factors = {
        f: list(dict.fromkeys(names[arm].levels[f] for arm in dots)) for f in names[next(iter(dots))].levels
    }
    usable = [factor for factor, levels in factors.items() if factor and 1 < len(levels) <= COLOURS]
    factor = min(usable, key=scattered, default="")
    return factor, factors[factor] if factor else []


def _labelled(dots: Sequence[Dot], x: Scale, y: Scale) -> list[Dot]:
    """Puts each label in the nearest place that is clear of the dots and of the labels before it."""
    width, height = _SIZE
    points = [complex(x.at(dot.x) * width / 100, (100 - y.at(dot.y)) * height / 100) for dot in dots]
    turns = [complex(math.cos(a), -math.sin(a)) for a in (n * math.pi / 4 for n in (0, 4, 1, 3, 7, 5, 2, 6))]
    offsets = [radius * turn for radius in (13, 24, 36, 48) for turn in turns]
    taken, placed = list(points), []
    for dot, point in zip(dots, points, strict=True):
        inside = [o for o in offsets if (point + o).real > 6 and (point + o).imag < height - 4] or offsets
        offset = max(inside, key=lambda o: min(12.5, *(abs(point + o - other) for other in taken)))
        taken.append(point + offset)
        placed.append(replace(dot, offset=(round(offset.real), round(offset.imag))))
    return placed
