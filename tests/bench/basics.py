"""What the end-to-end benchmarks have in common: their keys, a stopwatch and the checks."""

import time

import numpy as np

import argsortd
from support.daemon import wait_until
from support.orders import is_stable_order

MIB = 2**20


def check(right):
    if not right:
        raise SystemExit("WRONG ANSWER")


def check_order(keys, reply):
    check(is_stable_order(keys, reply.view("<u4")))


def floats(count):
    return np.random.default_rng(0).random(count, np.float32)


def once(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def start_device():
    """The library's, as many large calls do. Returns its info once that has started or failed."""
    client = argsortd.Client("local:")
    keys = np.zeros(2**24, np.uint8)
    while "repay" in (client.info()["no_device"] or ""):
        client.argsort(keys)
    wait_until(lambda: client.info()["no_device"] != "it is starting")
    return client.info()
