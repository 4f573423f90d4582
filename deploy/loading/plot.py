"""Draws the steps' throughput and latency."""

import argparse
import itertools
import textwrap

from matplotlib.figure import Figure

from .steps import Step


def label_of(step: Step) -> str:
    lines = [f"{step.rate:,.10g}/s on"] if step.rate else []
    lines.append(f"{step.connections:,} connection{'s' * (step.connections > 1)}")
    if errors := sum(step.errors.values()):
        lines.append(f"{errors:,} error{'s' * (errors > 1)}")
    if step.load_is_bottleneck:
        lines.append("(limited by load.py)")
    return "\n".join(lines)


def workload_of(options: argparse.Namespace) -> str:
    names = "route", "format", "dtype", "shape"
    kinds = {name: ", ".join(map(str, dict.fromkeys(getattr(options, name)))) for name in names}
    kinds |= {name: getattr(options, name) for name in ("offset", "limit", "engine")}
    parts = [f"{name} {value}" for name, value in kinds.items() if value]
    return "; ".join([*parts, *["shared memory"] * options.shared, f"{options.seconds:g} s a step"])


def plot(steps: list[Step], options: argparse.Namespace) -> Figure:
    """By rising load, as a curve of latency against throughput doubles back once saturated."""
    steps = sorted(steps, key=lambda step: (step.connections, step.rate or 0))
    figure = Figure((max(8, 1 + 1.3 * len(steps)), 6), layout="constrained")
    upper, lower = figure.subplots(2, sharex=True)
    # Each count of connections has its own line through the rates.
    sweeps = itertools.groupby(enumerate(steps), lambda at: at[1].rate and at[1].connections)
    for _, sweep in sweeps:
        places, members = zip(*sweep, strict=True)
        for axes, name, color, lift, values in (
            (upper, "answered", "C2", 7, [step.requests_per_second for step in members]),
            (lower, "p99", "C1", 7, [step.p99_ms for step in members]),
            (lower, "p50", "C0", -14, [step.p50_ms for step in members]),
        ):
            axes.plot(places, values, "o-", color=color, label=None if places[0] else name)
            for point in zip(places, values, strict=True):
                text = f"{point[1]:,.0f}" if point[1] >= 100 else f"{point[1]:.3g}"
                axes.annotate(text, point, (0, lift), textcoords="offset points", ha="center")

    figure.suptitle(f"Throughput and latency of {options.url}", weight="bold", parse_math=False)
    upper.set_title(textwrap.fill(workload_of(options), 100), fontsize=9)
    most = max(step.requests_per_second for step in steps)
    upper.set(ylabel="requests answered a second", ylim=(0, 1.2 * most))
    lower.set(ylabel="latency (ms)", yscale="log", ymargin=0.2, xlim=(-0.5, len(steps) - 0.5))
    lower.set_xticks(range(len(steps)), [label_of(step) for step in steps], fontsize=9)
    lower.legend()
    return figure
