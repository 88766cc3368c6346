import contextlib
import functools
import os
import uuid

import pytest

import servers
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


@pytest.fixture(scope="session")
def start_server(tmp_path_factory):
    """Gives the `s3`, `google`, `azure` or `hdfs` server, which is started when it is first asked for."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda kind: stack.enter_context(getattr(servers, kind)(tmp_path_factory.mktemp(kind))))


@pytest.fixture
def store(request, start_server, monkeypatch):
    """A new folder in a store, by default S3, and an environment that leads only there."""
    server, name = start_server(getattr(request, "param", "s3")), uuid.uuid4().hex
    for variable in [it for it in os.environ if it.startswith(("AWS_", "AZURE_", "GOOGLE_", "HADOOP_"))]:
        monkeypatch.delenv(variable)
    for variable, value in server.environment.items():
        monkeypatch.setenv(variable, value)
    return servers.Server(
        f"{server.root}/{name}",
        server.environment,
        lambda path, data: server.put(f"{name}/{path}", data),
        lambda path: server.files(f"{name}/{path}".rstrip("/")),
    )
