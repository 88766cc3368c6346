import pytest

from tools import Hive


@pytest.fixture(scope="session")
def hive(tmp_path_factory):
    hive = Hive(tmp_path_factory.mktemp("hive"))
    yield hive
    hive.close()


@pytest.fixture(scope="session")
def pacific_hive(tmp_path_factory):
    hive = Hive(tmp_path_factory.mktemp("hive"), "America/Los_Angeles")
    yield hive
    hive.close()
