"""Plots what a caller gains on tables. tables.py draws its own results with this.

Run by itself, it redraws docs/speed.svg from the tables of docs/performance.md.
"""

import re
import textwrap
from functools import partial
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"
ENGINES = {"vulkan": ("with the GPU", "#0b62a4"), "cpu": ("with no GPU", "#f0a030")}
PEERS = ["DuckDB", "Polars"]
COLUMNS = {"Vulkan": "vulkan", "CPU engine": "cpu", **{peer: peer for peer in PEERS}}
KINDS = {"pandas": "#613583", "pyarrow": "#26a269", "Polars": "#0b62a4"}
LOSS, QUIET = "#c01c28", "#555555"


def short(number):
    return f"{number:,.0f}" if number >= 9.95 else f"{number:#.2g}"


def draw_panel(axes, title, cases, hardware):
    """`cases` gives each one's Mrows/s, by engine and by peer."""
    speeds = list(cases.values())
    engines, peers = ([name for name in names if name in speeds[0]] for names in (ENGINES, PEERS))
    rivals = [max(peers, key=each.get) for each in speeds]
    width = 0.84 / len(engines)
    for number, engine in enumerate(engines):
        ratios = [each[engine] / each[rival] for each, rival in zip(speeds, rivals, strict=True)]
        places = [place + (number + 0.5) * width - 0.42 for place in range(len(cases))]
        label, color = ENGINES[engine]
        heights = [ratio - 1 for ratio in ratios]
        bars = axes.bar(places, heights, width, bottom=1, color=color, label=label)
        texts = axes.bar_label(bars, [short(ratio) for ratio in ratios], padding=2, fontsize=9)
        for text, ratio in zip(texts, ratios, strict=True):
            text.set_color(LOSS if ratio < 1 else "black")

    axes.axhline(1, color="black", linewidth=0.8)
    axes.use_sticky_edges = False
    axes.set(yscale="log", ymargin=0.13, xlim=(-0.55, len(cases) - 0.45))
    axes.set_ylabel("times as fast (log)")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.tick_params(which="both", bottom=False)
    axes.tick_params(which="minor", labelleft=False)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    names = [textwrap.fill(name, 11, break_long_words=False) for name in cases]
    axes.set_xticks(range(len(cases)), names, fontsize=8)
    under = axes.secondary_xaxis(0)
    under.spines["bottom"].set_visible(False)
    under.tick_params(length=0, pad=50, labelcolor=QUIET, labelsize=7.5)
    bases = [f"{by}\n{short(each[by])} Mrows/s" for each, by in zip(speeds, rivals, strict=True)]
    under.set_xticks(range(len(cases)), bases)

    against = f"the faster of {' and '.join(peers)}" if peers[1:] else peers[0]
    axes.set_title(f"{title}, against {against}", loc="left", weight="bold", fontsize=12, pad=22)
    note = f"{hardware}. Below 1 is a loss. The peer's speed is under each case."
    axes.annotate(note, (0, 1), (0, 7), "axes fraction", "offset points", size=9, color=QUIET)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderaxespad=0)


def draw_sizes(axes, title, sizes, hardware):
    """`sizes` gives each count's milliseconds, by the kind of frame and by peer."""
    for kind, color in KINDS.items():
        ratios = {
            rows: min(each[peer] for peer in PEERS) / each[f"from {kind}"]
            for rows, each in sizes.items()
            if f"from {kind}" in each
        }
        axes.plot(list(ratios), list(ratios.values()), "o-", color=color, label=f"from {kind}")
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", yscale="log", ylim=(0.05, 12), xlabel="rows")
    axes.set_ylabel("times as fast (log)")
    ticks = [0.1, 0.2, 0.5, 1, 2, 5, 10]
    axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    names = [f"{rows // 10**6} million" if rows >= 10**6 else f"{rows:,}" for rows in sizes]
    axes.set_xticks(list(sizes), names, fontsize=8)
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title(title, loc="left", weight="bold", fontsize=12, pad=22)
    note = f"{hardware}, against the faster peer."
    axes.annotate(note, (0, 1), (0, 7), "axes fraction", "offset points", size=9, color=QUIET)
    axes.legend(loc="lower right", frameon=False)


def draw_rows(rows, path):
    """Each row is a list of functions that draw on some axes."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    # Its own white ground keeps it legible on a dark page.
    figure = Figure((10, 3.5 * len(rows)), layout="constrained", facecolor="white")
    figure.get_layout_engine().set(h_pad=0.1)
    for part, row in zip(figure.subfigures(len(rows), squeeze=False).flat, rows, strict=True):
        for axes, draw_on in zip(part.subplots(1, len(row), squeeze=False).flat, row, strict=True):
            draw_on(axes)
    # The same figures then give the same bytes.
    with rc_context({"svg.hashsalt": "argsortd"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def draw(panels, hardware, path):
    """`panels` gives each title's cases."""
    panel = partial(draw_panel, hardware=hardware)
    draw_rows([[partial(panel, title=title, cases=each)] for title, each in panels.items()], path)


def find(pattern, text):
    if not (found := re.search(pattern, text, re.DOTALL)):
        raise SystemExit(f"docs/performance.md has nothing that matches {pattern}")
    return found


def recorded(page, name):
    """The figures of a section's first table, by row and by column."""
    section = find(rf"\n## {name}\n(.*?)\n\n(\|.*?)\n\n", page)
    heading, _, *lines = (
        [re.sub(r"[`*]", "", cell).strip() for cell in line.strip("|").split("|")]
        for line in section[2].splitlines()
    )
    return {
        label: {
            column: float(cell.replace(",", ""))
            for column, cell in zip(heading[1:], cells, strict=True)
            if cell
        }
        for label, *cells in lines
    }


def hardware_of(page, name):
    cores, gpu = find(rf"(\d+ \w+ cores).*?\n## {name}\n.*?on\san\s(H\d+)", page).groups()
    return f"NVIDIA {gpu} and {cores}"


def panel_of(page, name, title, rate=float):
    """`rate` turns the section's figures into Mrows/s."""
    cases = {
        label: {key: rate(each[column]) for column, key in COLUMNS.items()}
        for label, each in recorded(page, name).items()
    }
    return partial(draw_panel, title=title, cases=cases, hardware=hardware_of(page, name))


def sizes_of(page, name, title):
    sizes = {int(rows.replace(",", "")): each for rows, each in recorded(page, name).items()}
    return partial(draw_sizes, title=title, sizes=sizes, hardware=hardware_of(page, "Warm calls"))


def main():
    page = (DOCS / "performance.md").read_text()
    frames = "Sorted frames of 10 million rows, in process"
    rows = [
        [
            sizes_of(page, "Warm calls", "Frames sorted by id, warm"),
            sizes_of(page, "First calls", "A script's first call, with our import"),
        ],
        [panel_of(page, "Frames", frames, lambda ms: 1e4 / ms)],
        [panel_of(page, "Tables", "Argsort of 10 million rows, through the daemon")],
    ]
    draw_rows(rows, DOCS / "speed.svg")
    print(f"Wrote {DOCS / 'speed.svg'}")


if __name__ == "__main__":
    main()
