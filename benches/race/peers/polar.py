"""Polars, with its streaming engine where it has one. It has no ORC."""

from typing import Any

import polars

from ..jobs import PARTITION_KEY, SORT_KEY, Job, Task, format_of
from . import Work

FORMATS = {"parquet", "txt", "csv", "jsonl", "avro", "arrow"}


def can(job: Job) -> bool:
    return {format_of(job.source), job.target} <= FORMATS


def prepare(task: Task) -> Work:
    job, path, schema = task.job, task.input, polars.read_parquet_schema(task.original)

    def read() -> Any:
        match format_of(job.source):
            case "txt":
                return polars.scan_csv(path, schema=schema, separator="\x01", has_header=False, quote_char=None)
            case "csv":
                return polars.scan_csv(path, schema=schema)
            case "jsonl":
                # It cannot read a JSON number as a decimal.
                decimals = {name: kind for name, kind in schema.items() if kind.is_decimal()}
                return polars.scan_ndjson(path, schema=schema | dict.fromkeys(decimals, polars.Float64)).cast(decimals)
            case "avro":
                return polars.read_avro(path).lazy()
            case _:
                return polars.scan_parquet(path)

    def work() -> None:
        rows = read().sort(SORT_KEY) if job.action == "sort" else read()
        match job.target:
            case "txt":
                rows.sink_csv(task.output, separator="\x01", include_header=False, quote_style="never")
            case "csv":
                rows.sink_csv(task.output)
            case "jsonl":
                rows.sink_ndjson(task.output)
            case "avro":
                rows.collect().write_avro(task.output, compression="snappy", name="row")
            case "arrow":
                rows.sink_ipc(task.output, compression="uncompressed")
            case _ if job.action == "partition":
                rows.sink_parquet(polars.PartitionBy(task.output, key=PARTITION_KEY), compression="snappy", mkdir=True)
            case _:
                rows.sink_parquet(task.output, compression="snappy")

    return work
