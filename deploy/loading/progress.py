"""How far a step has come."""

import os
from typing import TextIO

LOG_EVERY = 10  # seconds between lines of progress, when they do not go to a terminal


class Progress:
    """Of one step. A terminal gets one line that is rewritten, and a log a line now and then."""

    def __init__(self, stream: TextIO, name: str, seconds: float):
        self.stream, self.name, self.seconds = stream, name, seconds
        self.logged, self.width = 0, 0

    def show(self, elapsed: float, answered: int) -> None:
        clock = f"{max(elapsed, 0):.0f} of {self.seconds:g} s"
        if elapsed > self.seconds:
            clock = "awaiting the last replies"
        line = f"{self.name}: {clock}, {answered:,} answered"
        if self.stream.isatty():
            # A line that wrapped could not be rewritten.
            line = line[: (os.get_terminal_size(self.stream.fileno()).columns or 80) - 1]
            print(f"\r{line:{self.width}}", end="", file=self.stream, flush=True)
            self.width = len(line)
        elif elapsed // LOG_EVERY > self.logged:
            print(line, file=self.stream, flush=True)
            self.logged = int(elapsed // LOG_EVERY)

    def close(self) -> None:
        if self.width:
            print(f"\r{'':{self.width}}\r", end="", file=self.stream, flush=True)
