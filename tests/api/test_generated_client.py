"""A client that openapi-python-client makes from /openapi.json."""

import importlib
import os
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.client


def test_a_generated_client_imports_and_calls_every_route(cpu, tmp_path, monkeypatch):
    tools = Path(sys.executable).parent
    command = [tools / "openapi-python-client", "generate", "--meta", "none"]
    command += ["--url", f"{cpu.url}/openapi.json", "--output-path", tmp_path / "generated"]
    subprocess.run(command, check=True, env={"PATH": f"{tools}:{os.environ['PATH']}"})
    monkeypatch.syspath_prepend(tmp_path)
    generated = importlib.import_module("generated")
    for module in pkgutil.walk_packages(generated.__path__, "generated."):
        importlib.import_module(module.name)
    routes, models = generated.api.default, generated.models

    with generated.Client(cpu.url) as client:

        def call(route, job, **options):
            body = models.Job.from_dict(job)
            return route.sync(client=client, body=body, **options).to_dict()

        assert call(routes.argsort, {"keys": [3, 1, 2]}, limit=2) == {"indices": [1, 2]}
        assert call(routes.sort, {"keys": [["b", "a"], []]}) == {"keys": [["a", "b"], []]}
        table = {"columns": {"k": [1, 2], "v": ["x", None]}, "by": "k", "order": "desc"}
        assert call(routes.sort, table) == {"columns": {"k": [2, 1], "v": [None, "x"]}}
        assert call(routes.rank, {"records": [{"k": 5}, {"k": 4}]}, by=["k"]) == {"ranks": [1, 0]}
        assert call(routes.unique, {"keys": [7, 4, 7]}) == {"indices": [1, 0], "counts": [1, 2]}
        assert call(routes.quantile, {"keys": [1, 2]}, q=[0.5]) == {"quantiles": [1.5]}
        matches = call(routes.search, {"keys": [2, 3, 1], "find": "backward"}, among=1)
        assert matches == {"indices": [0, None]}
        assert call(routes.sort, {"keys": [1, "a"]})["status"] == 400
        assert routes.info.sync(client=client).engine == "cpu"
        assert routes.ready.sync(client=client) == "ok\n"
