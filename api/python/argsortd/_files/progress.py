"""A bar for each phase in turn, in one place on the terminal."""

import shutil
from collections.abc import Iterable, Iterator
from typing import Any


class Progress:
    def __init__(self, is_shown: bool):
        self.bar: Any = None
        if is_shown:
            from tqdm import tqdm

            # tqdm would draw nothing on a terminal that does not tell its size.
            columns, lines = (each or 80 for each in shutil.get_terminal_size())
            self.bar = tqdm(
                desc="opening",
                unit=" rows",
                unit_scale=True,
                leave=False,
                ncols=columns - 1,
                nrows=lines,
            )

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()

    def begin(self, phase: str, rows: int | None) -> None:
        if self.bar is not None:
            self.bar.set_description(phase, refresh=False)
            self.bar.total = rows
            self.bar.reset()

    def rename(self, phase: str) -> None:
        if self.bar is not None:
            self.bar.set_description(phase)

    def count(self, rows: int) -> None:
        if self.bar is not None:
            self.bar.update(rows)

    def counting(self, tables: Iterable[Any]) -> Iterator[Any]:
        for table in tables:
            self.count(len(table))
            yield table
            del table
