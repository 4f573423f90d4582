"""Stages that overlap, and hold a bounded amount of memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from threading import Event
from typing import Any, NamedTuple, TypeVar

Item = TypeVar("Item")
Task = Callable[[], Any]

TASKS_A_THREAD = 6  # are enough to keep it busy, and more would only touch fresh memory


def grouped(
    items: Iterable[Item], size_of: Callable[[Item], int], most: int
) -> Iterator[list[Item]]:
    """Neighbours whose sizes come to at most so much, or else one alone."""
    group: list[Item] = []
    total = 0
    for item in items:
        size = size_of(item)
        if group and total + size > most:
            yield group
            group, total = [], 0
        group.append(item)
        total += size
        del item
        if total > most:
            yield group
            group, total = [], 0
    if group:
        yield group


class Step(NamedTuple):
    weight: int  # the memory that it takes, from when it begins until its results are given
    tasks: list[Task]
    label: Any = None


class Begun(NamedTuple):
    weight: int
    futures: list[Future[Any]]
    label: Any


def in_turn(items: Iterator[Item]) -> Iterator[Callable[[], Item]]:
    """Tasks that each give the next item, on whichever threads they run."""

    def task(before: Event, done: Event) -> Item:
        before.wait()
        try:
            return next(items)
        finally:
            done.set()

    (before := Event()).set()
    while True:
        yield partial(task, before, before := Event())


class Workers(ThreadPoolExecutor):
    """The threads of one sort. Tasks begin in order, so one may wait for any earlier one."""

    def __init__(self, count: int, tidy: Task):
        """A thread calls `tidy` after each task."""
        super().__init__(count, "argsortd")
        self.count, self.tidy = count, tidy

    def __exit__(self, *_: object) -> None:
        self.shutdown(cancel_futures=True)

    def begin(self, task: Task) -> Future[Any]:
        def work() -> Any:
            result = task()
            self.tidy()
            return result

        return self.submit(work)

    def run(self, steps: Iterable[Step], most: int) -> Iterator[tuple[Any, list[Any]]]:
        """Gives each step's label and results in order, and begins later ones while they fit."""
        begun: deque[Begun] = deque()

        def is_due(weight: int) -> bool:
            tasks = sum(len(each.futures) for each in begun)
            return (
                weight + sum(each.weight for each in begun) > most
                or (len(begun) > 1 and tasks >= TASKS_A_THREAD * self.count)
                or all(each.done() for each in begun[0].futures)
            )

        def finished() -> tuple[Any, list[Any]]:
            first = begun.popleft()
            return first.label, [each.result() for each in first.futures]

        for step in steps:
            while begun and is_due(step.weight):
                yield finished()
            begun.append(Begun(step.weight, list(map(self.begin, step.tasks)), step.label))
            del step
        while begun:
            yield finished()
