"""Files of test results to one sequences file, with a table and a plot of what was understood."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from umat_surrogate.core.errors import InputError
from umat_surrogate.core.figures import panels, save
from umat_surrogate.data.conditions import Listed, listed_in
from umat_surrogate.data.import_settings import FileSettings, ImportSettings
from umat_surrogate.data.importer import import_file
from umat_surrogate.data.readings import NoTest, UnknownColumns, tables_of
from umat_surrogate.data.sequences import FORMAT, Sequence, write_sequences
from umat_surrogate.data.tables import NoTable
from umat_surrogate.data.workbooks import SPREADSHEETS
from umat_surrogate.mechanics.tensors import IDENTITY, axisymmetric, deviator_stress, pressure
from umat_surrogate.workflows.comparisons import draw_sequence

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".data", *SPREADSHEETS)  # of the files in a folder
MAX_LIST_BYTES = 2**17  # a larger file is not looked at as a list of tests


def _files(paths: list[Path]) -> list[Path]:
    found = []
    for path in paths:
        inside = (p for p in sorted(path.rglob("*")) if p.suffix.lower() in SUFFIXES)
        files = [p for p in inside if p.name[0] not in ".~"] if path.is_dir() else [path]
        if not files:
            raise InputError(f"No file in {path} ends in any of: {', '.join(SUFFIXES)}.")
        found += files
    return list({path.resolve(): path for path in found}.values())


def _lists_of_tests(files: dict[Path, FileSettings]) -> tuple[dict[Path, Listed], list[Path]]:
    """What the lists among the files say of the others in their folder, and which are lists."""
    listed: dict[Path, Listed] = {}
    lists = []
    folders: dict[Path, dict[str, Path]] = defaultdict(dict)
    for path in files:
        folders[path.absolute().parent][path.stem] = path
    for path, settings in files.items():
        beside = folders[path.absolute().parent]
        if len(beside) < 2 or not path.is_file() or path.stat().st_size > MAX_LIST_BYTES:
            continue
        try:
            table, *others = tables_of(path, FileSettings(encoding=settings.encoding)).values()
        except InputError:
            continue  # importing it will name the fault
        found = None if others else listed_in(table, beside.keys() - {path.stem}, path.name)
        if found is not None:
            listed |= {beside[stem]: conditions for stem, conditions in found.items()}
            lists.append(path)
    return listed, lists


def _unmatched_patterns(
    settings: ImportSettings, imported: dict[Path, list[Sequence]], files: list[Path]
) -> list[str]:
    """Settings may cover more files than are imported. A likely slip in a pattern is refused."""
    used = {pattern for path in files for pattern in settings.patterns_of(path.absolute())}
    unmatched = [pattern for pattern in settings.files if pattern not in used]
    for path, sequences in imported.items():
        lacking = {"void_ratio"} if np.isnan(sequences[0].void_ratio[0]) else set()
        for pattern in [] if settings.patterns_of(path.absolute()) else unmatched:
            keys = settings.files[pattern].model_fields_set & (settings.model_fields_set | lacking)
            if keys:
                raise InputError(
                    f'files."{pattern}" matches no file, and {path} matches no pattern. If its '
                    f"`{min(keys)}` is meant for that file, mend the pattern. If not, drop it."
                )
    return [f"No file matches {', '.join(unmatched)}, of `files`."] if unmatched else []


def _share_packings(sequences: list[Sequence]) -> list[Sequence]:
    """A raw file and its processed copy must not fall on both sides of a split."""
    first: dict[bytes, Sequence] = {}
    shared = []
    for sequence in sequences:
        rounded = np.round([1e5 * sequence.strain[:, 2], 10 * sequence.stress[:, 2]]) + 0.0
        original = first.setdefault(rounded.tobytes(), sequence)
        if original is not sequence:
            sequence.about["notes"].append(f"it is the same record as {original.name}")
        shared.append(replace(sequence, packing=original.packing))
    return shared


def import_files(
    paths: list[Path], settings: ImportSettings, remark: Callable[[str], None] = lambda _: None
) -> list[Sequence]:
    """Every fault is named at once, and a single one means that nothing is imported.

    In a folder, a file that is plainly no test is passed over, with a `remark`.
    """
    found = _files(paths)
    files = {path: own for path in found if not (own := settings.of(path.absolute())).skip}
    listed, lists = _lists_of_tests(files)
    stems = Counter(path.stem for path in files)
    imported = {}
    faults: list[str] = []
    others: list[str] = []
    for path, own in files.items():
        name = path.stem if stems[path.stem] == 1 else f"{path.absolute().parent.name}-{path.name}"
        try:
            if path not in lists:
                imported[path] = import_file(path, own, name, listed.get(path))
        except InputError as error:
            is_other = isinstance(error, NoTest | NoTable) and path not in paths
            (others if is_other and type(error) is not UnknownColumns else faults).append(
                str(error)
            )
    if faults or not imported:
        advice = "Settings go in a TOML file, given with --settings. `skip` leaves a file out."
        raise InputError("\n".join([*(faults or others or ["No file holds a test."]), advice]))
    for text in _unmatched_patterns(settings, imported, found):
        remark(text)
    for text in others:
        remark(f"Passed over {text.partition(' Set `')[0]}")
    return _share_packings([sequence for found in imported.values() for sequence in found])


def _as_triaxial(sequence: Sequence) -> Sequence:
    """For the table and the plot. A plane-strain test lacks σ2, so its q is σ1 − σ3."""
    if sequence.about["control"] != "plane-strain":
        return sequence
    stress = axisymmetric(sequence.stress[:, 2], sequence.stress[:, 0])
    return replace(sequence, stress=stress, about={"control": "drained"})


def describe(sequences: list[Sequence]) -> str:
    width = max(len(sequence.name) for sequence in sequences)
    titles = ("records", "e0", "p0 (kPa)", "max q (kPa)", "last εa (%)", "last εv (%)")
    lines = [f"{'test':{width}}  {'kind':12}" + "".join(f"{title:>13}" for title in titles)]
    understood = defaultdict(list)
    for s in sequences:
        stress = _as_triaxial(s).stress
        figures = (
            s.void_ratio[0], pressure(stress[0]), deviator_stress(stress).max(),
            -100 * s.strain[-1, 2], -100 * s.strain[-1] @ IDENTITY,
        )  # fmt: skip
        cells = "".join(
            f"{value + 0:13.4g}" if np.isfinite(value) else f"{'-':>13}" for value in figures
        )
        lines.append(f"{s.name:{width}}  {s.about['control']:12}{len(s):13}{cells}")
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
    remarks: list[str] = []
    sequences = import_files(paths, settings, remarks.append)
    kinds = list(dict.fromkeys(sequence.about["control"] for sequence in sequences))
    figure, axes = panels(len(kinds), 2, 5.5, 3.6)
    for sequence in sequences:
        draw_sequence(axes[kinds.index(sequence.about["control"])], _as_triaxial(sequence))
    for kind, (axis, _) in zip(kinds, axes, strict=True):
        axis.set_title(f"{kind} (compression positive)")
    write_sequences(output, sequences)
    save(figure, output.with_suffix(".png"))
    wrote = f"Wrote {output}. Check the curves in {output.with_suffix('.png')}."
    return "\n".join([describe(sequences), *remarks, wrote])
