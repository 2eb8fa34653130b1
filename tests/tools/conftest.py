import pytest

from support.bench import Bench


@pytest.fixture
def bench(settings, workspace):
    return Bench(settings, workspace)
