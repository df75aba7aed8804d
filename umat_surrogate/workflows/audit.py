"""How wrong a model was on the paths that a finished solve took, judged by the DEM."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from umat_surrogate.core.errors import ConvergenceError, InputError
from umat_surrogate.core.figures import panels, save
from umat_surrogate.core.files import write_table
from umat_surrogate.core.measures import rms
from umat_surrogate.core.parallel import failing_together
from umat_surrogate.data.sequences import Sequence, read_sequences
from umat_surrogate.dem.batch import run_jobs
from umat_surrogate.dem.replay import replay_job
from umat_surrogate.element.laboratory import component_columns
from umat_surrogate.learning.replay import replay
from umat_surrogate.materials.surrogate import Surrogate, load
from umat_surrogate.mechanics.tensors import DUAL_BASIS, IDENTITY, deviator_stress, shear_strain


def _distances(model: np.ndarray, runs: np.ndarray) -> tuple[float, float]:
    """RMS from the mean of the runs: of the model, and of one run. The last axis is a vector."""
    mean, norm = runs.mean(axis=0), np.linalg.norm
    scatter = np.mean([rms(norm(run - mean, axis=-1)) for run in runs]) if len(runs) > 1 else np.nan
    return rms(norm(model - mean, axis=-1)), float(scatter)


def _compare(material: Surrogate, runs: list[Sequence], axes: Any) -> dict[str, float]:
    histories = [replay(material, run) for run in runs]
    stress, strain = (np.mean([getattr(h, k) for h in histories], 0) for k in ("stress", "strain"))
    dem_stress, dem_strain = np.array([r.stress for r in runs]), np.array([r.strain for r in runs])
    peak = np.linalg.norm(dem_stress.mean(axis=0) @ DUAL_BASIS.T, axis=1).max()
    shear = _distances(stress @ DUAL_BASIS.T, dem_stress @ DUAL_BASIS.T)
    volume = _distances(strain @ IDENTITY[:, None], dem_strain @ IDENTITY[:, None])
    travelled = 100 * np.cumsum(shear_strain(np.diff(strain, axis=0, prepend=strain[:1])))
    for axis, dem, model in (
        (axes[0], deviator_stress(dem_stress), deviator_stress(stress)),
        (axes[1], -100 * dem_strain @ IDENTITY, -100 * strain @ IDENTITY),
    ):
        axis.plot(travelled, dem.T, color="grey", linewidth=0.8)
        axis.plot(travelled, model, linewidth=2)
        axis.set(xlabel="shear strain travelled (%)")
    axes[0].set(ylabel="q (kPa)", title=runs[0].about["point"])
    axes[1].set(ylabel="εv (%), compression positive")
    return {
        "stress_error": 100 * shear[0] / peak,
        "stress_scatter": 100 * shear[1] / peak,
        "volume_error": 100 * volume[0],
        "volume_scatter": 100 * volume[1],
    }


def _report(material: Surrogate, paths: list[Sequence], replays: Path, stem: Path) -> str:
    everything = read_sequences(replays)
    pairs = [(p, [s for s in everything if s.about["point"] == p.name]) for p in paths]
    pairs = [(path, runs) for path, runs in pairs if runs]
    figure, axes = panels(-(-len(pairs) // 2), 4, 3.4, 2.5)
    rows = [
        {"point": path.name, **dict(zip("xyz", path.about["position"], strict=False))}
        | _compare(material, runs, pair)
        for (path, runs), pair in zip(pairs, axes.reshape(-1, 2), strict=False)
    ]
    figure.suptitle(f"{material.name} (bold) over its DEM replays (thin)", parse_math=False)
    save(figure, Path(f"{stem}.png"))
    write_table(Path(f"{stem}.csv"), {key: [row[key] for row in rows] for key in rows[0]})

    def mean(kind: str) -> str:
        stress, volume = (np.mean([r[f"{k}_{kind}"] for r in rows]) for k in ("stress", "volume"))
        if np.isnan(stress):
            return "not known from one packing"
        return f"{stress:.2g} % of the peak shear stress and {volume:.2g} points of volume"

    return (
        f"On {len(rows)} of {len(paths)} paths, the RMS distance of {material.name} from the DEM's "
        f"mean is {mean('error')}.\nThat of one DEM run is {mean('scatter')}.\n"
        f"Wrote {stem}.csv and its plot. To fine-tune, train on {replays}."
    )


def _read_paths(results: Path, first: int, count: int) -> list[Sequence]:
    if not (results / "paths.h5").is_file():
        raise InputError(f"{results} is not the folder of a finished solve with a trained model.")
    paths = read_sequences(results / "paths.h5")
    if first >= len(paths):
        raise InputError(f"--skip {first} leaves none of the {len(paths)} paths.")
    return paths[first : first + count]


def audit(
    results: Path,
    model: str | None,
    selection: tuple[int, int],
    repeats: int,
    comm: Any,
    report: Callable[[int, int], None],
) -> str:
    """`selection` is how many paths to skip and to take. `model` stands in for the solve's own."""
    folder, summaries = results / "audit", []
    with failing_together(comm):
        paths = _read_paths(results, *selection)
        for path in paths if comm.rank == 0 else ():
            write_table(folder / f"{path.name}.csv", component_columns(path.stress, path.strain))
    for source in dict.fromkeys(path.about["model"] for path in paths):
        own = [path for path in paths if path.about["model"] == source]
        with failing_together(comm):
            material = load(model or source)
            known = material.identity, material.former_identity
            if not model and own[0].about["fingerprint"] not in known:
                raise InputError(f"{source} has changed since the solve. Name it with --model.")
        if (dem := material.model.about.get("dem")) is None:
            summaries.append(
                f"{material.name} did not come from our DEM, so that cannot judge it. The paths of "
                f"{len(own)} points are in {folder}, to run in your own laboratory or code."
            )
            continue
        jobs = [replay_job(path, dem, repeat) for path in own for repeat in range(repeats)]
        digest = hashlib.sha256(repr([job.tests[0].identity for job in jobs]).encode()).hexdigest()
        replays = folder / f"replays-{digest[:8]}.h5"
        try:
            if not comm.bcast(replays.exists()):
                run_jobs(jobs, replays, comm, report)
        except ConvergenceError as error:
            if not comm.bcast(replays.exists()):
                raise
            summaries.append(str(error))
        with failing_together(comm):
            if comm.rank == 0:
                stem = folder / f"{material.name}-{digest[:8]}"
                summaries.append(_report(material, own, replays, stem))
    return "\n".join(summaries)
