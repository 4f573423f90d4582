"""pyarrow's datasets and anything that exports an Arrow stream, which are read once."""

from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa

from ..._common.errors import DataError
from ..._common.libraries import is_instance
from ..._data.labels import ranges_are_labels, stored_ranges
from ..base.workers import Step
from ..schema.columns import Column
from .source import Shape, Source, Style, numbers_of, slices_of

SCANNED_ROWS = 2**14  # at a time


def batches_of(dataset: Any) -> Iterator[Any]:
    """A fragment at a time, since a scanner of them all reads ahead without bound."""
    import pyarrow.dataset as ds

    options = {"batch_size": SCANNED_ROWS, "batch_readahead": 0, "use_threads": False}
    if isinstance(getattr(dataset, "format", None), ds.ParquetFileFormat):
        options["fragment_scan_options"] = ds.ParquetFragmentScanOptions(
            use_buffered_stream=True, pre_buffer=False
        )
    yield from dataset.to_batches(fragment_readahead=1, **options)


class StreamSource(Source):
    is_file = False

    def __init__(self, data: Any, names: Collection[str] | None):
        if is_dataset := is_instance(data, "pyarrow.dataset", "Dataset"):
            schema, self.batches = data.schema, batches_of(data)
        else:
            reader = pa.RecordBatchReader.from_stream(data)
            schema, self.batches = reader.schema, reader
        self.numbers, groups = numbers_of(schema, names), None
        if ranges_are_labels(schema):  # which hold only if they fit the rows
            stated = getattr(data, "num_rows", len(stored_ranges(schema)[0]))
            groups = [data.count_rows() if is_dataset else stated]
        shape = Shape([Column(schema.field(each)) for each in self.numbers])
        style = Style("parquet", "snappy")
        super().__init__(f"the {type(data).__name__}", shape, schema.metadata or {}, style, groups)

    def steps(self, kinds: list[Any], is_bare: bool, batch_size: int) -> Iterator[Step]:
        rows = 0
        for batch in self.batches:
            if self.rows is not None and (rows := rows + len(batch)) > self.rows:
                break
            yield from slices_of(batch.select(self.numbers), kinds, batch_size)
            del batch
        if self.rows not in (None, rows):
            raise DataError(
                f"{self.name}: its pandas metadata has labels for another count of rows"
            )
