"""A live bar on a terminal, and plain lines in a log."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from umat_surrogate.core.launch import launched_rank

LOG_INTERVAL = 10.0  # seconds
Report = Callable[..., None]  # report(done, total, note="")


@contextmanager
def progress(title: str) -> Iterator[Report]:
    if launched_rank():
        yield lambda *_: None
    elif sys.stderr.isatty() or os.environ.get("TTY_COMPATIBLE") == "1":
        from rich.console import Console
        from rich.progress import Progress, TextColumn

        columns = (*Progress.get_default_columns(), TextColumn("{task.fields[note]}", markup=False))
        with Progress(*columns, console=Console(stderr=True, force_terminal=True)) as bar:
            task = bar.add_task(title, total=None, note="")
            yield lambda done, total, note="": bar.update(
                task, completed=done, total=total, note=note
            )
    else:
        last_time, last_done = -LOG_INTERVAL, None

        def log(done: int, total: int, note: str = "") -> None:
            nonlocal last_time, last_done
            due = done == total or time.monotonic() - last_time >= LOG_INTERVAL
            if due and done != last_done:
                last_time, last_done = time.monotonic(), done
                print(f"{title}: {done}/{total} {note}".rstrip(), file=sys.stderr, flush=True)

        yield log
