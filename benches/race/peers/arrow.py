"""pyarrow, which reads a whole table on all threads and then writes it."""

from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.csv
import pyarrow.dataset
import pyarrow.feather
import pyarrow.orc
import pyarrow.parquet

from ..jobs import PARTITION_KEY, SORT_KEY, Job, Task, format_of
from . import Work


def can(job: Job) -> bool:
    return (
        job.action in ("convert", "verify", "sort", "partition", "merge")
        and format_of(job.source) in ("orc", "parquet", "txt", "csv")
        and format_of(job.target) in ("", "orc", "parquet", "csv", "arrow")
    )


def prepare(task: Task) -> Work:
    job, schema = task.job, pyarrow.parquet.read_schema(task.original)
    pyarrow.set_cpu_count(task.threads)

    def read(path: Path) -> Any:
        types = pyarrow.csv.ConvertOptions(column_types=schema)
        match format_of(job.source):
            case "txt":
                syntax = pyarrow.csv.ParseOptions(delimiter="\x01", quote_char=False)
                return pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(column_names=schema.names), syntax, types)
            case "csv":
                return pyarrow.csv.read_csv(path, convert_options=types)
            case name:
                return pyarrow.dataset.dataset(path, format=name).to_table()

    def write(rows: Any, path: Path) -> None:
        match format_of(job.target):
            case "parquet" if job.action == "partition":
                pyarrow.parquet.write_to_dataset(rows, path, [PARTITION_KEY], compression="snappy")
            case "parquet":
                pyarrow.parquet.write_table(rows, path, compression="snappy", store_decimal_as_integer=True)
            case "orc":
                pyarrow.orc.write_table(rows, path, compression=job.codec)
            case "csv":
                pyarrow.csv.write_csv(rows, path)
            case "arrow":
                pyarrow.feather.write_feather(rows, path, compression="uncompressed")

    def work() -> None:
        if job.action == "merge":
            for part in task.input.iterdir():
                (task.output / part.name).mkdir(parents=True)
                write(read(part), task.output / part.name / "0.orc")
        else:
            rows = read(task.input)
            write(rows.sort_by(SORT_KEY) if job.action == "sort" else rows, task.output)

    return work
