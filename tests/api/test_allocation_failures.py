"""Each allocation on a job's way fails in turn: the reply is right or a 503, and nothing leaks."""

import gzip
import io
import json
from itertools import count

import numpy as np
import pyarrow as pa
import pytest

from support.daemon import (
    ARROW,
    ARROW_FILE,
    JSON,
    NPY,
    RAW,
    Daemon,
    arrow_bytes,
    arrow_file_bytes,
    npy_bytes,
    wait_until,
)
from support.orders import tricky_keys

WORDS = [None, *(f"{'prefix ' * (i % 9)}{i % 700}" for i in range(3000))]
TABLE = pa.table({"w": WORDS, "d": pa.array(WORDS).dictionary_encode(), "n": range(len(WORDS))})
LENGTHS = np.array([3, 0, 9000, 40], "<u4")
RECORDS = [{"a": 2**60 + i * 2**20, "b": "\n" * i} for i in range(9)] + [{"a": 0.5}]
RECODED = [
    pa.table({"n": [2, 1], "d": pa.array(WORDS[at : at + 2]).dictionary_encode()}) for at in (1, 2)
]
JOBS = [
    ("argsort", tricky_keys("float32", 270000).tobytes(), RAW, {"dtype": "float32"}),
    ("sort", tricky_keys("int16", 270000).tobytes(), RAW, {"dtype": "int16", "limit": 5}),
    ("sort", LENGTHS.tobytes() + bytes(9043), RAW, {"dtype": "int8", "ragged": 4, "limit": 30}),
    ("rank", npy_bytes(tricky_keys("float64", (3, 50)).astype(">f8")), NPY, {"ties": "average"}),
    ("sort", json.dumps(RECORDS).encode(), JSON, {"by": ["a", "b"]}),
    ("argsort", gzip.compress(json.dumps([[1, None] * 20000, []]).encode()), JSON, {}),
    ("argsort", arrow_bytes(TABLE, compression="zstd"), ARROW, {"group": "d", "by": ["w", "n"]}),
    ("rank", arrow_bytes(pa.table({"k": [[2, 1], None]}), compression="lz4"), ARROW, {}),
    ("sort", arrow_bytes(RECODED), ARROW, {"by": "n"}),
    ("sort", arrow_file_bytes(TABLE, compression="lz4"), ARROW_FILE, {"by": "w"}),
    (
        "search",
        arrow_bytes(TABLE),
        ARROW,
        {"by": "w", "group": "d", "among": 2000, "find": "forward"},
    ),
    (
        "rank",
        tricky_keys("int64", 900).tobytes(),
        RAW,
        {"dtype": "int64", "window": 9, "ties": "min"},
    ),
    ("quantile", arrow_bytes(TABLE), ARROW, {"by": "n", "group": "d", "q": 0, "window": 2}),
    ("quantile", arrow_bytes(TABLE), ARROW, {"by": "n", "weight": "n", "q": 0.5}),
]


@pytest.mark.parametrize("engine", ["cpu", "vulkan"])
@pytest.mark.slow
def test_any_allocation_may_fail(tmp_path, engine):
    def post(route, body, kind, options):
        packed = {"Content-Encoding": "gzip"} if body.startswith(b"\x1f\x8b") else {}
        return daemon.post(route, io.BytesIO(body) if packed else body, kind, packed, **options)

    countdown = np.memmap(tmp_path / "countdown", np.int32, "w+", shape=1)
    env = {"COUNTDOWN": countdown.filename}
    with Daemon("--engine", engine, env=env, program="argsortd-starved") as daemon:
        for job in JOBS:
            right, refusals = post(*job), 0
            assert right.status == 200
            for turn in count(1):
                countdown[0] = turn
                try:
                    reply = post(*job)
                    assert reply.status == 503 or reply.body == right.body, (job[0], job[3], turn)
                    refusals += reply.status == 503
                except ConnectionError:
                    assert turn == 1  # which is the connection's own
                if countdown[0] > 0:
                    break
            countdown[0] = 0
            assert refusals >= 2
            wait_until(lambda: daemon.metric("memory_used_bytes") == 0)
