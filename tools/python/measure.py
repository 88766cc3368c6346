"""Times the installed package against pyarrow and Spark. Each figure is the median of five runs after a warm-up.

python tools/python/measure.py scan LINEITEM.orc
python tools/python/measure.py spark LINEITEM.orc SCRATCH
"""

import os
import shutil
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.orc

import hformat


def compare(jobs: dict[str, Callable[[], object]], before_each: Callable[[], object] = lambda: None) -> None:
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(6):
        for name, job in jobs.items():
            before_each()
            start = time.perf_counter()
            result = job()
            times[name].append(time.perf_counter() - start)
            del result
    theirs, ours = (statistics.median(runs[1:]) for runs in times.values())
    print({name: [round(it, 2) for it in runs] for name, runs in times.items()})
    print(f"{theirs:.2f} s against {ours:.2f} s: {theirs / ours:.2f} times as fast")


def scan(path: str) -> None:
    assert pa.table(hformat.scan(path)) == pyarrow.orc.read_table(path)
    compare({"pyarrow": lambda: pyarrow.orc.read_table(path), "hformat": lambda: pa.table(hformat.scan(path))})


def spark(path: str, scratch: str) -> None:
    from pyspark.sql import SparkSession

    from hformat.spark import convert

    home = Path(scratch).absolute()
    table, output, key = home / "rcfile", home / "parquet", "l_shipmode"
    hformat.convert(path, table, to="rcfile", compression="snappy", partition_by=[key], overwrite=True)
    types = dict(hformat.scan(path)._scan.types())
    columns = ", ".join(f"{name} {ty}" for name, ty in types.items() if name != key)
    serde = "org.apache.hadoop.hive.serde2.columnar.LazyBinaryColumnarSerDe"
    ddl = (
        f"CREATE EXTERNAL TABLE t ({columns}) PARTITIONED BY ({key} string) ROW FORMAT SERDE '{serde}' STORED AS RCFILE"
    )
    (home / "t.sql").write_text(ddl)
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    shutil.rmtree(home / "metastore_db", ignore_errors=True)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.driver.extraJavaOptions": f"-XX:+UseParallelGC -Duser.timezone=UTC -Dderby.system.home={home}",
        "spark.log.level": "ERROR",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.warehouse.dir": str(home),
    }
    with SparkSession.builder.master("local[*]").config(map=settings).enableHiveSupport().getOrCreate() as session:
        session.sql(f"{ddl} LOCATION {str(table)!r}")
        session.sql("MSCK REPAIR TABLE t")
        jobs = {
            "Spark": lambda: session.table("t").write.partitionBy(key).parquet(str(output), compression="snappy"),
            "hformat": lambda: convert(
                session, table, output, ddl=home / "t.sql", timezone="UTC", to="parquet", compression="snappy"
            ),
        }
        compare(jobs, lambda: shutil.rmtree(output, ignore_errors=True))
        assert session.read.parquet(str(output)).count() == hformat.inspect(path)["rows"]


if __name__ == "__main__":
    {"scan": scan, "spark": spark}[sys.argv[1]](*sys.argv[2:])
