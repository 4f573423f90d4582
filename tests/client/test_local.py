"""Sorting in the caller's process."""

import asyncio
import doctest
import os
import pickle
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import argsortd
from argsortd._common import machine
from argsortd._local import library
from support.daemon import BUILD, ROOT, reserved_port, wait_until
from support.faults import Faults

LOCAL = argsortd.Client("local:", engine="cpu")

rng = np.random.default_rng(0)
REALS = rng.choice([np.nan, -0.0, 0.0, np.inf, *range(-20, 20)], (6, 50))
WHOLE = rng.integers(-20, 20, (6, 50))
LISTS = [[3, 1, None, 1], None, [], [2], [None], [9, 7, 8]]
TABLE = pa.table(
    {
        "word": rng.choice(["a", "B", "ä", "", "longer than a view", None], 300).tolist(),
        "real": REALS.ravel(),
        "whole": pa.array(WHOLE.ravel(), mask=rng.random(300) < 0.2),
        "flag": rng.random(300) < 0.5,
    }
)
CUT = pa.concat_tables([TABLE[3:101], TABLE[:0], TABLE[150:]])
HIDING_ITEMS = pa.ListArray.from_arrays(
    [0, 2, 5, 7], [2, 1, 9, 9, 9, 4, 3], mask=pa.array([False, True, False])
)

COLUMNS = {
    **{name: WHOLE.astype(name) for name in ("bool", "int8", "uint16", "int32", "uint64")},
    **{name: REALS.astype(name) for name in ("float16", "float32", "float64")},
    "big-endian": REALS.astype(">f4"),
    "big-endian integers": WHOLE.astype(">i8"),
    "strided": REALS[::-2, 1::3],
    "transposed": WHOLE.T,
    "misaligned": np.frombuffer(b"." + REALS.tobytes(), float, offset=1),
    "broadcast": np.broadcast_to(WHOLE[0], (3, 50)),
    "no rows": np.empty((0, 4), "f4"),
    "empty rows": np.empty((4, 0), "i4"),
    "times": np.array([5, "NaT", -5, 5], "M8[s]"),
    "big-endian times": np.array([5, "NaT", -5, 5], ">m8[s]"),
    "masked": np.ma.masked_less(WHOLE, -5),
    "list": [3, None, 1.5, float("nan"), 1],
    "list of integers": [2**62 + 1, None, 2**62, -1],
    "list of words": ["b", None, "", "a\0b", "é"],
    "list of booleans": [True, None, False],
    "list of nulls": [None, None],
    "rows": LISTS,
    "arrow": CUT["whole"],
    "arrow nulls": pa.nulls(3),
    "arrow of no chunks": pa.chunked_array([], pa.int8()),
    "arrow views": CUT["word"].cast(pa.string_view()),
    "arrow codes": pa.chunked_array([each.dictionary_encode() for each in CUT["word"].chunks]),
    "arrow lists": pa.chunked_array([LISTS, LISTS]).slice(1),
    "arrow large lists": pa.array([["b", None, "a"], None, []], pa.large_list(pa.string())),
    "arrow fixed lists": pa.array([[1, 2], [4, 3], None, [6, 5]], pa.list_(pa.int8(), 2))[1:],
    "arrow null list with items": HIDING_ITEMS,
    "polars": pl.from_arrow(CUT["word"], rechunk=False),
    "polars lists": pl.Series(LISTS),
    "pandas": CUT["whole"].to_pandas().astype("Int64"),
}
CALLS = [
    ("argsort", {}),
    ("sort", {"order": "desc", "nan": "first", "nulls": "first", "offset": 1, "limit": 7}),
    ("rank", {"ties": "average"}),
    ("rank", {"ties": "dense", "missing": "keep"}),
    ("unique", {"return_counts": True}),
    ("topk", {"k": 2, "return_indices": True}),
    ("quantile", {"q": [0, 0.3]}),
    ("quantile", {"q": 0.5, "method": "lower"}),
]


