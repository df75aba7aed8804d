"""One self-contained HTML page that shows how far a model can be trusted."""

from base64 import b64encode
from dataclasses import replace
from html import escape
from io import BytesIO
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from umat_surrogate.core.errors import SurrogateError
from umat_surrogate.core.figures import panels
from umat_surrogate.core.files import write_text
from umat_surrogate.data.sequences import Sequence, read_sequences
from umat_surrogate.data.yade import DENSITIES, FOLDER, yade_triaxial
from umat_surrogate.element.laws import LAWS, POINTS
from umat_surrogate.learning.replay import replay
from umat_surrogate.learning.resampling import resampled
from umat_surrogate.learning.scores import (
    Ensemble,
    ensemble_scores,
    sequence_errors,
    split_ensembles,
)
from umat_surrogate.materials.model_file import read_model
from umat_surrogate.materials.surrogate import Surrogate
from umat_surrogate.workflows.comparisons import draw_ensemble, draw_envelopes, draw_sequence

MOST_DRAWN = 24  # single sequences; all are in the table
SHIPPED_TESTS = {
    "sand-gru": ("test.h5", "test-grading.h5"),
    "quartz-sand": ("quartz-test.h5", "quartz-test-grading.h5"),
}
_STYLE = """body { font: 15px sans-serif; max-width: 1200px; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse }
td, th { padding: 3px 12px; border-bottom: 1px solid #ddd; text-align: left }
img { max-width: 100% } .missed { background: #fdd }"""


def _table(headers: list[str], rows: list[tuple[list[str], bool]]) -> str:
    """Each row comes with whether it is within its limit."""

    def cells(tag: str, texts: list[str]) -> str:
        return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)

    body = "".join(
        f"<tr{'' if ok else ' class=missed'}>{cells('td', row)}</tr>" for row, ok in rows
    )
    return f"<table><tr>{cells('th', headers)}</tr>{body}</table>"


def _image(figure: Figure, description: str) -> str:
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=80)
    data = b64encode(buffer.getvalue()).decode()
    return f'<p><img alt="{escape(description)}" src="data:image/png;base64,{data}"></p>'


def _ensembles(material: Surrogate, ensembles: list[Ensemble]) -> tuple[str, str]:
    rows, images = [], []
    for group, members in groupby(ensembles, lambda ensemble: ensemble.group):
        tests = list(members)
        figure, axes = panels(2, len(tests), 2.9, 2.4)
        for ensemble, pair in zip(tests, axes.T, strict=True):
            try:
                history = ensemble.predict(material)
            except SurrogateError as error:
                rows.append(([group, ensemble.test, str(error), "", "", "no"], False))
                continue
            draw_ensemble(pair, ensemble, history)
            for quantity, score in ensemble_scores(ensemble, history).items():
                figures = [
                    f"{score.model:.2f}",
                    f"{score.scatter:.2f}",
                    "yes" if score.met else "no",
                ]
                rows.append(([group, ensemble.test, quantity, *figures], score.met))
        figure.suptitle(group, parse_math=False)
        images.append(_image(figure, group))
    page = (
        "<h2>Repeated tests</h2><p>The model (bold) is given the starting stress and void ratio "
        "alone. Errors are RMS distances from the mean of the runs (thin), in per cent of its "
        "peak, or in points of volumetric strain. An error is within the limit if it is no more "
        "than one run's, or than 4 % (10 % for G0, and 0.3 points for volume).</p>"
        + "".join(images)
        + _table(["Specimen", "Test", "Quantity", "Model", "One run", "Within"], rows)
    )
    return page, f"{sum(ok for _, ok in rows)} of {len(rows)} errors are within the tests' scatter."


