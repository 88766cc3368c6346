"""The Python package on a Spark cluster of two executors, and on a store. It must be installed."""

import contextlib
import os
import re
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import hformat
import hformat.spark
import pyarrow as pa
import pytest
from pyspark import TaskContext
from pyspark.sql import SparkSession

from servers import local_files
from tools import HERE

HIVE = HERE.parent / "testdata/hive"
BUCKETED = HIVE / "table-partitioned-bucketed-rcfile"


@pytest.fixture(scope="module")
def spark(tmp_path_factory, start_server):
    folder = tmp_path_factory.mktemp("spark")
    with pytest.MonkeyPatch.context() as patch:
        environment = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_SCALA_VERSION": "2.13", "PYSPARK_PYTHON": sys.executable}
        environment |= {"SPARK_WORKER_DIR": str(folder), **start_server("s3").environment}
        for variable, value in environment.items():
            patch.setenv(variable, value)
        # The JVM keeps the folder that it starts in.
        patch.chdir(folder)
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.warehouse.dir": str(folder / "warehouse"),
        }
        session = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
    with session:
        yield session


@pytest.fixture
def table(tmp_path):
    """Six partitions of three files each."""
    for start in range(0, 180, 60):
        ids = range(start, start + 60)
        rows = pa.table({"id": ids, "at": pa.array(ids, pa.timestamp("ms")), "k": [id % 6 for id in ids]})
        hformat.write(rows, tmp_path / "table", to="parquet", partition_by=["k"], append=True)
    return tmp_path / "table"


def kill_own_executor():
    process = os.getpid()
    for _ in range(2):  # A worker's parent is Python's daemon, and that one's is the executor.
        process = int(Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[1])
    assert b"CoarseGrainedExecutorBackend" in Path(f"/proc/{process}/cmdline").read_bytes()
    os.kill(process, signal.SIGKILL)
    os._exit(1)


@contextlib.contextmanager
def troubled(log):
    """One executor dies after its task has staged its files. Every task also has a twin, whose result is dropped.

    The twins stand for speculative copies, which Spark itself starts only on another host.
    """
    cloudpickle = sys.modules["pyspark"].cloudpickle

    class Command(hformat.spark._Command):
        def attempt(self, task):
            with ThreadPoolExecutor() as pool:
                _, staged = pool.map(super().attempt, [task, task])
            context = TaskContext.get()
            (log / f"{context.partitionId()}-{context.attemptNumber()}").touch()
            if (context.partitionId(), context.attemptNumber()) == (1, 0):
                kill_own_executor()
            return staged

    log.mkdir()
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hformat.spark, "_Command", Command)
        yield
    assert (log / "1-1").exists()


def test_a_conversion_survives_a_lost_executor_and_repeated_tasks(spark, table, tmp_path):
    with troubled(tmp_path / "log"):
        summary = hformat.spark.convert(spark, table, tmp_path / "spread", to="avro")
    assert summary == hformat.convert(table, tmp_path / "alone", to="avro")
    assert local_files(tmp_path / "spread").keys() == local_files(tmp_path / "alone").keys()
    assert pa.table(hformat.scan(tmp_path / "spread")) == pa.table(hformat.scan(table))
    assert sorted(os.listdir(tmp_path)) == ["alone", "log", "spread", "table"]


def test_so_does_a_concatenation_in_place(spark, table, tmp_path):
    shutil.copytree(table, tmp_path / "alone")
    with troubled(tmp_path / "log"):
        report = hformat.spark.concatenate(spark, table)
    assert report == hformat.concatenate(tmp_path / "alone")
    assert (report["files_before"], report["files_after"]) == (18, 6)
    assert local_files(table) == local_files(tmp_path / "alone")


