"""Handling signals for the length of a block."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager


@contextmanager
def handling(kinds: Sequence[int], handler: Callable[[int], None]) -> Iterator[None]:
    """Python gives signals to the main thread alone, so in any other this does nothing."""
    kinds = kinds if threading.current_thread() is threading.main_thread() else ()
    earlier = [signal.signal(kind, lambda number, _: handler(number)) for kind in kinds]
    try:
        yield
    finally:
        for kind, previous in zip(kinds, earlier, strict=True):
            # None stands for a handler that was set in C, such as PETSc's.
            signal.signal(kind, signal.SIG_DFL if previous is None else previous)


@contextmanager
def signals_noted() -> Iterator[list[int]]:
    """Signals to stop are put off, so that the work can be saved first."""
    noted: list[int] = []

    def note(number: int) -> None:
        noted.append(number)
        signal.signal(number, signal.SIG_DFL)  # a second one does not wait

    with handling((signal.SIGINT, signal.SIGTERM, signal.SIGUSR1), note):
        yield noted
