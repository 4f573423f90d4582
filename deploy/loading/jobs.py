"""The requests, and the answers that they must get."""

import argparse
import io
import itertools
import json
import re
import sys
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Reply = bytes | memoryview

CONTENT_TYPES = {
    "raw": "application/octet-stream",
    "npy": "application/x-npy",
    "json": "application/json",
    "arrow": "application/vnd.apache.arrow.stream",
}
DTYPES = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
DTYPES += ["float16", "float32", "float64"]
ROUTES = ["argsort", "sort", "unique", "quantile"]


@dataclass(frozen=True)
class Shape:
    rows: int
    length: int
    ragged: bool

    def __str__(self) -> str:
        rows = f"{self.rows}x{'~' * self.ragged}" if self.rows > 1 or self.ragged else ""
        return f"{rows}{self.length}"


def parse_shape(text: str) -> Shape:
    match = re.fullmatch(r"(?:([1-9]\d*)x(~?))?([1-9]\d*)", text.lower())
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not LENGTH, ROWSxLENGTH or ROWSx~LENGTH")
    return Shape(int(match[1] or 1), int(match[3]), bool(match[2]))


def random_keys(dtype: str, count: int, rng: np.random.Generator) -> Array:
    if dtype.startswith("float"):
        return rng.standard_normal(count, np.float64).astype(dtype)
    return np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype)


def encode(form: str, rows: list[Array], shape: Shape, query: dict[str, Any]) -> bytes:
    keys, lengths = np.concatenate(rows), np.array([len(row) for row in rows], "<u4")
    if form == "json":
        return json.dumps([row.tolist() for row in rows], separators=(",", ":")).encode()
    if form == "raw":
        query.update({"ragged": shape.rows} if shape.ragged else {"cols": shape.length})
        return (lengths.tobytes() if shape.ragged else b"") + keys.tobytes()
    sink = io.BytesIO()
    if form == "npy":
        np.save(sink, keys.reshape(shape.rows, shape.length))
        return sink.getvalue()
    import pyarrow as pa

    table = pa.table({"keys": pa.LargeListArray.from_arrays([0, *np.cumsum(lengths)], keys)})
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write(table)
    return sink.getvalue()


Kind = tuple[str, str, str, Shape]  # route, format, dtype


def decode(form: str, reply: bytes, dtype: np.dtype[Any]) -> Array:
    if form == "raw":
        return np.frombuffer(reply, dtype)
    if form == "npy":
        return np.ravel(np.load(io.BytesIO(reply)))
    if form == "json":
        answer = json.loads(reply)
        columns = [np.array(list(itertools.chain(*rows)), dtype) for rows in answer.values()]
    else:
        import pyarrow as pa

        table = pa.ipc.open_stream(reply).read_all().combine_chunks()
        columns = [np.asarray(column.chunk(0).flatten()) for column in table.columns]
    return np.stack(columns, 1).ravel()


def right_answer(route: str, row: Array, options: argparse.Namespace) -> Array:
    page = slice(options.offset, options.limit and (options.offset or 0) + options.limit)
    if route == "quantile":
        return np.quantile(row.astype(float) if len(row) else np.nan, [0.5])
    if route == "unique":
        return np.stack(np.unique(row, True, return_counts=True)[1:], 1)[page].astype("<u4").ravel()
    order = np.argsort(row, kind="stable")[page]
    return row[order] if route == "sort" else order.astype("<u4")


class Job:
    """One request, and the means to tell whether a reply to it is right."""

    def __init__(self, kind: Kind, seed: int, options: argparse.Namespace):
        route, form, dtype, shape = kind
        rng = np.random.default_rng(seed)
        spread = shape.length * shape.ragged
        lengths = shape.length + rng.integers(-spread, spread + 1, shape.rows)
        rows = np.split(random_keys(dtype, int(lengths.sum()), rng), np.cumsum(lengths)[:-1])
        self.expected = np.concatenate([right_answer(route, row, options) for row in rows])
        query = {"dtype": dtype, "engine": options.engine}
        if route == "quantile":
            query |= {"q": 0.5}
        else:
            query |= {"limit": options.limit, "offset": options.offset}
        self.form, self.keys = form, int(lengths.sum())
        self.body = encode(form, rows, shape, query)
        given = {name: value for name, value in query.items() if value is not None}
        self.target = f"/v1/{route}?{urlencode(given)}"
        width = 26 if form == "json" else self.expected.itemsize
        self.longest_reply = width * len(self.expected) + 16 * shape.rows + 4096
        self.right_reply: bytes | None = None

    def is_right(self, reply: Reply) -> bool:
        # Decoding is slow, so a reply that has passed once is then matched byte for byte. That is
        # by startswith, as == is slow on a memoryview.
        known = self.right_reply
        if known is None or len(known) != len(reply) or not known.startswith(reply):
            reply = bytes(reply)
            try:
                answer = decode(self.form, reply, self.expected.dtype)
                if not np.array_equal(answer, self.expected, equal_nan=True):
                    return False
            except (ValueError, LookupError, TypeError, OverflowError, EOFError, StopIteration):
                return False
            self.right_reply = reply
        return True


def make_jobs(options: argparse.Namespace) -> list[Job]:
    kinds = [
        (route, form, dtype, shape)
        for route, form, dtype, shape in itertools.product(
            options.route, options.format, options.dtype, options.shape
        )
        if not (form == "npy" and shape.ragged)
        and not (form in ("raw", "npy") and route == "unique" and shape.rows > 1)
    ]
    if not kinds:
        sys.exit(
            "load.py: nothing to send: npy cannot be ragged, and raw or npy unique takes one row"
        )
    # Unlike jobs of one kind show if replies are ever swapped.
    return [Job(kind, seed, options) for seed, kind in enumerate(kinds * (1 + (len(kinds) < 4)))]