def test_so_do_both_in_a_store(spark, table, store, tmp_path):
    for place in [store.root, tmp_path]:
        hformat.convert(table, f"{place}/t", to="orc")
    with troubled(tmp_path / "log"):
        hformat.spark.convert(spark, table, f"{store.root}/t", append=True)
    hformat.spark.concatenate(spark, f"{store.root}/t", output=f"{store.root}/merged")
    hformat.convert(table, tmp_path / "t", append=True)
    hformat.concatenate(tmp_path / "t", output=tmp_path / "merged")
    for name in ["t", "merged"]:
        assert store.files(name) == local_files(tmp_path / name)
    assert pa.table(hformat.scan(f"{store.root}/merged", where="k = 1")).num_rows == 60


@pytest.mark.parametrize("options", [{}, {"where": "id < 20"}, {"partition_by": ["id"], "where": "id < 5"}])
def test_a_hive_table_comes_out_as_it_does_on_one_machine(spark, tmp_path, options, monkeypatch):
    monkeypatch.chdir(BUCKETED)
    options |= {"ddl": "table.sql", "timezone": "UTC", "to": "orc"}
    for existing in [{}, {"append": True}, {"overwrite": True}]:
        hformat.spark.convert(spark, "data", tmp_path / "spread", **options, **existing)
        hformat.convert("data", tmp_path / "alone", **options, **existing)
        assert local_files(tmp_path / "spread") == local_files(tmp_path / "alone") != {}


def test_a_task_that_fails_raises_its_own_error_and_leaves_the_table_as_it_was(spark, tmp_path):
    for key, text in enumerate(["1\n", "x\n", "y\n"]):
        (tmp_path / f"in/k={key}").mkdir(parents=True)
        (tmp_path / f"in/k={key}/0").write_text(text)
    paths, options = [tmp_path / "in", tmp_path / "out"], {"schema": "n int", "to": "orc", "overwrite": True}
    with pytest.warns(UserWarning, match="column `n`.*: 2"):
        hformat.spark.convert(spark, *paths, **options, bad_values="hive")
    before = local_files(tmp_path / "out")
    with pytest.raises(hformat.BadValueError, match="k=./0, .*row 1, column `n`"):
        hformat.spark.convert(spark, *paths, **options, compression="zlib")
    assert {path: data for path, data in local_files(tmp_path / "out").items() if path[0] != "."} == before
    with pytest.raises(hformat.UsageError, match="only a table's folder"):
        hformat.spark.convert(spark, tmp_path / "in", tmp_path / "one.orc", schema="n int")


@pytest.mark.parametrize("case", ["rcfile-text-nested", "sequencefile-block-gzip", "table-two-level"])
def test_the_data_source_gives_the_rows_of_a_scan(spark, case):
    hformat.spark.register(spark)
    options = {"ddl": str(HIVE / case / "table.sql"), "timezone": "UTC", "allow_loss": True}
    found = spark.read.format("hformat").options(**options).load(str(HIVE / case / "data")).toArrow()
    expected = pa.table(hformat.scan(HIVE / case / "data", **options))
    assert sorted(map(str, found.to_pylist())) == sorted(map(str, expected.to_pylist())) != []


def test_the_data_source_skips_by_where_and_keeps_no_querys_filter_for_the_next(spark, table):
    hformat.spark.register(spark)
    for path in table.glob("k=0/*"):
        path.write_bytes(b"damaged")
    frame = spark.read.format("hformat").options(tasks=2, where="k > 0").load(str(table))
    assert (frame.where("k = 1 AND id >= 60").count(), frame.count()) == (20, 150)
    assert spark.read.format("hformat").option("where", "k = 9").load(str(table)).count() == 0


def test_the_manuals_examples_run(spark, monkeypatch):
    monkeypatch.chdir(spark._jvm.System.getProperty("user.dir"))
    Path("testdata").symlink_to(HIVE.parent)
    exec("".join(re.findall(r"```python\n(.*?)```", (HERE.parent / "docs/spark.md").read_text(), re.DOTALL)), {})
    assert hformat.inspect("sales_orc")["format"] == "orc"
