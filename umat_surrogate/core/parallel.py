"""Failing together under MPI, so that no rank is left waiting for one that has stopped."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from umat_surrogate.core.errors import SurrogateError


@contextmanager
def failing_together(comm: Any) -> Iterator[None]:
    """If the block fails on any rank, raise that error on all. It must not communicate."""
    failure: Exception | None = None
    try:
        yield
    except (SurrogateError, OSError) as error:
        failure = error
    if comm.size > 1 and comm.allreduce(failure is not None):
        failure = next(error for error in comm.allgather(failure) if error is not None)
    if failure is not None:
        raise failure
