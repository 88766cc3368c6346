"""Hive reads what hformat writes, and hformat reads what Hive writes."""

from itertools import product

import fastavro
import pyarrow.orc
import pyarrow.parquet
import pytest

from tables import COMMON, CONTROL_TEXT, FINE_TIMES, NOISE, STRINGS, UNIONS, canonical, exact, table
from tools import Storage, cat, hformat, reading, writing

HADOOP_CODECS = ["none", "deflate", "gzip", "bzip2", "snappy", "lz4", "zstd", "lzo"]
CODECS = {
    "text": [*HADOOP_CODECS, "lzop"],
    "sequencefile": HADOOP_CODECS,
    "rcfile": [codec for codec in HADOOP_CODECS if codec != "bzip2"],
    "orc": ["none", "deflate", "snappy", "lz4", "zstd", "lzo"],
    "avro": ["none", "deflate", "snappy", "bzip2", "zstd", "xz"],
    "parquet": ["none", "gzip", "snappy", "zstd", "lz4"],
}
TEXT, SEQUENCEFILE, RCFILE, ORC, AVRO, PARQUET = FORMATS = [Storage(name) for name in CODECS]
LAZY_BINARY, COLUMNAR = Storage("sequencefile", serde="lazybinary"), Storage("rcfile", serde="columnar")
ROW_FORMATS = [TEXT, SEQUENCEFILE, LAZY_BINARY, RCFILE, COLUMNAR]
ESCAPED = {"escape.delim": "\\", "serialization.escape.crlf": "true"}
RECORDS = {"io.seqfile.compression.type": "RECORD"}
DELIMITED = {"field.delim": ";", "colelction.delim": "~", "mapkey.delim": "^", "serialization.null.format": "nil"}

CASES = {
    "common": (
        COMMON,
        [Storage(name, codec) for name, codecs in CODECS.items() for codec in codecs]
        + [Storage("sequencefile", codec, properties=RECORDS) for codec in HADOOP_CODECS[1:]]
        + [LAZY_BINARY, COLUMNAR, Storage("text", properties=DELIMITED)],
    ),
    "noise": (NOISE, [Storage(name, codec) for name, codecs in CODECS.items() for codec in codecs]),
    "unions": (UNIONS, [*ROW_FORMATS, ORC]),
    "fine-times": (FINE_TIMES, [*ROW_FORMATS, ORC, PARQUET]),
    "control-text": (CONTROL_TEXT, [Storage("text", properties=ESCAPED), LAZY_BINARY, RCFILE, ORC, AVRO, PARQUET]),
    "latin1": (STRINGS, [Storage("text", properties={"serialization.encoding": "ISO-8859-1"})]),
}
each_case = pytest.mark.parametrize(
    ("rows", "storage"),
    [pytest.param(rows, it, id=f"{name}-{it}") for name, (rows, storages) in CASES.items() for it in storages],
)


def convert(hive, folder, rows, source, target, *options):
    """Has Hive write the rows, and hformat convert them."""
    first = hive.write(source.path(folder, "first"), source, rows.schema, rows.rows)
    second = target.path(folder, "second")
    hformat("convert", first, second, *reading(source, rows.schema), *writing(target), *options)
    return second


@each_case
def test_hive_reads_ours(hive, tmp_path, rows, storage):
    path = convert(hive, tmp_path, rows, LAZY_BINARY, storage)
    assert exact(hive.read(path, storage, rows.schema)) == exact(rows.rows)


@each_case
def test_we_read_hives(hive, tmp_path, rows, storage):
    path = hive.write(storage.path(tmp_path, "hives"), storage, rows.schema, rows.rows)
    assert exact(cat(path, storage, rows.schema)) == exact(rows.rows)


@pytest.mark.parametrize(("source", "target"), list(product(FORMATS, FORMATS)), ids=str)
def test_every_pair_converts(hive, tmp_path, source, target):
    path = convert(hive, tmp_path, COMMON, source, target)
    assert exact(cat(path, target, COMMON.schema)) == exact(COMMON.rows)
    assert exact(hive.read(path, target, COMMON.schema)) == exact(COMMON.rows)


@pytest.mark.parametrize(
    "storage",
    [Storage("text", serde="opencsv"), Storage("text", properties={"skip.header.line.count": "2"})],
    ids=str,
)
def test_hive_reads_our_quotes_and_headers(hive, tmp_path, storage):
    path = convert(hive, tmp_path, STRINGS, LAZY_BINARY, storage)
    assert hive.read(path, storage, STRINGS.schema) == STRINGS.rows


@pytest.mark.parametrize("storage", [RCFILE, LAZY_BINARY, ORC, AVRO, PARQUET], ids=str)
def test_a_cluster_in_another_zone_reads_the_same_wall_clock(hive, pacific_hive, tmp_path, storage):
    rows = table(
        {"timestamp": ["2021-01-01 00:00:00", "2021-07-01 12:00:00.5", "2021-11-07 01:30:00"], "date": ["2021-03-14"]}
    )
    path = convert(hive, tmp_path, rows, TEXT, storage, "--out-timezone", "America/Los_Angeles")
    assert pacific_hive.read(path, storage, rows.schema) == rows.rows


def read_elsewhere(path, storage):
    if storage.format == "avro":
        with path.open("rb") as file:
            return list(fastavro.reader(file))
    if storage.format == "orc":
        return pyarrow.orc.read_table(path).to_pylist(maps_as_pydicts="strict")
    return pyarrow.parquet.read_table(path, coerce_int96_timestamp_unit="us").to_pylist(maps_as_pydicts="strict")


@pytest.mark.parametrize("profile", ["hive2", "modern"])
@pytest.mark.parametrize(
    "storage",
    [Storage(name, codec) for name in ["orc", "parquet"] for codec in CODECS[name]]
    + [Storage("avro", codec) for codec in ["none", "deflate", "bzip2", "xz"]],
    ids=str,
)
def test_a_second_reader_agrees(hive, tmp_path, storage, profile):
    # pyarrow's ORC reader counts nanoseconds in 64 bits, which end in 2262.
    rows = [row for row in COMMON.rows if not (row["c15"] or "").startswith("9999")]
    first, second = hive.write(tmp_path / "first", LAZY_BINARY, COMMON.schema, rows), tmp_path / "second"
    options = ["--to", storage.format, "--compression", storage.codec, "--profile", profile]
    hformat("convert", first, second, *reading(LAZY_BINARY, COMMON.schema), *options)
    found = canonical(read_elsewhere(second, storage))
    # ORC stores char with its padding.
    assert exact([{**row, "c12": row["c12"] and row["c12"].rstrip(" ")} for row in found]) == exact(rows)
