import datetime
import decimal
import math
import random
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


def random_condition(generator, frame, depth=0):
    if depth < 3 and generator.random() < 0.6:
        left, right = (random_condition(generator, frame, depth + 1) for _ in range(2))
        return generator.choice([left & right, left | right, ~left, ~(left & right), ~(left | right)])
    name = generator.choice(frame.columns)
    column, values = pl.col(name), generator.sample(frame[name].to_list(), 3)
    low, high = (pl.lit(value, frame.schema[name]) for value in values[:2])
    tests = [column == low, column != low, column < low, low <= column, column > low, column >= low, column.is_null()]
    tests += [
        column.is_not_null(),
        column.eq_missing(low),
        column.is_in(pl.Series(values, dtype=frame.schema[name]).implode()),
    ]
    tests += [column.is_between(low, high, generator.choice(["both", "left", "right", "none"]))]
    if frame.schema[name] == pl.String:
        tests += [column.str.starts_with((values[0] or "")[:2]), column.str.len_bytes() > 1]
    if frame.schema[name].is_numeric():
        tests += [column > 0.1, column <= 1, column + 1 == 2]
    return generator.choice(tests)


def test_pushed_filters_give_the_rows_that_polars_own_would(tmp_path):
    generator, moment = random.Random(1), datetime.datetime(1969, 12, 31, 23, 59, 58, 5)
    choices = {
        "int`s": (pl.Int32, [-(2**31), 0, 1, 2]),
        "f": (pl.Float32, [0.1, 1.0, -0.0, 0.0, math.nan, math.inf]),
        "F": (pl.Float64, [0.1, 1e300, -0.0, 0.0, math.nan, -math.inf]),
        "money": (pl.Decimal(9, 2), [decimal.Decimal(text) for text in ["0.10", "1.00", "-7.25"]]),
        "text": (pl.String, ["", "a", "a ", "a%", "ab", "a\\", "a\\%", "it's", "é", "\U0001f600", "\uffff"]),
        "bytes": (pl.Binary, [b"", b"\0", b"\xff"]),
        "flag": (pl.Boolean, [True, False]),
        "day": (
            pl.Date,
            [datetime.date.min, datetime.date(1582, 10, 10), datetime.date(2024, 1, 31), datetime.date.max],
        ),
        "at": (pl.Datetime("us"), [moment, moment.replace(microsecond=0), datetime.datetime.max]),
        "instant": (pl.Datetime("ns", "UTC"), [0, 1, 1000, 10**18]),
    }
    columns = [pl.Series(name, generator.choices([*values, None], k=200), ty) for name, (ty, values) in choices.items()]
    pl.DataFrame(columns).write_parquet(tmp_path / "t.parquet", row_group_size=4)
    rows = hformat.scan(tmp_path / "t.parquet")
    frame = pl.DataFrame(rows)
    for _ in range(500):
        condition = random_condition(generator, frame)
        assert rows.lazy().filter(condition).collect().equals(frame.filter(condition)), condition


def test_a_lazy_filter_skips_partitions_and_stripes_but_comes_after_a_limit(tmp_path):
    for key, data in [("a", EVENTS.read_bytes()), ("b", EVENTS.read_bytes())]:
        (tmp_path / f"k={key}").mkdir()
        # Damage in the first of three stripes shows whether it is read.
        (tmp_path / f"k={key}/0").write_bytes(data[:3] + bytes(30_000) + data[30_003:] if key == "a" else data)
    lazy, id, key = hformat.scan(tmp_path).lazy(), pl.col("id"), pl.col("k")
    skipping = [
        key == "b",
        key.is_in(["b"]),
        key.str.starts_with("b"),
        ~(key < "b"),
        key.is_null(),
        id.is_between(4000, 4001),
    ]
    skipping += [(id > 6997) & (id % 2 == 0), (id == 5000) | (key != "a")]
    assert [lazy.filter(it).collect().height for it in skipping] == [7000, 7000, 7000, 7000, 0, 4, 2, 7001]
    with pytest.raises((hformat.CorruptError, pl.exceptions.ComputeError), match="k=a"):
        lazy.filter((id > 6997) | (id % 2 == 0)).collect()
    assert hformat.scan(EVENTS, limit=10).lazy().filter(id > 7).collect()["id"].to_list() == [8, 9]


def test_a_lazy_filter_keeps_the_columns_of_the_partitions_that_it_rules_out(tmp_path):
    for key, table in [(1, pa.table({"n": pa.array([1], pa.int32())})), (2, pa.table({"n": [2], "more": ["x"]}))]:
        hformat.write(table, tmp_path / f"k={key}/0.orc")
    lazy = hformat.scan(tmp_path).lazy()
    assert lazy.filter(pl.col("k") == 1).collect().equals(lazy.collect().head(1))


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


def test_a_salvage_writes_its_output_and_then_raises(tmp_path):
    assert hformat.convert(EVENTS, tmp_path / "whole.parquet", salvage=True)["left_out"] == []
    damaged = tmp_path / "damaged.orc"
    damaged.write_bytes(EVENTS.read_bytes()[:100] + bytes(20_000) + EVENTS.read_bytes()[20_100:])
    with pytest.raises(hformat.IncompleteError, match="damaged.orc, from byte 3 ") as raised:
        hformat.convert(damaged, tmp_path / "rest.orc", salvage=True)
    assert [(it["first_row"], it["rows"]) for it in raised.value.result["left_out"]] == [(0, 3000)]
    assert pyarrow.orc.read_table(tmp_path / "rest.orc") == pyarrow.orc.read_table(EVENTS).slice(3000)
    with pytest.raises(hformat.UsageError, match="only convert"):
        hformat.scan(damaged, salvage=True)