def plain(value):
    """Something that equals another only if their types and values do, NaN included."""
    if isinstance(value, tuple):
        return list(map(plain, value))
    kind = [getattr(value, name, None) for name in ("dtype", "dtypes", "type", "schema", "shape")]
    for name in ("to_pylist", "tolist", "to_list", "to_dicts", "to_dict"):
        if hasattr(value, name):
            return type(value), repr(kind), repr(getattr(value, name)())
    return type(value), repr(value)


def outcome(client, name, data, **options):
    try:
        return plain(getattr(client, name)(data, **options))
    except argsortd.RequestError as refusal:
        return "refused", refusal.status, refusal.code


@pytest.fixture(params=["cpu", "vulkan"])
def compare(request, cpu):
    """Asserts that a call ends as it does with a daemon, and says whether it succeeded."""
    local, remote = argsortd.Client("local:", engine=request.param), argsortd.Client(cpu.url)

    def compare(name, data, **options):
        right = outcome(remote, name, data, **options)
        assert outcome(local, name, data, **options) == right, (name, options)
        return right[0] != "refused"

    return compare


@pytest.mark.parametrize("column", COLUMNS)
def test_a_column_gets_the_daemons_answers(compare, column):
    succeeded = [compare(name, COLUMNS[column], **options) for name, options in CALLS]
    assert all(succeeded[:4])


@pytest.mark.parametrize(
    "table",
    [CUT, CUT.to_pandas(), pl.from_arrow(CUT, rechunk=False), CUT.to_pydict(), CUT.to_pylist()],
    ids=["pyarrow", "pandas", "polars", "dict", "records"],
)
def test_a_table_gets_the_daemons_answers(compare, table):
    for name, options in CALLS:
        assert compare(name, table, by="whole", group=["word", "flag"], **options)
        assert compare(name, table, by="real", **options)
    by = ["word", "real"]
    assert compare("argsort", table, by=by, order=["desc", "asc"], collate=["sv", "binary"])


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint64", "float16", "bfloat16", "float32", "float64", "string"]
)
def test_a_list_is_read_as_a_dtype_as_the_daemon_reads_it(cpu, dtype):
    lists = [
        [3, None, 1, 2],
        [1.001, 1.0, 1.0001, 1.00000001, -0.0],
        [2.0, 1e2, -1],
        [257, 256, 258, 259],
        [2**64 - 1, 2**64 - 2],
        [2**64, 1],
        [70000, 1e39],
        [float("inf"), float("nan"), 1],
        ["10", "9", None, "1e1"],
        ["NaN", "-Infinity", "1"],
        ["ten", "9"],
        [True, False, None],
        [None, None],
        [1, "1", 0.0, "-0"],
        [True, 0],
        *(
            [each, "1"]
            for each in (" 0\n", "+1", "01", ".5", "5.", "1_0", "", "٣", "1e999", "1e-999")
        ),
        *([each, "1"] for each in ("inf", "-INF", "+Infinity", "nan", "-NaN", "null", "true")),
    ]
    remote = argsortd.Client(cpu.url)
    for name, options in ("rank", {"ties": "min"}), ("quantile", {"q": 0, "method": "lower"}):
        found, right = (
            {repr(keys): outcome(each, name, keys, dtype=dtype, **options) for keys in lists}
            for each in (LOCAL, remote)
        )
        assert found == right


@pytest.mark.parametrize(
    "options",
    [{"order": "up"}, {"limit": -1}, {"limit": "x"}, {"collate": "sv"}, {"dtype": "int8"}],
    ids=str,
)
def test_a_refusal_is_the_daemons(compare, options):
    assert not compare("argsort", REALS, **options)
    assert not compare("sort", CUT, by="real", **options)


def test_a_struct_is_no_key_whatever_its_fields_are_called(compare):
    assert not compare("argsort", pa.table({"k": [{"k": 2}, {"k": 1}]}), by="k")


def test_a_column_may_have_any_name(compare):
    table = {"a=b": [1, 1, 0], "a\0": [2, 1, 0], "a": [0, 1, 2], "": [0, 0, 0], "é": [0, 0, 0]}
    assert compare("argsort", table, by=list(table))


