"""Other engines read the tables that hformat writes, and Hive reads what it concatenates."""

import json

import duckdb
import pyarrow.dataset
import pyarrow.parquet
import pytest
from pyspark.sql import SparkSession

from tables import COMMON
from tools import Storage, hformat, parse_rows

CITIES = ["Oslo", "São Paulo", "a/b", "100%", "k=v", "12:30", "it's", None]
ROWS = [{"id": row, "name": f"é{row}", "city": CITIES[row % 8], "hour": row // 8 % 2} for row in range(48)]
SCHEMA = "id int, name string, city string, hour int"
FORMATS = ["text", "sequencefile", "rcfile", "orc", "avro", "parquet"]
STORAGES = [
    *[Storage(name, codec) for name in FORMATS for codec in ["none", "snappy"]],
    Storage("text", "gzip"),
    Storage("text", "bzip2"),
    Storage("sequencefile", "deflate", properties={"io.seqfile.compression.type": "RECORD"}),
    Storage("rcfile", serde="columnar"),
]


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    home = tmp_path_factory.mktemp("spark")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("LC_ALL", "C.UTF-8")
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.sql.shuffle.partitions": "1",
            "spark.sql.warehouse.dir": str(home / "warehouse"),
            "spark.driver.extraJavaOptions": f"-Dderby.system.home={home}",
        }
        session = SparkSession.builder.master("local[2]").config(map=settings).enableHiveSupport().getOrCreate()
    session.sparkContext.setLogLevel("ERROR")
    yield session
    session.stop()


def write_table(folder, name, *options):
    source = folder / "rows.jsonl"
    source.write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    hformat("convert", source, folder / name, "--schema", SCHEMA, *options)
    return folder / name


def by_id(rows):
    return sorted(rows, key=lambda row: row["id"])


@pytest.mark.parametrize("name", FORMATS)
def test_spark_registers_and_reads_a_partitioned_table(spark, tmp_path, name):
    table = write_table(tmp_path, f"sales_{name}", "--to", name, "--partition-by", "city,hour", "--profile", "hive2")
    columns = ["--schema", SCHEMA] if name in FORMATS[:3] else []
    for statement in hformat("schema", table, *columns).split(";\n")[:-1]:
        spark.sql(statement)
    # Through Hive's SerDes, Spark shows a NULL string partition by its folder's name, as Hive does.
    null = None if name in ["orc", "parquet"] else "__HIVE_DEFAULT_PARTITION__"
    expected = [{**row, "city": row["city"] or null} for row in ROWS]
    assert by_id(row.asDict() for row in spark.table(table.name).collect()) == expected


def test_our_buckets_are_those_that_spark_writes_for_hive(spark, tmp_path):
    ddl = f"CREATE TABLE bucketed ({SCHEMA}) CLUSTERED BY (name, id) INTO 5 BUCKETS STORED AS ORC"
    spark.sql(f"{ddl} LOCATION '{tmp_path}/theirs'")
    spark.createDataFrame([tuple(row.values()) for row in ROWS], SCHEMA).write.insertInto("bucketed")
    (tmp_path / "table.sql").write_text(ddl)
    ours = write_table(tmp_path, "ours", "--out-ddl", tmp_path / "table.sql")
    for bucket in range(5):
        theirs = parse_rows(hformat("cat", *tmp_path.glob(f"theirs/{bucket:05}_0_*"), "--format", "jsonl"))
        assert by_id(parse_rows(hformat("cat", ours / f"{bucket:06}_0", "--format", "jsonl"))) == by_id(theirs)


@pytest.mark.parametrize("name", ["orc", "parquet"])
def test_pyarrow_reads_a_partitioned_table(tmp_path, name):
    table = write_table(tmp_path, "t", "--to", name, "--partition-by", "city,hour", "--bucket-by", "id", "--buckets", 3)
    assert by_id(pyarrow.dataset.dataset(table, format=name, partitioning="hive").to_table().to_pylist()) == ROWS


def test_duckdb_reads_a_partitioned_table(tmp_path):
    table = write_table(tmp_path, "t", "--to", "parquet", "--partition-by", "city,hour")
    found = duckdb.read_parquet(f"{table}/*/*/*", hive_partitioning=True)
    assert by_id(dict(zip(found.columns, row, strict=True)) for row in found.fetchall()) == ROWS


def test_we_read_the_partitions_of_pyarrow_and_duckdb(tmp_path):
    rows = pyarrow.Table.from_pylist(ROWS)
    pyarrow.parquet.write_to_dataset(rows, tmp_path / "pyarrow", ["city", "hour"])
    options = "FORMAT parquet, PARTITION_BY (city, hour), WRITE_PARTITION_COLUMNS"
    duckdb.sql(f"COPY rows TO '{tmp_path}/duckdb' ({options})")
    for writer in ["pyarrow", "duckdb"]:
        assert by_id(parse_rows(hformat("cat", tmp_path / writer, "--format", "jsonl"))) == ROWS


@pytest.mark.parametrize("storage", STORAGES, ids=str)
@pytest.mark.parametrize("zone", ["hive", "pacific_hive"])
def test_hive_reads_the_same_rows_after_concatenating(request, tmp_path, storage, zone):
    hive, table = request.getfixturevalue(zone), tmp_path / "t"
    table.mkdir()
    parts = [
        hive.write(storage.path(table, f"000000_0_copy_{part + 1}"), storage, COMMON.schema, COMMON.rows[part::3])
        for part in range(3)
    ]
    before = [row for part in parts for row in hive.read(part, storage, COMMON.schema)]
    hformat("concatenate", table)
    [merged] = table.iterdir()
    assert len(before) == len(COMMON.rows)
    assert json.dumps(hive.read(merged, storage, COMMON.schema)) == json.dumps(before)
