#!/usr/bin/env python3
"""Loads an argsortd deployment, checks every reply against numpy, and reports what it sustained.

Each step runs for --seconds, at one level of --connections or at one --rate. With several formats,
dtypes or shapes, requests are drawn from all their combinations. Progress goes to standard error.
Needs Linux and numpy; --plot also needs matplotlib, and the arrow format pyarrow. Exits 1 on a
wrong answer, and 2 if a step got no answer.
"""

import argparse
import itertools
import json
import math
import os
import re
import sys
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from loading.jobs import CONTENT_TYPES, DTYPES, ROUTES, make_jobs, parse_shape
from loading.links import SharedLink
from loading.progress import Progress
from loading.steps import Step, run_step

PLAIN = {"route": ["argsort"], "format": ["raw"], "dtype": ["float32"], "shape": ["1024"]}
MIXED = {
    "route": ROUTES,
    "format": ["raw", "npy", "json"],
    "dtype": ["int16", "int64", "float32", "float64"],
    "shape": ["16", "1000", "1000", "64x256", "50x~300", "100000"],
}


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a number above zero")
    return float(text)


def count_of(text: str) -> int:
    positive(text)
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--url", default="http://127.0.0.1:8080", help="or https://..., or unix:PATH")
    add("--token-file", type=Path, help="holds the bearer token; of several, the first is used")
    add("--cafile", help="the certificate authority to trust")
    add("--connections", nargs="+", type=count_of, help="default: 1 4 16 64; with --rate, 64")
    add("--rate", nargs="+", type=positive, help="requests/s; latency counts from each one's time")
    add("--seconds", type=positive, default=5, help="of each step (default: 5)")
    add("--timeout", type=positive, default=30, help="of one request (default: 30)")
    add("--processes", type=count_of, default=max(1, (os.cpu_count() or 2) // 2))
    add("--format", nargs="+", choices=CONTENT_TYPES, help="default: raw")
    add("--dtype", nargs="+", choices=DTYPES, metavar="DTYPE", help="default: float32")
    add("--shape", nargs="+", type=parse_shape, help="1024 (default), 64x1024, or ragged 64x~1024")
    add(
        "--mixed",
        action="store_true",
        help="default to many routes, formats, dtypes and shapes at once",
    )
    add("--shared", action="store_true", help="keep bodies and replies in shared memory")
    add("--route", nargs="+", choices=ROUTES)
    add("--offset", type=int)
    add("--limit", type=count_of, help="results to keep of each row")
    add("--engine", choices=["auto", "vulkan", "cpu"])
    add("--json", type=Path, help="write the results here")
    add("--plot", type=Path, help="draw each step's throughput and latency here")
    options = parser.parse_args()

    if not re.match("https?://|unix:", options.url):
        options.url = f"http://{options.url}"
    if options.token_file and not os.access(options.token_file, os.R_OK):
        parser.error(f"cannot read {options.token_file}")
    usual = MIXED if options.mixed else PLAIN
    options.route = options.route or usual["route"]
    options.format = options.format or usual["format"]
    options.dtype = options.dtype or usual["dtype"]
    options.shape = options.shape or [parse_shape(text) for text in usual["shape"]]
    options.connections = options.connections or ([64] if options.rate else [1, 4, 16, 64])
    return options


def main() -> int:
    options = parse_options()
    jobs, steps = make_jobs(options), []
    if options.shared:
        try:
            with closing(SharedLink(options, jobs)) as link:
                link.prepare()
        except OSError as error:
            print(f"load.py: --shared: {error}", file=sys.stderr)
            return 2
    print(Step.HEADING, flush=True)
    loads = list(itertools.product(options.connections, options.rate or [None]))
    for number, (connections, rate) in enumerate(loads, 1):
        name = f"step {number} of {len(loads)}"
        with closing(Progress(sys.stderr, name, options.seconds)) as progress:
            steps.append(run_step(options, jobs, connections, rate, progress))
        print(steps[-1].line(), flush=True)
        if not steps[-1].requests_per_second:
            break
    if options.json:
        options.json.write_text(json.dumps({"steps": [asdict(step) for step in steps]}, indent=1))
    if any("WRONG ANSWER" in step.errors for step in steps):
        return 1
    if not steps[-1].requests_per_second:
        return 2
    if options.plot:
        from loading.plot import plot

        plot(steps, options).savefig(options.plot)
    return 0


if __name__ == "__main__":
    sys.exit(main())