@pytest.mark.parametrize("engine", ["cpu", "vulkan"])
@pytest.mark.parametrize("name", ["argsort", "sort", "rank"])
def test_out_is_filled(engine, name):
    call = getattr(argsortd.Client("local:", engine=engine), name)
    keys = rng.integers(0, 999, (70, 1000)).astype("u4")
    order = keys.argsort(kind="stable")
    right = {"argsort": order, "sort": np.sort(keys), "rank": order.argsort()}[name]
    misaligned = np.zeros(keys.nbytes + 1, "u1")[1:].view("u4").reshape(keys.shape)
    for out in np.zeros_like(keys), np.zeros_like(keys, order="F"), misaligned, keys:
        assert call(keys, out=out) is out
        assert_array_equal(out, right)


def test_a_result_is_writable_and_outlasts_later_calls():
    keys = rng.random(200_000)
    first = LOCAL.sort(keys)[5:]
    LOCAL.sort(-keys)[:] = 0
    assert_array_equal(first, np.sort(keys)[5:])


def test_the_examples_in_docstrings_are_true(monkeypatch):
    monkeypatch.setenv("ARGSORTD_URL", "local:")
    runner = doctest.DocTestRunner()
    for name, method in vars(argsortd.Client).items():
        if callable(method):
            text = method.__doc__ or ""
            runner.run(doctest.DocTestParser().get_doctest(text, globals(), name, None, 0))
    assert runner.failures == 0 and runner.tries >= 7


def test_python_counts_cores_as_the_library_does():
    assert machine.cores() == LOCAL.info()["cpu"]["threads"] > 0


def test_info_says_where_it_sorts(cpu):
    for url in "local:", cpu.url:
        info = pickle.loads(pickle.dumps(argsortd.Client(url))).info()
        assert (info["url"], info["version"]) == (url, argsortd.__version__)


def test_dask_sorts_its_partitions_in_process():
    import dask.dataframe as dd

    frame = pd.DataFrame({"k": rng.integers(0, 9, 500), "n": rng.permutation(500)})
    parts = dd.from_pandas(frame, npartitions=3)
    found = parts.sort_values(["k", "n"], sort_function=LOCAL.sort_partition)
    pd.testing.assert_frame_equal(
        found.persist(scheduler="threads").compute(scheduler="threads"),
        frame.sort_values(["k", "n"]),
    )


@pytest.fixture(scope="module")
def many():
    return rng.random(2**23)


@pytest.fixture
def calls(monkeypatch):
    """How each call on an array stands: "begun", and then "done" or its error's code."""
    loaded, states = library.load_library(), []
    run_array = loaded.c.run_array

    def watched(*arguments):
        states.append("begun")
        succeeded = run_array(*arguments)
        states[-1] = "done" if succeeded else loaded.failure().code
        return succeeded

    monkeypatch.setattr(loaded.c, "run_array", watched)
    return states


def test_an_awaited_call_answers_and_can_be_cancelled(calls, many):
    client = argsortd.AsyncClient("local:", engine="cpu")

    async def main():
        task = asyncio.create_task(client.rank(many))
        while not calls:
            await asyncio.sleep(0.001)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        wait_until(lambda: calls != ["begun"])
        assert calls == ["cancelled"]
        assert (await client.info())["url"] == "local:"
        assert await client.take([5, 6], await client.argsort([2, 1])) == [6, 5]

    asyncio.run(main())


