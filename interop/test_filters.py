"""Filters find the same rows as DuckDB's, with and without statistics to skip by."""

import datetime
import decimal
import random

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tools import hformat, parse_rows

ROWS = 3000
EPOCH = datetime.datetime(1969, 12, 1)
WORDS = ["", "a", "ab", "a%b", "a_b", "b", "it's", "É", "漢字", "z z"]
FLOATS = [0.0, -0.0, 0.1, 1e30, float("nan"), float("inf"), float("-inf")]

# Each column's type, a value for a row, and a literal near a row's value. Most rise, so that bounds can skip.
COLUMNS = {
    "tiny": (pa.int8(), lambda r, i: i // 12 - 125, lambda r, i: f"{i // 9 - 160}{r.choice(['', '.5'])}"),
    "big": (pa.int64(), lambda r, i: r.randrange(50) + 2**62, lambda r, i: str(r.randrange(50) + 2**62)),
    "money": (
        pa.decimal128(9, 2),
        lambda r, i: decimal.Decimal(i - 1500) / 100,
        lambda r, i: f"{(i - 1500) / 100:.2f}{r.choice(['', '0', '1'])}",
    ),
    "single": (pa.float32(), lambda r, i: i / 10, lambda r, i: f"{i / 10:.1f}"),
    "wide": (
        pa.float64(),
        lambda r, i: r.choice(FLOATS) if i % 400 < 20 else i / 8,
        lambda r, i: r.choice([str(i / 8), "0", "1e30", "'NaN'", "'-Infinity'"]),
    ),
    "word": (pa.string(), lambda r, i: WORDS[i // 300], lambda r, i: "'" + r.choice(WORDS).replace("'", "''") + "'"),
    "day": (
        pa.date32(),
        lambda r, i: (EPOCH + datetime.timedelta(days=i // 7)).date(),
        lambda r, i: f"DATE '{(EPOCH + datetime.timedelta(days=i // 7)).date()}'",
    ),
    "moment": (
        pa.timestamp("us"),
        lambda r, i: EPOCH + datetime.timedelta(hours=i, microseconds=i),
        lambda r, i: f"TIMESTAMP '{EPOCH + datetime.timedelta(hours=i, microseconds=i + r.randrange(2))}'",
    ),
    "flag": (pa.bool_(), lambda r, i: i > 1000, lambda r, i: r.choice(["TRUE", "FALSE"])),
}


def condition(rng):
    name = rng.choice([*COLUMNS, "point.x"])

    def literal():
        return "NULL" if rng.random() < 0.04 else COLUMNS.get(name, COLUMNS["tiny"])[2](rng, rng.randrange(ROWS))

    negation = rng.choice(["", "", "NOT "])
    return rng.choice(
        [
            f"{name} {rng.choice(['=', '<>', '<', '<=', '>', '>='])} {literal()}",
            f"{literal()} {rng.choice(['=', '<', '>='])} {name}",
            f"{name} {negation}IN ({literal()}, {literal()})",
            f"{name} {negation}BETWEEN {literal()} AND {literal()}",
            f"{name} IS {negation}NULL",
            f"word {negation}LIKE '{rng.choice(['a%', '%b', 'a_b', '_', '%字', '%z%z', ''])}'",
            rng.choice(["tiny < money", "day >= moment", "flag"]),
        ]
    )


def predicate(rng, depth=2):
    if depth == 0 or rng.random() < 0.4:
        return condition(rng)
    left, right = predicate(rng, depth - 1), predicate(rng, depth - 1)
    return rng.choice([f"({left}) AND ({right})", f"({left}) OR ({right})", f"NOT ({left})"])


@pytest.fixture(scope="module")
def rows():
    rng = random.Random(1)

    def column(kind, value):
        return pa.array([None if i // 500 % 2 and rng.random() < 0.1 else value(rng, i) for i in range(ROWS)], kind)

    columns = {name: column(kind, value) for name, (kind, value, _) in COLUMNS.items()}
    point = column(pa.struct({"x": pa.int32()}), lambda r, i: {"x": None if i % 97 == 0 else i // 12 - 125})
    return pa.table({"id": range(ROWS), **columns, "point": point})


@pytest.mark.parametrize("name", ["pyarrow.parquet", "ours.parquet", "ours.orc", "ours.jsonl"])
def test_filters_agree_with_duckdb(rows, tmp_path, name):
    source, path = tmp_path / "pyarrow.parquet", tmp_path / name
    pq.write_table(rows, source, row_group_size=1000, max_rows_per_page=100, write_page_index=True)
    reading = []
    if name.endswith("jsonl"):
        hformat("convert", source, path)
        (tmp_path / "t.sql").write_text(hformat("schema", source))
        reading = ["--ddl", tmp_path / "t.sql"]
    elif path != source:
        filtered = "tiny,big,money,single,wide,word,day,moment"
        hformat("convert", source, path, "--bloom-filter", filtered, "--out-property", "orc.row.index.stride=100")
    # Its own table, so that DuckDB's answer rests on no file's statistics.
    database = duckdb.connect()
    database.from_arrow(rows).create("t")
    rng, matched = random.Random(name), 0
    for _ in range(300):
        text = predicate(rng)
        expected = [row[0] for row in database.sql(f"SELECT id FROM t WHERE {text} ORDER BY id").fetchall()]
        found = parse_rows(hformat("cat", path, *reading, "--columns", "id", "--format", "jsonl", "--where", text))
        assert [row["id"] for row in found] == expected, text
        matched += 0 < len(expected) < ROWS
    assert matched > 150
