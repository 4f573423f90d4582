"""Offers a daemon with --memory 512M ten times the jobs that it can do."""

import argparse
import json
import multiprocessing
import os
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from verdict import conclude

from support.daemon import Daemon, read_reply

FORK = multiprocessing.get_context("fork")
MIB = 2**20
BUDGET, OVERHEAD = 512 * MIB, 384 * MIB
KEYS = np.random.default_rng(0).random(4 * MIB, np.float32)
RIGHT = np.argsort(KEYS, kind="stable").astype("<u4").tobytes()


def send(daemon):
    """As curl does, it sends the body only when the daemon asks for it."""
    try:
        with daemon.begin(KEYS.nbytes, "dtype=float32", "Expect: 100-continue\r\n") as link:
            if link.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 100":
                link.sendall(KEYS)
            reply = read_reply(link)
    except OSError as error:
        return repr(error)
    return "WRONG" if reply.status == 200 and reply.body != RIGHT else reply.status


def peak_rate(daemon, clients, seconds):
    def send_in_turn(_):
        return Counter(
            send(daemon) for _ in iter(lambda: time.monotonic() < start + seconds, False)
        )

    start = time.monotonic()
    with ThreadPoolExecutor(clients) as threads:
        outcomes = sum(threads.map(send_in_turn, range(clients)), Counter())
    return outcomes[200] / (time.monotonic() - start)


def offer_share(daemon, rate, seconds, results):
    """What could not be sent in time is dropped, and so counts against the load offered."""
    start, futures, threads = time.monotonic(), [], ThreadPoolExecutor(64)
    for number in range(int(rate * seconds)):
        time.sleep(max(0, start + number / rate - time.monotonic()))
        futures.append(threads.submit(send, daemon))
    threads.shutdown(cancel_futures=True)
    results.put(Counter(future.result() for future in futures if not future.cancelled()))


def offer(daemon, rate, seconds):
    """From several processes, as one cannot overload a GPU node."""
    start, results, count = time.monotonic(), FORK.Queue(), max(1, os.cpu_count() // 2)
    for _ in range(count):
        FORK.Process(target=offer_share, args=(daemon, rate / count, seconds, results)).start()
    outcomes = sum((results.get(timeout=seconds + 120) for _ in range(count)), Counter())
    return outcomes, time.monotonic() - start


def watch(daemon, stop, results):
    waits, sizes = [], []
    while not stop.wait(0.02):
        start = time.monotonic()
        assert daemon.call("GET", "/healthz").status == 200
        waits.append(time.monotonic() - start)
        sizes.append(daemon.resident_bytes())
    results.put((max(waits), max(sizes)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20)
    seconds = parser.parse_args().seconds
    with Daemon("--memory", BUDGET) as daemon:
        device = json.loads(daemon.call("GET", "/v1/info").body)["device"]
        print(
            f"Device: {device and device['name']}; {daemon.resident_bytes() // MIB} MiB when idle"
        )
        peak = max(peak_rate(daemon, clients, seconds / 8) for clients in (1, 2, 4, 6))
        stop, results = FORK.Event(), FORK.Queue()
        FORK.Process(target=watch, args=(daemon, stop, results), daemon=True).start()
        outcomes, elapsed = offer(daemon, 10.5 * peak, seconds)
        stop.set()
        wait, size = results.get(timeout=60)
    offered, share = outcomes.total() / elapsed / peak, outcomes[200] / elapsed / peak
    conclude(
        {
            f"offered {offered:.1f} times the peak of {peak:.1f} jobs/s": offered >= 10,
            f"every request got its answer or a 503: {dict(outcomes)}": set(outcomes) == {200, 503},
            f"throughput was {share:.0%} of the peak": share > 0.7,
            f"resident memory reached {size // MIB} MiB": size <= BUDGET + OVERHEAD,
            f"/healthz took at most {wait * 1e3:.0f} ms": wait < 0.1,
        }
    )


if __name__ == "__main__":
    main()
