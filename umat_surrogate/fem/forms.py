"""Compiling forms so that a killed run, or a second run, cannot spoil the cache."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from dolfinx import fem

from umat_surrogate.core.parallel import failing_together
from umat_surrogate.native.compiler import cache_folder, locked


def _compiled(comm: Any, build: Callable[[dict[str, Any]], Any]) -> Any:
    folder = cache_folder() / "forms"
    with ExitStack() as stack:
        with failing_together(comm):
            if comm.rank == 0:
                stack.enter_context(locked(folder / "lock"))
                # FFCx takes a source with no marker for another's work, and waits for it for ever.
                for source in folder.glob("*.c"):
                    if not source.with_suffix(".c.cached").exists():
                        source.unlink()
        return build({"cache_dir": folder})


def form(comm: Any, forms: Any) -> Any:
    return _compiled(comm, lambda options: fem.form(forms, jit_options=options))


def expression(comm: Any, value: Any, points: Any) -> Any:
    return _compiled(comm, lambda options: fem.Expression(value, points, comm, jit_options=options))