def test_other_threads_run_during_a_call(many):
    """Only a thread that runs in mid-call can see an output that is partly written."""
    keys, out = many.reshape(-1, 1024), np.full((len(many) // 1024, 1024), -1.0)
    thread = threading.Thread(target=LOCAL.sort, args=[keys], kwargs={"out": out})
    thread.start()
    written = set()
    while thread.is_alive():
        written.add(sum(each >= 0 for each in out[::512, -1].tolist()))
    assert written - {0, len(out) // 512}


PRELUDE = """
import os, signal, sys, threading, time
from pathlib import Path
import numpy as np
import argsortd

keys = np.random.default_rng(0).random(2**18)
on_device = argsortd.Client(engine="vulkan")

def sorts(client=argsortd, keys=keys):
    return np.array_equal(client.sort(keys), np.sort(keys))

def has_loaded(name):
    return name in Path("/proc/self/maps").read_text()

def thread_count():
    return len(os.listdir("/proc/self/task"))

def wait_until(condition):
    deadline = time.monotonic() + 100
    while not condition():
        assert time.monotonic() < deadline, argsortd.info()
        time.sleep(0.02)

def sort_until_the_gpu_is_asked_for():
    for count in range(1, 1000):
        argsortd.argsort(np.zeros(2**24, "u1"))
        if "repay" not in (argsortd.info()["no_device"] or ""):
            return count

def settled():
    wait_until(lambda: argsortd.info()["no_device"] != "it is starting")
    return argsortd.info()
"""


def run(program, **env):
    """In a process of its own, which must exit 0 having printed nothing."""
    env = {"ARGSORTD_URL": "local:", "PYTHONPATH": str(ROOT / "api/python"), **env}
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(program)],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"} | env,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def run_with_faults(folder, program):
    """The program knows the folder as `faults`, and takes a software device for a GPU."""
    Faults(folder, "discrete")
    program = 'faults = Path(os.environ["FAULTS"])\n' + textwrap.dedent(program)
    run(program, LD_PRELOAD=str(BUILD / "libfaults.so"), FAULTS=str(folder))


def test_things_start_only_as_they_are_needed_and_handle_no_signal(tmp_path):
    program = """
        def handled():
            lines = Path("/proc/self/status").read_text().splitlines()
            masks = [line.split()[1] for line in lines if line[:6] in ("SigCgt", "SigIgn")]
            return [int(mask, 16) & (2**31 - 1) for mask in masks]  # libc has the next two

        before = handled()
        assert thread_count() == 1 and not has_loaded("libargsortd")
        assert sorts(keys=keys[:100]) and thread_count() == 1
        assert sorts(argsortd.Client(engine="cpu"))
        argsortd.take(many := np.zeros(2**26, "u1"), argsortd.argsort(many))  # one long sort
        time.sleep(0.3)
        assert "repay" in argsortd.info()["no_device"] and not has_loaded("libvulkan")
        assert sort_until_the_gpu_is_asked_for() > 1
        assert argsortd.info()["no_device"] == "it is starting"
        assert settled()["device"]["name"] and argsortd.info()["no_device"] is None
        assert sorts(on_device, keys[:999]) and handled() == before
    """
    run_with_faults(tmp_path, program)


@pytest.mark.parametrize(
    "data, unwanted",
    [
        ("keys", "numpy.ma decimal json pyarrow"),
        ("__import__('polars').DataFrame({'a': keys})", "pyarrow pandas"),
        ("__import__('pyarrow').table({'a': keys})", "pyarrow.compute polars"),
    ],
    ids=["numpy", "Polars", "pyarrow"],
)
def test_a_sort_loads_only_what_it_needs(data, unwanted):
    program = f"""
        assert "ssl" not in sys.modules
        from argsortd import _default
        data, _default.DAEMON_URL = {data}, "http://127.0.0.1:{reserved_port()}"
        before = {{name for name in sys.modules if not name.startswith("argsortd")}}
        argsortd.sort(data)
        unwanted = "{unwanted} ssl argsortd._daemon argsortd._files concurrent.futures".split()
        assert not (loaded := set(unwanted) & sys.modules.keys() - before), loaded
    """
    run(program, ARGSORTD_URL="")


def test_compiled_pipelines_are_kept_in_the_users_cache_folder(tmp_path):
    """Mesa's own cache stays where it was, or this would take many times as long."""
    mesa = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    env = {"MESA_SHADER_CACHE_DIR": os.environ.get("MESA_SHADER_CACHE_DIR", mesa)}
    for caches, folder in ("relative", tmp_path / ".cache"), (str(tmp_path), tmp_path):
        run("assert sorts(on_device, keys[:9])", HOME=str(tmp_path), XDG_CACHE_HOME=caches, **env)
        assert (folder / "argsortd/pipelines").stat().st_size


def test_the_cpu_takes_the_rows_that_the_device_fails_to(tmp_path):
    program = """
        def takes_rightly(count):
            positions = np.arange(count)[::-1]
            assert np.array_equal(on_device.take(keys[:count], positions), keys[positions])
            return argsortd.info()["arrays_taken"], argsortd.info()["fallbacks"]

        assert takes_rightly(2**15) == (1, 0)
        (faults / "no-memory").touch()
        assert takes_rightly(2**17) == (1, 0)
        (faults / "no-memory").unlink()
        (faults / "skip-shader").touch()
        assert takes_rightly(2**15) == (1, 1)
    """
    run_with_faults(tmp_path, program)


def test_ctrl_c_cancels_a_call_and_harms_nothing():
    run("""
        from argsortd._local.library import load_library

        loaded, codes = load_library(), []
        run_array = loaded.c.run_array

        def interrupted(*arguments):
            time.sleep(0.1)  # for the main thread to begin its wait
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            codes.append(run_array(*arguments) or loaded.failure().code)

        signal.signal(signal.SIGINT, signal.default_int_handler)  # a parent may have ignored it
        loaded.c.run_array = interrupted
        try:
            argsortd.Client(engine="cpu").rank(np.random.default_rng(0).random(2**23))
        except KeyboardInterrupt:
            codes.append("interrupted")
        loaded.c.run_array = run_array
        assert codes == ["cancelled", "interrupted"] and sorts(), codes
    """)


def test_ctrl_c_cancels_a_call_on_a_few_long_strings():
    run("""
        from argsortd._local.library import load_library

        loaded, codes = load_library(), []
        run_table = loaded.c.run_table

        def interrupted(*arguments):
            time.sleep(0.1)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.1)
            codes.append(run_table(*arguments) or loaded.failure().code)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        loaded.c.run_table = interrupted
        try:
            argsortd.sort(["é" * 30_000 + str(each) for each in range(500)], collate="de")
        except KeyboardInterrupt:
            codes.append("interrupted")
        assert codes == ["cancelled", "interrupted"], codes
    """)


def test_a_limit_on_the_address_space_is_named_and_idle_memory_yields_to_it():
    run("""
        import resource

        client, many = argsortd.Client(engine="cpu"), np.zeros((2**13, 2**12), "u1")
        client.argsort(many[: 2**12])  # leaves 64 MiB idle
        size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + 2**25, resource.RLIM_INFINITY))
        client.argsort(many[: 2**12 + 2**10])
        try:
            sys.exit(f"it sorted {len(client.argsort(many))} rows")
        except argsortd.Unavailable as error:
            assert error.code == "busy" and "address space" in str(error), error
    """)


def test_only_a_daemons_refusal_speaks_of_http(cpu):
    for client, is_due in (LOCAL, False), (argsortd.Client(cpu.url), True):
        with pytest.raises(argsortd.RequestError) as caught:
            client.sort([2, 1], order="up")
        assert ("(HTTP 400)" in str(caught.value), caught.value.status) == (is_due, 400)


@pytest.mark.parametrize(
    "library, version, data",
    [("pandas", "2.0.3", "pandas.Series([2, 1])"), ("pyarrow", "15.0.2", "duckdb.sql('select 1')")],
)
def test_a_library_that_is_too_old_is_named(library, version, data):
    run(f"""
        import duckdb, {library}

        {library}.__version__ = "{version}"
        try:
            sys.exit(f"it sorted: {{argsortd.sort({data})}}")
        except argsortd.DataError as error:
            assert "{version}" in str(error) and "--upgrade {library}" in str(error), error
    """)


@pytest.mark.parametrize("engine", ["cpu", "vulkan"])
def test_a_forked_child_sorts_and_has_its_own_copy_of_results(engine):
    run(f"""
        import warnings

        warnings.simplefilter("ignore", DeprecationWarning)  # of a fork with threads
        result = argsortd.Client(engine="{engine}").sort(keys)
        if not (child := os.fork()):
            signal.alarm(100)
            assert np.array_equal(result, np.sort(keys)) and sorts()
            assert ("forked" in (argsortd.info()["no_device"] or "")) == {engine == "vulkan"}
            result[:] = 0
            del result
            sys.exit()
        assert os.waitpid(child, 0)[1] == 0
        assert np.array_equal(result, np.sort(keys)) and sorts()
    """)


def test_idle_memory_goes_back():
    run("""
        client = argsortd.Client(engine="cpu")
        kept, dropped = client.sort(keys), client.sort(np.tile(keys, (16, 1)))
        size = dropped.nbytes
        del dropped
        assert argsortd.info()["memory_resident"] > size
        wait_until(lambda: argsortd.info()["memory_resident"] < size / 4)
        assert np.array_equal(kept, np.sort(keys))
    """)


@pytest.mark.parametrize("missing", ["loader", "driver"])
def test_with_no_vulkan_calls_succeed_and_info_says_why(tmp_path, missing):
    (broken := tmp_path / "libvulkan.so.1").touch()
    env, words = {
        "loader": ({"LD_LIBRARY_PATH": str(tmp_path)}, "no Vulkan loader"),
        "driver": (dict.fromkeys(["VK_ICD_FILENAMES", "VK_DRIVER_FILES"], str(broken)), "no hard"),
    }[missing]
    program = f"""
        assert sort_until_the_gpu_is_asked_for() and settled()["device"] is None and sorts()
        assert "{words}" in argsortd.info()["no_device"], argsortd.info()
        try:
            sys.exit(f"it sorted: {{sorts(on_device)}}")
        except argsortd.Unavailable as error:
            assert error.code == "engine_unavailable" and "{words}" in error.detail
    """
    run(program, **env)


def test_a_lost_device_is_survived_and_reported(tmp_path):
    program = """
        rows = keys.astype("f4").reshape(-1, 512)
        assert sorts(on_device, rows)
        for fault in "lose-wait", "damage", "no-device":
            (faults / fault).touch()
        wait_until(lambda: not sorts(keys=rows) or argsortd.info()["device"] is None)
        assert argsortd.info()["fallbacks"] == 1 and "failed" in argsortd.info()["no_device"]
        assert sorts(keys=rows)
    """
    run_with_faults(tmp_path, program)


def test_calls_from_many_threads_share_batches():
    client, rows = argsortd.Client("local:", engine="vulkan"), rng.random((16, 100))

    def have_shared():
        assert_array_equal(list(pool.map(client.sort, rows)), np.sort(rows))
        batches, jobs = (client.info()[key] - before[key] for key in ("batches", "batched_jobs"))
        return 0 < batches < jobs - len(rows)

    client.sort(rows)
    before = client.info()
    with ThreadPoolExecutor(len(rows)) as pool:
        wait_until(have_shared)


@pytest.mark.parametrize("moment", ["True", 'has_loaded("libvulkan")'])
def test_it_exits_cleanly_while_the_device_starts(tmp_path, moment):
    program = f"""
        sort_until_the_gpu_is_asked_for()
        wait_until(lambda: {moment})
        assert argsortd.info()["no_device"] == "it is starting"
    """
    run_with_faults(tmp_path, program)


def test_a_locale_with_a_decimal_comma_changes_nothing(tmp_path):
    source = tmp_path / "source"
    source.write_text(
        'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'
    )
    # It warns of the other categories, and needs a character map that may not be installed.
    (charmap := tmp_path / "charmap").write_text("CHARMAP\n<U002C> \\x2c\nEND CHARMAP\n")
    command = ["localedef", "-c", "-f", charmap, "-i", source, tmp_path / "comma"]
    subprocess.run(command, capture_output=True, check=False)
    program = """
        import locale

        locale.setlocale(locale.LC_NUMERIC, "comma")
        assert locale.localeconv()["decimal_point"] == ","
        assert argsortd.quantile([0, 8], [0.25, 0.1234567890123456789]) == [2, 0.9876543120987654]
    """
    run(program, LOCPATH=str(tmp_path))
