"""Checks that an output holds its input's rows, with DuckDB and pyarrow wherever they read the format."""

import functools
import subprocess
from pathlib import Path
from typing import Any

import duckdb
import pyarrow.dataset

from .jobs import SORT_KEY, Task, format_of
from .ours import reading
from .peers import duck
from .shapes import SHAPES


class WrongRows(Exception):
    pass


@functools.cache
def fingerprint_of_input(path: Path, extension: str, original: Path, where: str) -> Any:
    return fingerprint(path, extension, original, where)


def fingerprint(path: Path, extension: str, original: Path, where: str = "") -> Any:
    """The number of rows and the sum of their hashes, with the values cast to the original's types."""
    connection, columns = duckdb.connect(), duck.columns_of(original)
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    if format_of(extension) in ("orc", "arrow"):
        connection.register("file", pyarrow.dataset.dataset(path, format=format_of(extension)).scanner().to_reader())
        source = "file"
    else:
        source = duck.scan(path / "**" / "[!._]*" if path.is_dir() else path, extension, columns)
    values = ", ".join(f'"{name}"::{kind}' for name, kind in columns.items())
    return connection.sql(f"SELECT count(*), sum(hash({values})) FROM {source} WHERE {where or 'true'}").fetchall()


def check(task: Task, hformat: Path) -> None:
    job = task.job
    if not job.target:
        return
    if job.target in ("avro", "rc", "seq") or SHAPES[job.shape].scale > 1:
        # Hive's own classes read these formats in the interop suite.
        options = reading(job.shape, job.source) or reading(job.shape, job.target)
        command: list[str | Path] = [hformat, "diff", task.input, task.output, "--unordered", "--quiet", *options]
        if subprocess.run(command, stdout=subprocess.DEVNULL).returncode:
            raise WrongRows("the output's rows differ")
        return
    source = (task.input, job.source) if job.action == "merge" else (task.original, "parquet")
    if fingerprint(task.output, job.target, task.original) != fingerprint_of_input(*source, task.original, job.where):
        raise WrongRows("the output's rows differ")
    if job.action == "sort":
        keys = f"SELECT {SORT_KEY} < lag({SORT_KEY}) OVER () AS falls FROM {duck.literal(task.output)}"
        if duckdb.sql(f"FROM ({keys}) WHERE falls LIMIT 1").fetchall():
            raise WrongRows("the output is not sorted")
