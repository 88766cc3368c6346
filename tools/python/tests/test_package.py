import datetime
import decimal
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.orc
import pytest

import hformat

ROOT = Path(__file__).parents[3]
EVENTS = ROOT / "testdata/hive/orc-snappy-stripes/data/000000_0"
SALES = pa.table(
    {
        "id": [1, 2, 3],
        "--odd, name": ["a", None, "é"],
        "price": pa.array([decimal.Decimal("1.50"), None, decimal.Decimal("-2.25")], pa.decimal128(9, 2)),
        "at": [datetime.datetime(9999, 12, 31), datetime.datetime(1969, 1, 1, 1, 1, 1, 5), None],
        "tags": [["x"], [], None],
    }
)


def test_every_consumer_gets_the_rows_that_pyarrow_reads_itself():
    expected, rows = pyarrow.orc.read_table(EVENTS), hformat.scan(EVENTS)
    assert pa.table(rows) == expected
    assert pl.DataFrame(rows).equals(pl.DataFrame(expected))
    assert pd.DataFrame.from_arrow(rows).equals(expected.to_pandas())
    assert duckdb.sql("FROM rows").fetchall() == duckdb.sql("FROM expected").fetchall()


def test_columns_filters_and_limits_narrow_a_scan():
    rows = hformat.scan(EVENTS, columns=["label", "ID"], where="id >= 6990", limit=2)
    assert pa.table(rows).to_pydict() == {"label": ["row-06990", "row-06991"], "id": [6990, 6991]}


def test_lazy_queries_agree_with_eager_ones():
    eager, lazy = pl.DataFrame(hformat.scan(EVENTS)).lazy(), hformat.scan(EVENTS).lazy()
    queries = [
        lambda frame: frame.filter(pl.col("id") > 6000).select("word").head(5),
        lambda frame: frame.head(10).filter(pl.col("id") > 5),
        lambda frame: frame.select(pl.len()),
        lambda frame: frame.select("label", "id").tail(3),
    ]
    for query in queries:
        assert query(lazy).collect().equals(query(eager).collect())


@pytest.mark.parametrize("producer", [pa.table, pl.DataFrame, duckdb.from_arrow])
def test_pyarrow_reads_what_each_producer_writes(tmp_path, producer):
    assert hformat.write(producer(SALES), tmp_path / "t.parquet", sort_by=["id DESC"])["rows"] == 3
    assert pyarrow.dataset.dataset(tmp_path / "t.parquet").to_table().to_pylist() == SALES.to_pylist()[::-1]
    assert pa.table(hformat.scan(tmp_path / "t.parquet", columns=["--odd, name"]))[0].to_pylist() == ["é", None, "a"]


def test_a_table_is_written_appended_to_inspected_and_merged(tmp_path):
    table = tmp_path / "table"
    for append in [False, True]:
        hformat.write(SALES, table, to="orc", partition_by=["id"], append=append)
    hformat.concatenate(table, not_bucketed=True)
    files = sorted(table.glob("id=*/[0-9]*"))
    assert [hformat.inspect(file)["rows"] for file in files] == [2, 2, 2]
    assert hformat.convert(table, tmp_path / "all.parquet")["rows"] == 6


def test_failures_raise_their_own_exceptions_and_changes_warn(tmp_path):
    (tmp_path / "text").write_text("x\n")
    (tmp_path / "cut").write_bytes(EVENTS.read_bytes()[:5000])
    with pytest.raises(FileNotFoundError):
        hformat.scan(tmp_path / "missing")
    with pytest.raises(hformat.CorruptError, match="cut, byte"):
        hformat.scan(tmp_path / "cut")
    with pytest.raises(hformat.UsageError, match="--were"):
        hformat.scan(EVENTS, were="id = 1")
    with pytest.raises(hformat.BadValueError, match="row 1, column `n`"):
        hformat.convert(tmp_path / "text", tmp_path / "t.orc", schema="n int")
    with pytest.raises(pa.ArrowInvalid, match="row 1, column `n`"):
        pa.table(hformat.scan(tmp_path / "text", schema="n int"))
    with pytest.warns(UserWarning, match="column `n`.*: 1"):
        hformat.convert(tmp_path / "text", tmp_path / "t.orc", schema="n int", bad_values="hive")


def test_a_producer_that_fails_leaves_no_output(tmp_path):
    def batches():
        yield from SALES.to_batches()
        raise RuntimeError("no more")

    with pytest.raises(hformat.Error, match="no more"):
        hformat.write(pa.RecordBatchReader.from_batches(SALES.schema, batches()), tmp_path / "t.orc")
    assert list(tmp_path.iterdir()) == []


def test_ctrl_c_stops_an_endless_job_and_leaves_nothing(tmp_path):
    script = (
        "import itertools, hformat, pyarrow as pa; b = pa.record_batch({'n': range(1000)});"
        "hformat.write(pa.RecordBatchReader.from_batches(b.schema, itertools.repeat(b)), 't.orc')"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stderr=subprocess.PIPE, text=True) as job:
        while not any(tmp_path.iterdir()) and job.poll() is None:
            time.sleep(0.01)
        job.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in job.communicate(timeout=60)[1]
    assert list(tmp_path.iterdir()) == []


def test_the_command_is_installed():
    command = [Path(sys.executable).with_name("hformat"), "cat", EVENTS, "-n1", "--columns=id", "--format=jsonl"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == '{"id":0}\n'


def test_the_manuals_examples_run(tmp_path):
    (tmp_path / "testdata").symlink_to(ROOT / "testdata")
    script = "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL))
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert hformat.inspect(tmp_path / "sales.orc")["rows"] == 400
