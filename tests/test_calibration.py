import sys

import numpy as np
import pytest
from helpers import EXAMPLES, ISOTROPIC, SHARED, cli, cli_error, needs_shared, run

import umat_surrogate as us
from umat_surrogate.data.import_settings import FileSettings
from umat_surrogate.data.importer import import_file
from umat_surrogate.element.driver import PointDriver
from umat_surrogate.element.mohr_coulomb_fit import fit_mohr_coulomb
from umat_surrogate.learning.calibration import prepared
from umat_surrogate.learning.scores import errors_by_test
from umat_surrogate.materials.classical import MohrCoulomb
from umat_surrogate.mechanics.programmes import MixedPath, Oedometer, Segment, Triaxial


@pytest.fixture(scope="module")
def karlsruhe():
    return us.load("karlsruhe-sand")


def follow(material, programme, void_ratio):
    start = material.initial_state(ISOTROPIC, void_ratio)
    return PointDriver(material, start).run(programme.legs(ISOTROPIC[0]))


def friction_angle(history):
    major, _, minor = np.sort(history.stress[:, :3]).T
    return np.degrees(np.arcsin(((major - minor) / (major + minor)).max()))


def test_plane_strain_is_a_little_stronger_and_is_marked_as_inherited(karlsruhe):
    plane = MixedPath(segments=[Segment(stress={"11": 0}, strain={"33": 0.15})])
    triaxial, plane = (follow(karlsruhe, programme, 0.74) for programme in (Triaxial(), plane))
    assert 2 < friction_angle(plane) - friction_angle(triaxial) < 7
    measured, inherited = (karlsruhe.fields(h.state[30]) for h in (triaxial, plane))
    assert measured["inherited"] == measured["range"] == 0 and inherited["inherited"] > 0


def test_k0_is_usual_and_reloading_is_stiffer(karlsruhe):
    history = follow(karlsruhe, Oedometer(stresses=[400, 100, 400], records=1), 0.85)
    first, _, again = np.diff(history.strain[:, 2])
    assert 0.3 < history.stress[1, 0] / history.stress[1, 2] < 0.65 and abs(again) < abs(first)


@needs_shared
def test_the_shipped_model_fits_its_own_drained_tests(karlsruhe):
    paths = sorted(SHARED.glob("karl*/TMD-all/*"))
    tests = prepared([s for p in paths for s in import_file(p, FileSettings(stress_unit="kPa"))])
    errors = errors_by_test(karlsruhe, tests).values()
    assert (
        np.mean([e["stress"] for e in errors]) < 3.5 > 10 * np.mean([e["volume"] for e in errors])
    )


def test_from_files_to_a_model(tmp_path):
    assert run([sys.executable, EXAMPLES / "sample_tests.py", tmp_path / "lab"]).returncode == 0
    cli("import", tmp_path / "lab", "--out", tmp_path / "tests.h5")
    assert "not a umat-surrogate model" in cli_error(
        "calibrate", "none.h5", "--out", tmp_path / "tests.h5"
    )
    printed = cli("calibrate", tmp_path / "tests.h5", "--steps", 100, "--out", tmp_path / "a.h5")
    (errors,) = us.load(tmp_path / "a.h5").model.about["errors"].values()
    assert "left out" in printed and errors["stress"] < 10 and errors["volume"] < 1


def test_fitting_mohr_coulomb_to_itself_gives_it_back():
    known = MohrCoulomb(young=40_000, poisson=0.3, friction=34, dilation=6)
    fitted = fit_mohr_coulomb(known.material(), 0.7, 100)
    assert fitted.model_dump() == pytest.approx(known.model_dump())
