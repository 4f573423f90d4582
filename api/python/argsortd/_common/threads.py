"""Threads that help with one call. An executor would refuse work once the main thread has ended."""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import Empty, SimpleQueue
from typing import TypeVar

from . import tuning

Item = TypeVar("Item")
Result = TypeVar("Result")
Outcomes = SimpleQueue[BaseException | None]
Inbox = SimpleQueue[tuple[Callable[[], None], Outcomes]]


class ThreadPool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.idle: list[Inbox] = []
        self.vacancies = threading.Semaphore(tuning.MOST_THREADS)

    def serve(self, inbox: Inbox) -> None:
        while True:
            try:
                work, outcomes = inbox.get(timeout=tuning.IDLE_SECONDS)
            except Empty:
                with suppress(ValueError):  # a caller has just picked this thread
                    self.idle.remove(inbox)
                    self.vacancies.release()
                    return
                continue
            failure = None
            try:
                work()
            except BaseException as cause:
                failure = cause
            del work  # first, as the caller expects its memory to be let go
            self.idle.append(inbox)
            outcomes.put(failure)
            del failure, outcomes

    def take_thread(self) -> Inbox | None:
        with suppress(IndexError):
            return self.idle.pop()
        if not self.vacancies.acquire(blocking=False):
            return None
        inbox: Inbox = SimpleQueue()
        try:
            threading.Thread(target=self.serve, args=[inbox], name="argsortd", daemon=True).start()
        except RuntimeError:
            self.vacancies.release()
            return None
        return inbox

    def run(self, work: Callable[[], None], count: int) -> None:
        """Runs `work` on up to `count` threads, this one among them, so any one run must be able
        to finish the task. A failure is raised without waiting for the rest."""
        outcomes: Outcomes = SimpleQueue()
        helpers = 0
        while helpers < count - 1 and (inbox := self.take_thread()):
            inbox.put((partial(copy_context().run, work), outcomes))  # so it can be cancelled
            helpers += 1
        work()
        for _ in range(helpers):
            if failure := outcomes.get():
                raise failure

    def run_aside(self, work: Callable[[], None], stop: Callable[[], None]) -> None:
        """Waits while another thread does the work. If this one is interrupted, it stops that."""
        if not (inbox := self.take_thread()):
            return work()
        outcomes: Outcomes = SimpleQueue()
        began, ended = threading.Event(), threading.Event()

        def attempt() -> None:
            began.set()
            try:
                work()
            finally:
                ended.set()

        try:
            inbox.put((attempt, outcomes))
            failure = outcomes.get()
        except BaseException:
            stop()
            if began.is_set():  # work that begins after this is stopped at once
                ended.wait()  # or it could yet write to the caller's memory
            raise
        if failure:
            raise failure

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], count: int = 0
    ) -> list[Result]:
        """By default with a thread for each item, if there are enough."""
        left, results = deque(enumerate(items)), {}  # an iterator is not safe to share

        def work() -> None:
            while True:
                try:
                    number, item = left.popleft()
                except IndexError:
                    return
                results[number] = function(item)

        self.run(work, count or len(items))
        return [results[number] for number in range(len(items))]


threads = ThreadPool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=threads.reset)
