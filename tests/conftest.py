import pytest

import umat_surrogate as us
import umat_surrogate.core.launch  # it notes the environment, which must be before MPI starts


@pytest.fixture(scope="session")
def sand():
    return us.load("sand-gru")


@pytest.fixture(scope="session", params=["sand-gru", "sand-lstm"])
def dem_sand(request):
    return us.load(request.param)
