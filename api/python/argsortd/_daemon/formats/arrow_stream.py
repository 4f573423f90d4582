"""A table as the body of a request: an Arrow stream that is never put together on the side."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..._common import tuning
from ..._common.copying import Bytes, threads_for
from ..._common.threads import threads
from ..http.body import Body

END_OF_STREAM = np.frombuffer(b"\xff\xff\xff\xff\0\0\0\0", np.uint8)


class Parts(list[Any]):
    """A file that keeps the buffers written to it, and copies none."""

    closed = False
    write = list.append


def body_of_buffers(*tables: Any) -> Body:
    parts = Parts()
    with pa.ipc.new_stream(parts, tables[0].schema) as writer:
        for table in tables:
            writer.write(table)
    return Body(*parts)


class Section:
    """Whole batches of a table, which a writer of their own adds to its stream."""

    def __init__(self, table: Any, start: int, stop: int):
        self.rows = table.slice(start, stop - start)
        self.last_before = table.slice(start - 1, 1).to_batches() if start else []
        sink = pa.MockOutputStream()
        writer = self.open(sink)
        self.opening_size: int = sink.size()
        writer.write_table(self.rows)
        self.size: int = sink.size() - self.opening_size

    def open(self, sink: Any) -> Any:
        """The writer's opening is the schema and dictionaries that the stream has by now. It is
        no part of the stream, and is written only so that the writer will leave those out."""
        writer = pa.ipc.new_stream(sink, self.rows.schema)
        for batch in self.last_before:
            writer.write_batch(batch.slice(0, 0))
        return writer


class BodyOfSections(Body):
    """Python would take longer to list the buffers of many batches than they take to copy, so
    pyarrow writes each section straight to its place, on a thread of its own."""

    def __init__(self, table: Any, column: Any):
        ends = np.cumsum([len(chunk) for chunk in column.iterchunks()])
        even = np.linspace(0, len(table), threads_for(table.get_total_buffer_size()) + 1)[1:]
        cuts = sorted({0, *ends[ends.searchsorted(even)].tolist()})
        self.sections = threads.map(lambda bounds: Section(table, *bounds), list(pairwise(cuts)))
        self.places = [0, *accumulate(section.size for section in self.sections)]
        self.size = self.places[-1] + len(END_OF_STREAM)

    def parts(self) -> Sequence[NDArray[Any]]:
        return body_of_buffers(*(section.rows for section in self.sections)).parts()

    def address(self) -> None:
        return None

    def copy_to(self, memory: Bytes) -> None:
        def open_writer(number: int) -> Any:
            section = self.sections[number]
            stretch = memory[self.places[number] - section.opening_size : self.places[number + 1]]
            return section.open(pa.FixedSizeBufferWriter(pa.py_buffer(stretch)))

        # Openings land where earlier sections belong, so they must all be written first.
        numbers = range(len(self.sections))
        writers = threads.map(open_writer, numbers)
        threads.map(lambda number: writers[number].write_table(self.sections[number].rows), numbers)
        memory[self.places[-1] :] = END_OF_STREAM


def body_of(table: Any) -> Body:
    if isinstance(table, pa.Table) and len(table):
        column = max(table.columns, key=lambda each: each.num_chunks)
        if column.num_chunks >= tuning.MANY_BATCHES:
            return BodyOfSections(table, column)
    return body_of_buffers(table)
