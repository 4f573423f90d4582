import os

import dask.dataframe as dd
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal

import argsortd
from support.daemon import Daemon


def use_daemon(url):
    os.environ["ARGSORTD_URL"] = url


@pytest.mark.client
@pytest.mark.slow
def test_each_worker_sorts_with_its_own_daemon(flights):
    frame = flights.select(["distance", "tailnum", "dep_delay"]).to_pandas()[::5].reset_index()
    with (
        Daemon("--engine", "cpu") as first,
        Daemon("--engine", "vulkan") as second,
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster) as client,
    ):
        for worker, daemon in zip(client.nthreads(), (first, second), strict=True):
            client.run(use_daemon, daemon.url, workers=[worker])
        for options in (
            {"by": ["distance", "tailnum", "index"], "ascending": [False, True, False]},
            {"by": ["dep_delay", "index"]},
        ):
            result = dd.from_pandas(frame, npartitions=6).sort_values(
                sort_function=argsortd.sort_partition, **options
            )
            assert_frame_equal(
                result.persist().compute(), frame.sort_values(**options), check_dtype=False
            )
        assert first.metric("jobs_total") > 0 and second.metric("jobs_total") > 0


@pytest.mark.client
@pytest.mark.parametrize("ascending", [True, [False, True]])
@pytest.mark.parametrize("na_position", ["first", "last"])
def test_a_partition_is_sorted_as_pandas_would(cpu, flights, ascending, na_position):
    frame = flights.select(["dep_delay", "tailnum", "flight"]).to_pandas()[::50]
    options = {"ascending": ascending, "na_position": na_position, "ignore_index": True}
    by = ["dep_delay", "tailnum"]
    result = argsortd.Client(cpu.url).sort_partition(frame, by, **options)
    assert_frame_equal(result, frame.sort_values(by, **options))


@pytest.mark.client
def test_categories_go_as_in_dasks_own_sort(cpu):
    levels = pd.Categorical(["mid", "high", "low"] * 20, ["low", "mid", "high"])
    frame = dd.from_pandas(pd.DataFrame({"k": levels, "n": range(60, 0, -1)}), npartitions=2)
    frame = frame.assign(half=frame.n % 2)
    ours = {"sort_function": argsortd.Client(cpu.url).sort_partition}
    result, right = (
        frame.sort_values(["half", "k", "n"], **each).persist(scheduler="sync")
        for each in (ours, {})
    )
    assert_frame_equal(result.compute(scheduler="sync"), right.compute(scheduler="sync"))
