"""AsyncClient, and the ranking service that shows it."""

import asyncio
import runpy
import threading
import time

import httpx
import numpy as np
import pandas as pd
import pytest

import argsortd
from support.daemon import ROOT, Daemon, reserved_port, wait_until
from support.faults import Faults
from support.standin import relay, standin


def calls_of(client):
    return {name for name in dir(client) if callable(getattr(client, name)) and name[0] != "_"}


def test_every_call_gives_what_the_blocking_one_does(cpu):
    keys = [7, 4, 7, 1]
    arguments = {name: [keys] for name in ("argsort", "sort", "rank", "unique")} | {
        "topk": [keys, 2],
        "quantile": [keys, 0.5],
        "take": [keys, [3, 0]],
        "searchsorted": [keys, [4, 9]],
        "asof": [pd.DataFrame({"k": [5]}), pd.DataFrame({"k": keys}), "k"],
        "info": [],
        "empty": [(0, 3)],
        "sort_partition": [pd.DataFrame({"k": keys}), "k"],
    }
    blocking, awaited = argsortd.Client(cpu.url), argsortd.AsyncClient(cpu.url)
    assert calls_of(blocking) == calls_of(awaited) == set(arguments)
    for name, given in arguments.items():
        result = asyncio.run(getattr(awaited, name)(*given))
        assert repr(result) == repr(getattr(blocking, name)(*given))
    with pytest.raises(argsortd.RequestError, match="order"):
        asyncio.run(awaited.sort(keys, order="up"))


def test_calls_wait_together_and_the_loop_goes_on(cpu):
    together = threading.Barrier(21, timeout=30)

    def answer(request):
        together.wait()
        return relay(cpu, request)

    async def main(client):
        calls = asyncio.gather(*(client.sort([each, 0]) for each in range(1, 21)))
        while together.n_waiting < 20:
            assert not calls.done()
            await asyncio.sleep(0.01)
        together.wait()
        return await calls

    with standin(answer) as url:
        assert asyncio.run(main(argsortd.AsyncClient(url))) == [[0, n] for n in range(1, 21)]


async def cancel_once(call, condition):
    task = asyncio.ensure_future(call)
    await asyncio.to_thread(wait_until, condition)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


@pytest.mark.parametrize("share", [True, False])
def test_cancelling_stops_the_job(tmp_path, share):
    keys = np.random.default_rng(0).integers(0, 99, 2**22, np.int32).reshape(-1, 64)
    faults = Faults(tmp_path, "no-import")
    with faults.daemon("--engine", "vulkan") as daemon:
        client = argsortd.AsyncClient(daemon.url, share=share, connections=1)
        faults.set("slow")
        asyncio.run(
            cancel_once(client.argsort(keys), lambda: daemon.metric("vulkan_batches_total"))
        )
        wait_until(lambda: daemon.metric("requests_total", status=499))
        faults.clear("slow")
        assert daemon.metric("jobs_total") == 0
        assert asyncio.run(client.sort([2, 1])) == [1, 2]


def test_cancelling_stops_the_retries():
    tries = []

    def busy(request):
        tries.append(request)
        return 503, b"", {"Retry-After": 1}

    with standin(busy) as url:
        asyncio.run(cancel_once(argsortd.AsyncClient(url).sort([2, 1]), lambda: tries))
        time.sleep(2.5)
    assert len(tries) == 1


def test_the_ranking_example(monkeypatch):
    example = runpy.run_path(ROOT / "docs/examples/ranking.py")
    users = [[1, 0, 0, 0], [0, 0, -2, 0]]
    scores = np.float32(users) @ example["ITEMS"]

    async def ask(**query):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(example["app"])) as service:
            return await service.post("http://localhost/rank", json=query)

    with Daemon("--engine", "cpu") as daemon:
        monkeypatch.setenv("ARGSORTD_URL", daemon.url)
        assert asyncio.run(ask(users=users, k=3)).json() == {
            "items": np.argsort(-scores, kind="stable")[:, :3].tolist(),
            "scores": (-np.sort(-scores))[:, :3].tolist(),
        }
    monkeypatch.setenv("ARGSORTD_URL", f"http://127.0.0.1:{reserved_port()}")
    assert asyncio.run(ask(users=users)).status_code == 503