def _singles(material: Surrogate, sequences: list[Sequence]) -> tuple[str, str]:
    figure, axes = panels(-(-min(len(sequences), MOST_DRAWN) // 2), 4, 3.2, 2.4)
    pairs, rows, errors = iter(axes.reshape(-1, 2)), [], []
    for sequence in sequences:
        if "control" in sequence.about:
            sequence = replace(resampled(sequence), uniformity=None)
        try:
            history = replay(material, sequence)
        except SurrogateError as error:
            rows.append(([sequence.name, str(error), ""], False))
            continue
        errors.append(sequence_errors(sequence, history))
        rows.append(([sequence.name, *(f"{e:.2f}" if e == e else "" for e in errors[-1])], True))
        if (pair := next(pairs, None)) is not None:
            draw_sequence(pair, sequence, history)
    page = (
        "<h2>Single tests</h2><p>The model (bold) follows what each test (thin) controlled. A test "
        "that the model was trained on shows its fit, and not its accuracy.</p>"
        + _image(figure, "single tests")
        + _table(["Test", "Shear stress (% of peak)", "Volumetric strain (points)"], rows)
    )
    return page, f"{len(errors)} of {len(rows)} single tests were followed to their end."


def _laws(material: Surrogate) -> tuple[str, str]:
    found = [law.measure(material, np.random.default_rng(0)) for law in LAWS]
    rows = [
        ([law.statement, f"{value:.2g}", f"{law.limit:g}"], value <= law.limit)
        for law, value in zip(LAWS, found, strict=True)
    ]
    page = f"<h2>Laws of mechanics</h2><p>The worst of {POINTS} random paths.</p>"
    page += _table(["Law", "Measured", "Limit"], rows)
    return page, f"{sum(ok for _, ok in rows)} of {len(rows)} laws hold."


def _envelopes(material: Surrogate) -> str:
    figure, (axes,) = panels(1, 3, 4.2, 4)
    draw_envelopes(axes, material)
    return (
        "<h2>Stress-response envelopes</h2><p>The stresses after equal axisymmetric strain probes "
        "in every direction, from states along a drained test. Each should be a closed curve "
        "round its state, with no loop or jump.</p>" + _image(figure, "response envelopes")
    )


def shipped_tests(about: dict[str, Any]) -> list[Sequence]:
    """They can judge a model only if it learned the same grains."""
    for name, files in SHIPPED_TESTS.items():
        if about.get("dem") and about["dem"] == read_model(name).about["dem"]:
            own = [s for file in files for s in read_sequences(FOLDER.parent / "test-data" / file)]
            yade = [run for density in DENSITIES for run in yade_triaxial(density)]
            return own + (yade if name == "sand-gru" else [])
    return []


def verify(material: Surrogate, data: list[Path], path: Path) -> str:
    """Write the report, and return its summary."""
    sequences = [s for file in data for s in read_sequences(file)]
    ensembles, singles = split_ensembles(sequences or shipped_tests(material.model.about))
    sections = [_ensembles(material, ensembles)] if ensembles else []
    sections += [_singles(material, singles)] if singles else []
    sections = sections or [("", "No tests were compared. Give your own with --data.")]
    sections.append(_laws(material))
    model, title = material.model, escape(f"Verification of {material.name}")
    low, high = model.void_ratio_limits() or model.void_ratios(model.scales.uniformity)
    facts = (
        f"{model.cell.upper()} cell with {sum(w.size for w in model.weights.values()):,} weights, "
        f"for void ratios from {low:.2f} to {high:.2f} and pressures up to "
        f"{model.range.pressure[1]:,.0f} kPa. Compression is positive on this page."
    )
    summary = [line for _, line in sections]
    write_text(
        path,
        f"<!doctype html><html lang=en><meta charset=utf-8><title>{title}</title>"
        f"<style>{_STYLE}</style><h1>{title}</h1><p>{facts}</p><p><b>{' '.join(summary)}</b></p>"
        f"{''.join(page for page, _ in sections)}{_envelopes(material)}</html>",
    )
    return "\n".join([*summary, f"Wrote {path}"])
