"""The daemon and the library each import Arrow, and the daemon and the client each know pandas'
labels. One set of cases keeps them alike."""

import json

import pandas as pd
import pyarrow as pa
import pytest

import argsortd
from argsortd._common.job import Job
from argsortd._common.operations import ARGSORT
from argsortd._local.backend import local_backend
from support.columns import KEY_COLUMNS, OTHER_COLUMNS, PLACES
from support.daemon import ARROW, arrow_bytes


@pytest.fixture(params=["daemon", "library"])
def argsort(request, cpu):
    """Of a column's chunks as they are, with none of the client's preparation; or the refusal."""

    def by_daemon(chunks):
        reply = cpu.post(
            "argsort", arrow_bytes([pa.record_batch({"k": each}) for each in chunks]), ARROW
        )
        if reply.status != 200:
            return reply.detail
        indices = pa.ipc.open_stream(reply.body).read_all()["indices"].combine_chunks()
        return (indices if indices.type == pa.uint32() else indices.flatten()).to_pylist()

    def by_library(chunks):
        job = Job(ARGSORT, local_backend(), {"by": ["k"]})
        try:
            return job.backend.run_columns(job, {"k": pa.chunked_array(chunks)}).indices.tolist()
        except argsortd.RequestError as error:
            return error.detail

    return by_daemon if request.param == "daemon" else by_library


@pytest.fixture(params=["daemon", "client"])
def sort(request, cpu):
    if request.param == "client":
        return lambda table: argsortd.Client("local:").sort(table, "v")
    return lambda table: pa.ipc.open_stream(
        cpu.ok("sort", arrow_bytes(table), ARROW, by="v")
    ).read_all()


def order_of(places):
    return sorted(range(len(places)), key=lambda i: (places[i] is None, places[i] or 0))


@pytest.mark.parametrize("name", KEY_COLUMNS)
def test_every_key_type_in_chunks_and_in_lists(argsort, name):
    column = KEY_COLUMNS[name]
    assert argsort([column[1:4], column[:0], column[4:]]) == order_of(PLACES[1:])
    hidden = pa.array([False, True, False])  # a null list that covers items
    lists = pa.ListArray.from_arrays([1, 4, 6, 9], column, mask=hidden)
    assert argsort([lists[:2], lists[2:]]) == order_of(PLACES[1:4]) + order_of(PLACES[6:])


@pytest.mark.parametrize("name", OTHER_COLUMNS)
def test_what_has_no_order_is_refused_by_name(argsort, name):
    assert argsort([OTHER_COLUMNS[name]]).startswith('column "k" has type')


@pytest.mark.parametrize(
    "dictionaries, by_value, by_position",
    [
        (["bc", "bca"], [4, 0, 2, 1, 3], [0, 2, 1, 3, 4]),
        (["bca", "b", "bc"], [2, 0, 3, 4, 1, 5], [0, 3, 4, 1, 5, 2]),
        (["b", "", "b", "ba"], [3, 0, 1, 2], [0, 1, 2, 3]),
        (["bc", "cb"], [0, 3, 1, 2], None),
        (["b", "bc", "ba"], [4, 0, 1, 3, 2], None),
    ],
)
def test_an_ordered_dictionary_may_only_be_extended(argsort, dictionaries, by_value, by_position):
    """Each chunk has each of its entries once."""

    def chunks(ordered):
        for entries in dictionaries:
            codes, values = (
                pa.array(range(len(entries)), pa.int8()),
                pa.array([*entries], pa.string()),
            )
            yield pa.DictionaryArray.from_arrays(codes, values, ordered=ordered)

    refusal = 'the chunks of column "k", an ordered dictionary, disagree on its order'
    assert argsort([*chunks(False)]) == by_value
    assert argsort([*chunks(True)]) == (by_position or refusal)


COUNTED = {"kind": "range", "name": None, "start": 0, "stop": 3, "step": 1}
NAMED = COUNTED | {"name": '"n"', "start": 8, "stop": 2, "step": -2}
MISFIT = COUNTED | {"start": 1, "stop": 9}


@pytest.mark.parametrize(
    "levels, labels",
    [
        ([COUNTED], [0, 1, 2]),
        ([COUNTED | {"name": "n"}], [1, 2, 0]),
        ([COUNTED | {"start": 2**62, "stop": 2**62 + 3}], [2**62 + 1, 2**62 + 2, 2**62]),
        ([NAMED], [6, 4, 8]),
        ([MISFIT], [0, 1, 2]),
        (["k"], ["b", "c", "a"]),
        ([COUNTED, "k", NAMED], [(1, "b", 6), (2, "c", 4), (0, "a", 8)]),
        ([MISFIT, COUNTED, MISFIT, "k", MISFIT], [(1, "b"), (2, "c"), (0, "a")]),
    ],
)
def test_pandas_labels_follow_their_rows(sort, levels, labels):
    frame = pd.DataFrame({"v": [9, 3, 7], "__index_level_0__": 0}, pd.Index([*"abc"], name="k"))
    table = pa.Table.from_pandas(frame)
    metadata = table.schema.pandas_metadata | {"index_columns": levels}
    found = sort(table.replace_schema_metadata({"pandas": json.dumps(metadata)})).to_pandas()
    fitting = [each for each in levels if each is not MISFIT] or [COUNTED]
    assert found.index.names == [each if each == "k" else each["name"] for each in fitting]
    assert found.index.tolist() == labels and found["v"].tolist() == [3, 7, 9]


@pytest.mark.parametrize("metadata", ["", "{", "[]", '{"index_columns": [{"kind": "range"}]}'])
def test_metadata_that_is_not_pandas_own_is_left_alone(sort, metadata):
    found = sort(pa.table({"v": [2, 1]}, metadata={"pandas": metadata}))
    assert found.equals(pa.table({"v": [1, 2]}, metadata={"pandas": metadata}), check_metadata=True)
