"""A script that sorts, for sizes.py. It imports nothing before it must, and prints its times."""

import sys
import time


def timed(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def import_argsortd():
    """Its calls look for a daemon as any script's do, but at a port of ours where none listens."""
    import argsortd
    from argsortd import _default

    _default.DAEMON_URL = f"http://127.0.0.1:{silent.getsockname()[1]}"
    return argsortd


def loaded(path, kind):
    import pyarrow as pa

    table = pa.ipc.open_file(pa.OSFile(path)).read_all()
    if kind == "Polars":
        import polars as pl

        return pl.from_arrow(table, rechunk=True)
    if kind == "DuckDB":
        import duckdb

        database = duckdb.connect()
        database.execute("set enable_progress_bar = false")
        database.from_arrow(table).create("t")
        return database
    return table.to_pandas() if kind == "pandas" else table


def sort(path, kind, by_argsortd=None):
    import numpy as np

    frame = loaded(path, kind)

    def call():
        if by_argsortd:
            return import_argsortd().sort(frame, "id")
        if kind == "Polars":
            return frame.sort("id")
        return frame.execute("create or replace temp table answer as from t order by id")

    first, result = timed(call)
    ids = np.asarray(
        (frame.sql("select id from answer").fetchnumpy() if kind == "DuckDB" else result)["id"]
    )
    assert np.array_equal(ids, np.arange(len(ids)))
    if by_argsortd and len(ids) > 10**6:
        from basics import start_device

        start_device()
    times, until = [], time.perf_counter() + 0.1
    while len(times) < (1 if first > 2 and not by_argsortd else 3) or time.perf_counter() < until:
        ids = result = None
        seconds, result = timed(call)
        times.append(seconds)
    return {"first": first, "warm": float(np.median(times))}


def import_():
    numpy, ours = (timed(lambda name=name: __import__(name))[0] for name in ("numpy", "argsortd"))
    keys = sys.modules["numpy"].arange(16)
    first, order = timed(lambda: import_argsortd().argsort(keys))
    assert (order == keys).all()
    return {"numpy": numpy, "ours": ours, "first": first}


def exit_(sorts, pause):
    """Many are as many as it takes for the GPU to be asked for."""
    import numpy as np

    argsortd, keys = import_argsortd(), np.random.default_rng(0).random(10**7)
    if sorts == "1":
        argsortd.argsort(keys)
    while sorts == "many" and "repay" in (argsortd.info()["no_device"] or ""):
        argsortd.argsort(keys)
    time.sleep(float(pause))
    return {}


if __name__ == "__main__":
    import _socket

    silent = _socket.socket()
    silent.bind(("127.0.0.1", 0))
    found = {"sort": sort, "import": import_, "exit": exit_}[sys.argv[1]](*sys.argv[2:])
    print(repr(found | {"ended": time.perf_counter()}).replace("'", '"'))
