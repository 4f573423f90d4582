"""Sorts a frame of each library in process, and compares it with that library's own sort.

It runs where the package has been installed, with no pytest.
"""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import argsortd

ROWS = 50_000
random = np.random.default_rng(1)
frame = pd.DataFrame(
    {
        "city": random.choice(["Oslo", "Évora", "Lima", "a name too long for a view", None], ROWS),
        "fare": random.integers(0, 500, ROWS) / 4,
        "time": random.integers(0, 10**18, ROWS).astype("datetime64[ns]"),
        "kind": pd.Categorical(random.choice(["bus", "cab"], ROWS)),
        "seats": pd.array(random.choice([1, 2, None], ROWS), "Int64"),
    }
)
table = pa.Table.from_pandas(frame)
polars = pl.from_arrow(table)

assert argsortd.info()["url"] == "local:"
for by in (["city", "fare"], ["seats", "time"], ["fare"]):
    pd.testing.assert_frame_equal(argsortd.sort(frame, by), frame.sort_values(by, kind="stable"))
    assert argsortd.sort(table, by).equals(table.sort_by([(each, "ascending") for each in by]))
    assert argsortd.sort(polars, by).equals(polars.sort(by, nulls_last=True, maintain_order=True))
assert argsortd.unique(frame.fare).tolist() == sorted(set(frame.fare))
assert argsortd.sort(["z", "é", "a"], collate="en") == ["a", "é", "z"]
print("Sorted with", argsortd.info()["cpu"])
