"""Three daemons behind HAProxy, under load and reloads, while one is drained and one killed."""

import os
import subprocess
import tempfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
from soak import TOKEN, Rotation, authorized
from verdict import conclude

import argsortd
from support.daemon import ROOT, Daemon, reserved_port, wait_until


def keep_sorting(client, stop, seed):
    rng, outcomes = np.random.default_rng(seed), Counter()
    keys = rng.random([100, 20000, 10**6][seed % 3], np.float32)
    right = np.argsort(keys, kind="stable")
    while not stop.is_set():
        try:
            outcomes["right" if np.array_equal(client.argsort(keys), right) else "WRONG"] += 1
        except argsortd.Error as error:
            outcomes[str(error)] += 1
    return outcomes


def await_jobs(daemons, count=1000):
    for daemon in daemons:
        enough = daemon.metric("jobs_total") + count
        wait_until(lambda daemon=daemon, enough=enough: daemon.metric("jobs_total") >= enough)


def main():
    address, stop = f"127.0.0.1:{reserved_port()}", threading.Event()
    with ExitStack() as stack:
        rotation = Rotation(stack.enter_context(tempfile.TemporaryDirectory()))

        def start():
            return authorized(Daemon("--token-file", rotation.file))

        drained, survivor = stack.enter_context(start()), stack.enter_context(start())
        killed = start()
        stack.callback(killed.process.kill)
        servers = {"FIRST": drained, "SECOND": survivor, "THIRD": killed}
        env = {name: f"127.0.0.1:{daemon.port}" for name, daemon in servers.items()}
        command = ["haproxy", "-q", "-f", ROOT / "deploy/haproxy.cfg"]
        proxy = stack.enter_context(
            subprocess.Popen(command, env={**os.environ, **env, "BALANCER": address})
        )
        stack.callback(proxy.terminate)
        rotating = stack.enter_context(ExitStack())
        rotating.enter_context(rotation.running(*servers.values()))
        threads = stack.enter_context(ThreadPoolExecutor(12))
        stack.callback(stop.set)
        futures = [
            threads.submit(keep_sorting, argsortd.Client(address, token=TOKEN), stop, seed)
            for seed in range(12)
        ]

        await_jobs(servers.values())
        drained.process.terminate()
        await_jobs([survivor, killed])
        killed.process.kill()
        await_jobs([survivor], 3000)
        rotating.close()
        reloads = rotation.claims(survivor)
    outcomes = sum((future.result() for future in futures), Counter())
    conclude({f"no job was lost: {dict(outcomes)}": set(outcomes) == {"right"}, **reloads})


if __name__ == "__main__":
    main()
