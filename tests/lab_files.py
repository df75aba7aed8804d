"""One drained triaxial test, and ways to save and import it."""

import numpy as np

from umat_surrogate.data.import_settings import FileSettings
from umat_surrogate.data.importer import import_file

AXIAL = np.linspace(0, 20, 41)
Q, VOLUME = 300 * AXIAL / (AXIAL + 1), 0.6 * AXIAL / (AXIAL + 1) - 0.15 * AXIAL
HEADINGS = ["Axial strain (%)", "Volumetric strain (%)", "q (kPa)", "σ3′ (kPa)"]
ROWS = [[f"{x:.5f}" for x in row] for row in np.c_[AXIAL, VOLUME, Q, 0 * Q + 100]]


def table(headings=HEADINGS, rows=ROWS, separator=",", above=()):
    return "\n".join([*above, *(separator.join(row) for row in [headings, *rows])]) + "\n"


def imported(tmp_path, text, **settings):
    (tmp_path / "test.csv").write_bytes(text.encode())
    (sequence,) = import_file(tmp_path / "test.csv", FileSettings(**settings))
    return sequence


def of_columns(tmp_path, columns, **settings):
    return imported(tmp_path, text_of(columns), **settings)


CLEAN = {"eps1 [%]": AXIAL, "epsv [%]": VOLUME, "q [kPa]": Q, "sigma3' [kPa]": 0 * Q + 100}


def changed(old, new, values):
    return {key: value for key, value in CLEAN.items() if key != old} | {new: values}


def text_of(columns):
    rows = [list(map(repr, row)) for row in np.column_stack(list(columns.values())).tolist()]
    return table(list(columns), rows)


def assert_is_clean(sequence):
    np.testing.assert_allclose(sequence.strain[:, 2], np.log(1 - AXIAL / 100), atol=1e-7)
    np.testing.assert_allclose(sequence.strain.sum(axis=1), np.log(1 - VOLUME / 100), atol=1e-7)
    np.testing.assert_allclose(sequence.stress[:, 1:3], -np.c_[0 * Q, Q] - 100, atol=1e-5)
