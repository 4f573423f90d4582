"""Checks the metrics with promtool, and the routes against /openapi.json with Schemathesis."""

import subprocess
import sys
import tempfile
from pathlib import Path

from verdict import conclude

from support.daemon import Daemon

# A schema cannot say that `by` must name a column or that keys must fit `dtype`, so a request that
# it allows may rightly be refused.
SCHEMATHESIS = "run --checks all --exclude-checks positive_data_acceptance --seed 1 -n 200"

with (
    Daemon("--engine", "vulkan", "--log-level", "warn") as daemon,
    tempfile.TemporaryDirectory() as folder,
):
    program = Path(sys.executable).with_name("schemathesis")
    routes = subprocess.run(
        [program, *SCHEMATHESIS.split(), f"{daemon.url}/openapi.json"], cwd=folder
    )
    metrics = subprocess.run(
        ["promtool", "check", "metrics"], input=daemon.call("GET", "/metrics").body
    )
conclude({"Schemathesis": routes.returncode == 0, "promtool": metrics.returncode == 0})
