"""Files of test results to one sequences file, with a table and a plot of what was understood."""

from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from umat_surrogate.core.errors import InputError
from umat_surrogate.data.import_settings import ImportSettings
from umat_surrogate.data.importer import import_file
from umat_surrogate.data.sequences import FORMAT, Sequence, write_sequences
from umat_surrogate.data.tables import SPREADSHEETS
from umat_surrogate.mechanics.tensors import IDENTITY, deviator_stress, pressure
from umat_surrogate.workflows.comparisons import draw_sequence
from umat_surrogate.workflows.figures import panels, save

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".data", *SPREADSHEETS)  # of the files in a folder


def _files(paths: list[Path]) -> list[Path]:
    found = []
    for path in paths:
        inside = (p for p in sorted(path.rglob("*")) if p.suffix.lower() in SUFFIXES)
        files = [p for p in inside if p.name[0] not in ".~"] if path.is_dir() else [path]
        if not files:
            raise InputError(f"No file in {path} ends in any of: {', '.join(SUFFIXES)}.")
        found += files
    return list({path.resolve(): path for path in found}.values())


def import_files(paths: list[Path], settings: ImportSettings) -> list[Sequence]:
    """Every fault is named at once, and a single one means that nothing is imported."""
    files, sequences, faults = _files(paths), [], []
    stems = Counter(path.stem for path in files)
    for path in files:
        name = path.stem if stems[path.stem] == 1 else f"{path.absolute().parent.name}-{path.name}"
        try:
            sequences += import_file(path, settings.of(path.absolute()), name)
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise InputError("\n".join([*faults, "Settings go in a TOML file, given with --settings."]))
    return sequences


def describe(sequences: list[Sequence]) -> str:
    width = max(len(sequence.name) for sequence in sequences)
    titles = ("records", "e0", "p0 (kPa)", "max q (kPa)", "last εa (%)", "last εv (%)")
    lines = [f"{'test':{width}}  {'kind':9}" + "".join(f"{title:>13}" for title in titles)]
    understood = defaultdict(list)
    for s in sequences:
        figures = (
            s.void_ratio[0], pressure(s.stress[0]), deviator_stress(s.stress).max(),
            -100 * s.strain[-1, 2], -100 * s.strain[-1] @ IDENTITY,
        )  # fmt: skip
        cells = "".join(
            f"{value + 0:13.4g}" if np.isfinite(value) else f"{'-':>13}" for value in figures
        )
        lines.append(f"{s.name:{width}}  {s.about['control']:9}{len(s):13}{cells}")
        columns = ", ".join(f"{key} = '{heading}'" for key, heading in s.about["columns"].items())
        for note in (f"columns: {columns}", *s.about["notes"]):
            understood[note].append(s.name)
    for note, names in understood.items():
        lines.append(f"{'All' if len(names) == len(sequences) else ', '.join(names)}: {note}")
    return "\n".join(lines)


def run_import(paths: list[Path], settings: ImportSettings, output: Path) -> str:
    if output.suffix != ".h5":
        raise InputError(f"--out must name an .h5 file, and not {output}.")
    FORMAT.check_writable(output)
    sequences = import_files(paths, settings)
    kinds = list(dict.fromkeys(sequence.about["control"] for sequence in sequences))
    figure, axes = panels(len(kinds), 2, 5.5, 3.6)
    for sequence in sequences:
        draw_sequence(axes[kinds.index(sequence.about["control"])], sequence)
    for kind, (axis, _) in zip(kinds, axes, strict=True):
        axis.set_title(f"{kind} (compression positive)")
    write_sequences(output, sequences)
    save(figure, output.with_suffix(".png"))
    return (
        f"{describe(sequences)}\nWrote {output}. Check the curves in {output.with_suffix('.png')}."
    )
