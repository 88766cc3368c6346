"""Spark with Hive support agrees with `hformat sql` on queries, and reads its tables from SHOW CREATE TABLE."""

import datetime
import json
import math
import os
import subprocess
import time
from decimal import Decimal
from pathlib import Path

import pytest
from pyspark import SparkContext
from pyspark.sql import Row, SparkSession

ROOT = Path(__file__).parent.parent
HFORMAT_SQL = os.environ.get("HFORMAT_SQL", str(ROOT / "target/debug/hformat-sql"))
QUERIES = ROOT / "tools/sql/tests/sql/scripts/queries.slt"


def forget_jvm():
    """A JVM keeps the options of its first session, so this module shares none with the others."""
    if SparkContext._gateway:
        SparkContext._gateway.shutdown()
        SparkContext._gateway = SparkContext._jvm = None


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", TZ="UTC")
    time.tzset()
    forget_jvm()
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": f"-Dderby.system.home={folder} -Duser.timezone=UTC",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.shuffle.partitions": "1",
        # Hive's own casts, and Hive's own classes for every format.
        "spark.sql.ansi.enabled": "false",
        "spark.sql.hive.convertMetastoreOrc": "false",
        "spark.sql.hive.convertMetastoreParquet": "false",
    }
    session = SparkSession.builder.master("local[1]").config(map=settings).enableHiveSupport().getOrCreate()
    yield session
    session.stop()
    forget_jvm()


def records(script):
    """Each statement that Spark is to run, with its rows if it is a query."""
    for record in script.read_text(encoding="utf-8").split("\n\n"):
        lines = [line for line in record.splitlines() if not line.startswith("#")]
        if lines and lines[0] != "skipif spark":
            statement, separator, rows = "\n".join(lines[1:]).partition("\n----")
            yield statement, rows.splitlines()[1:] if separator else None


def plain(value):
    if isinstance(value, Row):
        value = value.asDict()
    if isinstance(value, dict):
        return {str(key): plain(inner) for key, inner in value.items()}
    return [plain(inner) for inner in value] if isinstance(value, list) else value


def agrees(value, cell):
    if value is None or isinstance(value, bool):
        return cell == {None: "NULL", True: "true", False: "false"}[value]
    if isinstance(value, float):
        return cell != "NULL" and not cell.lstrip("-").isdigit() and math.isclose(value, float(cell), rel_tol=1e-14)
    if isinstance(value, datetime.datetime):
        return cell != "NULL" and value == datetime.datetime.fromisoformat(cell)
    if isinstance(value, list | dict | Row):
        return cell != "NULL" and plain(value) == json.loads(cell)
    return cell == (format(value, "f") if isinstance(value, Decimal) else str(value))


def test_spark_gives_the_results_that_the_script_expects(spark):
    differences, compared = [], 0
    for statement, lines in records(QUERIES):
        rows = spark.sql(statement).collect()
        if lines is not None:
            compared += 1
            same = len(rows) == len(lines) and all(
                agrees(value, cell)
                for row, line in zip(rows, lines, strict=True)
                for value, cell in zip(row, line.split(" | "), strict=True)
            )
            differences += [] if same else [f"{statement}\n{[tuple(row) for row in rows]}\n{lines}"]
    assert not differences, "\n\n".join(differences)
    assert compared > 50


def sql(warehouse, script):
    words = [HFORMAT_SQL, "--warehouse", warehouse, "--format", "jsonl", "-e", script]
    done = subprocess.run(words, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


STORAGES = {
    "text": "ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' ESCAPED BY '\\\\' COLLECTION ITEMS TERMINATED BY '|'",
    **{name: f"STORED AS {name}" for name in ["sequencefile", "rcfile", "orc", "avro", "parquet"]},
}


@pytest.mark.parametrize("name", STORAGES)
def test_spark_reads_a_table_through_its_ddl(spark, tmp_path, name):
    table = f"shop.{name}_sales"
    sql(
        tmp_path,
        f"""
        CREATE DATABASE shop;
        CREATE TABLE {table} (id INT COMMENT 'it\\'s; the key', `from` VARCHAR(9), price DECIMAL(9,2), day DATE,
            at TIMESTAMP, tags ARRAY<STRING>, marks MAP<STRING,DOUBLE>, home STRUCT<`order`:BIGINT>)
        PARTITIONED BY (region STRING) CLUSTERED BY (id) SORTED BY (id) INTO 2 BUCKETS {STORAGES[name]};
        SET hive.exec.dynamic.partition.mode=nonstrict;
        INSERT INTO {table} VALUES
            (1, 'Å,b', 1.25, '2024-01-31', '2024-01-31 01:02:03.456', array('x', 'y'), map('k', 1.5),
                named_struct('order', 7), 'a/b'),
            (2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
        INSERT INTO {table} PARTITION (region = 'a/b') (id) VALUES (3);
        ALTER TABLE {table} CONCATENATE;
        ALTER TABLE {table} ADD COLUMNS (later INT);
        INSERT INTO {table} PARTITION (region = 'c') (id, later) VALUES (4, 5)
        """,
    )
    spark.sql("CREATE DATABASE IF NOT EXISTS shop")
    spark.sql("\n".join(row["createtab_stmt"] for row in sql(tmp_path, f"SHOW CREATE TABLE {table}")))
    spark.sql(f"MSCK REPAIR TABLE {table}")
    at = datetime.datetime(2024, 1, 31, 1, 2, 3, 456000)
    assert [plain(list(row)) for row in spark.sql(f"SELECT * FROM {table} ORDER BY id").collect()] == [
        [1, "Å,b", Decimal("1.25"), at.date(), at, ["x", "y"], {"k": 1.5}, {"order": 7}, None, "a/b"],
        [2, *[None] * 8, "__HIVE_DEFAULT_PARTITION__"],
        [3, *[None] * 8, "a/b"],
        [4, *[None] * 7, 5, "c"],
    ]
