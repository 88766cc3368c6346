"""DuckDB, which has no ORC, and no Avro without a downloaded extension."""

from pathlib import Path

import duckdb

from ..jobs import PARTITION_KEY, SORT_KEY, Job, Task, format_of
from . import Work

HIVE_TEXT = "delim '\x01', header false, quote '', escape ''"
WRITERS = {
    "parquet": "format parquet, compression snappy",
    "txt": f"format csv, {HIVE_TEXT}",
    "csv": "format csv",
    "jsonl": "format json",
}


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def columns_of(parquet: Path) -> dict[str, str]:
    return {row[0]: row[1] for row in duckdb.sql(f"DESCRIBE FROM {literal(parquet)}").fetchall()}


def scan(path: Path, extension: str, columns: dict[str, str]) -> str:
    return {
        "parquet": f"read_parquet({literal(path)})",
        "txt": f"read_csv({literal(path)}, columns={columns}, auto_detect=false, delim='\x01', quote='', escape='')",
        "csv": f"read_csv({literal(path)}, columns={columns}, auto_detect=false, header=true)",
        "jsonl": f"read_ndjson({literal(path)}, columns={columns})",
    }[format_of(extension)]


def can(job: Job) -> bool:
    return format_of(job.source) in WRITERS and job.target in WRITERS


def prepare(task: Task) -> Work:
    job, options = task.job, WRITERS[task.job.target]
    query = f"FROM {scan(task.input, job.source, columns_of(task.original))}"
    if job.action == "sort":
        query += f" ORDER BY {SORT_KEY}"
    if job.action == "partition":
        options += f", partition_by ({PARTITION_KEY})"
    connection = duckdb.connect(config={"threads": task.threads, "temp_directory": str(task.scratch)})
    connection.execute("SET enable_progress_bar = false; SET enable_external_file_cache = false")
    return lambda: connection.execute(f"COPY ({query}) TO {literal(task.output)} ({options})")
