"""Spark with Hive's SerDes. It is far slower than the others, so it runs only the jobs that they cannot."""

import atexit
import functools
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from ..jobs import BUCKET_KEY, BUCKETS, Job, Task, format_of
from ..shapes import SHAPES
from . import Work

STORAGE = {
    "rc": "ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.columnar.LazyBinaryColumnarSerDe' STORED AS RCFILE",
    "seq": "STORED AS SEQUENCEFILE",
    "avro": "STORED AS AVRO",
}
SNAPPY = {
    "hive.exec.compress.output": "true",
    "mapreduce.output.fileoutputformat.compress": "true",
    "mapreduce.output.fileoutputformat.compress.type": "BLOCK",
    "mapreduce.output.fileoutputformat.compress.codec": "org.apache.hadoop.io.compress.SnappyCodec",
    "avro.output.codec": "snappy",
}


def can(job: Job) -> bool:
    return job.action == "bucket" or bool({job.source, job.target} & {"rc", "seq"})


@functools.cache
def session(threads: int) -> Any:
    home = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.driver.extraJavaOptions": f"-XX:+UseParallelGC -Duser.timezone=UTC -Dderby.system.home={home}",
        "spark.log.level": "ERROR",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.warehouse.dir": home,
        "spark.sql.timestampType": "TIMESTAMP_LTZ",
        "spark.sql.files.maxPartitionBytes": "2g",
    }
    return SparkSession.builder.master(f"local[{threads}]").config(map=settings).enableHiveSupport().getOrCreate()


def written_file(task: Task) -> Path:
    (path,) = task.output.glob("part-*")
    return path


def prepare(task: Task) -> Work:
    job, spark, columns = task.job, session(task.threads), SHAPES[task.job.shape].columns

    def declare(name: str, extension: str, folder: Path) -> None:
        spark.sql(f"DROP TABLE IF EXISTS {name}")
        spark.sql(f"CREATE EXTERNAL TABLE {name} ({columns}) {STORAGE[extension]} LOCATION {str(folder)!r}")

    if job.source in STORAGE:
        folder = task.scratch / "table"
        folder.mkdir(exist_ok=True)
        (folder / "000000_0").symlink_to(task.input)
        declare("source", job.source, folder)
        rows = spark.table("source")
    else:
        rows = spark.read.schema(columns).parquet(str(task.input)).coalesce(task.threads)
    if job.target in STORAGE:
        declare("target", job.target, task.output)
        for name, value in SNAPPY.items():
            spark.sql(f"SET {name}={value}")
        return lambda: rows.write.insertInto("target")
    writer = rows.write.format(format_of(job.target)).options(compression=job.codec, path=str(task.output))
    if job.action == "bucket":
        return lambda: writer.bucketBy(BUCKETS, BUCKET_KEY).mode("overwrite").saveAsTable("buckets")
    return lambda: writer.mode("overwrite").save()
