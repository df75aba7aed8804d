"""Figures without pyplot, so that no window or global state is involved."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from umat_surrogate.core.files import atomic_path

MODEL_COLOURS = ("tab:blue", "tab:orange", "tab:green")


def panels(rows: int, columns: int, width: float = 4.2, height: float = 3.4) -> tuple[Figure, Any]:
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def save(figure: Figure, path: Path) -> Path:
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=110)
    return path
