import os

# Before NumPy starts its threads: the tests run side by side, and some start ranks of their own.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest

import umat_surrogate as us
import umat_surrogate.core.launch  # it notes the environment, which must be before MPI starts


@pytest.fixture(scope="session")
def sand():
    return us.load("sand-gru")


@pytest.fixture(scope="session", params=["sand-gru", "sand-lstm"])
def dem_sand(request):
    return us.load(request.param)
