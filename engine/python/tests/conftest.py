import pytest

import tenon


@pytest.fixture
def warehouse(tmp_path):
    return tmp_path / "warehouse"


@pytest.fixture
def db(warehouse):
    with tenon.connect(warehouse, threads=2) as connection:
        yield connection
