"""Draws docs/blocks.svg: the row groups of one table, after a plain sort and after clustering."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import argsortd
from support.daemon import ROOT

GROUPS, ROWS, SIDE, WANTED = 36, 1000, 240, 0.42


def panel(path, left, title):
    footer, boxes, count = pq.read_metadata(path), [], 0
    for group in map(footer.row_group, range(GROUPS)):
        x, y = (group.column(each).statistics for each in range(2))
        count += (is_read := y.min <= WANTED <= y.max)
        boxes.append(
            f'<rect x="{x.min * SIDE:.1f}" y="{y.min * SIDE:.1f}" '
            f'width="{(x.max - x.min) * SIDE:.1f}" height="{(y.max - y.min) * SIDE:.1f}" '
            f'fill="{"#f4a259" if is_read else "#dde5ed"}"/>'
        )
    return f"""<g transform="translate({left} 30)" text-anchor="middle">
<text x="{SIDE / 2}" y="-10">{title}: reads {count} of {GROUPS}</text>
<g stroke="#456">{"".join(boxes)}</g>
<path d="M0 {WANTED * SIDE}h{SIDE}" stroke="#a11" stroke-width="2"/>
<text x="{SIDE / 2}" y="{SIDE + 18}">time</text><text x="-14" y="{SIDE / 2}">id</text>
</g>"""


def main():
    rng, panels = np.random.default_rng(0), []
    table = pa.table({name: rng.random(GROUPS * ROWS) for name in ("time", "id")})
    with tempfile.TemporaryDirectory() as folder:
        for number, title in enumerate(["sorted", "clustered"]):
            options = {"rows_per_group": ROWS, "cluster": bool(number)}
            argsortd.sort_files(table, path := Path(folder, "t.parquet"), ["time", "id"], **options)
            panels.append(panel(path, 35 + number * (SIDE + 50), title))
    (ROOT / "docs/blocks.svg").write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{2 * SIDE + 100}" height="{SIDE + 60}" '
        'font-family="sans-serif" font-size="14">\n'
        f'<rect width="100%" height="100%" fill="white"/>\n{chr(10).join(panels)}\n</svg>\n'
    )


if __name__ == "__main__":
    main()
