"""Runs hformat on Spark's executors: `convert` and `concatenate` by partition, and a data source.

Every executor needs this package, and must see the files at the driver's paths or URLs.
"""

from __future__ import annotations

import builtins
import contextlib
import os
import re
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pyspark import TaskContext
from pyspark.sql import SparkSession, datasource
from pyspark.sql.types import StructType

from . import Path, Scan, SchemaError, UsageError, _native, _paths, _result, _words

__all__ = ["DataSource", "concatenate", "convert", "register"]

_TASKS_PER_CORE = 4
_BYTES_PER_READ = 128 << 20
# The last line of a Python traceback, within the JVM's message.
_RAISED = re.compile(r"^(hformat\.)?(\w+Error): (.*)$", re.MULTILINE)


class _Command:
    """A command line that an executor can run. It carries the text of the driver's DDL files."""

    def __init__(self, name: str, paths: Sequence[Path], options: Mapping[str, object]) -> None:
        self.name, self.paths, self.options = name, [os.fspath(path) for path in paths], dict(options)
        self.files = {}
        for option in ("ddl", "out_ddl"):
            if isinstance(path := options.get(option), (str, os.PathLike)) and os.path.isfile(path):
                with open(path, "rb") as file:
                    self.files[option] = file.read()

    def on_driver(self) -> list[str]:
        return _words(self.name, self.paths, self.options)

    @contextlib.contextmanager
    def on_executor(self) -> Iterator[list[str]]:
        task = TaskContext.get()
        options = {"threads": task and max(1, int(task.cpus())), **self.options}
        with tempfile.TemporaryDirectory() as folder:
            for option, text in self.files.items():
                options[option] = path = os.path.join(folder, option)
                with open(path, "wb") as file:
                    file.write(text)
            yield _words(self.name, self.paths, options)

    def attempt(self, task: str) -> str:
        with self.on_executor() as words:
            return _native.attempt(words, task)


def _own_exception(failure: Exception) -> Exception | None:
    """What a task raised, if it came from hformat."""
    for own, name, message in _RAISED.findall(str(failure)):
        kind = getattr(_native if own else builtins, name, None)
        if isinstance(kind, type) and issubclass(kind, (_native.Error, OSError)):
            return kind(message)
    return None


def _spread(spark: SparkSession, command: _Command, tasks: int | None) -> dict[str, Any]:
    context = spark.sparkContext

    def run(work: list[str]) -> list[str]:
        try:
            # Spark gives the result of exactly one attempt at each.
            return context.parallelize(work, len(work)).map(command.attempt).collect()
        except Exception as failure:
            if own := _own_exception(failure):
                raise own from None
            raise

    return _result(*_native.call_on(command.on_driver(), tasks or _TASKS_PER_CORE * context.defaultParallelism, run))


def convert(
    spark: SparkSession, source: Path | Sequence[Path], output: Path, *, tasks: int | None = None, **options: object
) -> dict[str, Any]:
    """`hformat.convert` to a table's folder, with its partitions divided among at most so many tasks."""
    return _spread(spark, _Command("convert", [*_paths(source), output], options), tasks)


def concatenate(spark: SparkSession, table: Path, *, tasks: int | None = None, **options: object) -> dict[str, Any]:
    """`hformat.concatenate`, with the partitions divided among at most so many tasks."""
    return _spread(spark, _Command("concatenate", [table], options), tasks)


class _Reader(datasource.DataSourceReader):
    """It takes no filters from Spark, which would go on to use one query's for the next on the same DataFrame."""

    def __init__(self, source: DataSource, schema: StructType) -> None:
        self.command, self.schema, self.tasks = source.command(), schema, source.tasks()

    def partitions(self) -> list[datasource.InputPartition]:
        scan = _native.Scan(self.command.on_driver(), self.schema.fieldNames(), None, None)
        if (found := _spark_schema(scan)) != self.schema:
            raise SchemaError(f"the columns are {found.simpleString()}; give other types with the ddl option")
        portions = scan.portions(max(self.tasks, scan.stored_bytes() // _BYTES_PER_READ))
        return [datasource.InputPartition(portion) for portion in portions]

    def read(self, partition: datasource.InputPartition) -> Iterator[Any]:
        import pyarrow as pa
        from pyspark.sql.pandas.types import to_arrow_schema

        # Spark asks once even if there are no partitions.
        if partition.value is None:
            return
        with self.command.on_executor() as words:
            scan = _native.Scan(words, self.schema.fieldNames(), None, partition.value)
        schema = to_arrow_schema(self.schema, timezone="UTC")
        for batch in scan.batches():
            yield from pa.table(batch).cast(schema).to_batches()
        for note in scan.warnings():
            warnings.warn(note, stacklevel=1)


def _spark_schema(scan: _native.Scan) -> StructType:
    import pyarrow as pa
    from pyspark.sql.pandas.types import from_arrow_schema

    return from_arrow_schema(pa.schema(Scan(scan, {}, False)), prefer_timestamp_ntz=True)


class DataSource(datasource.DataSource):
    """`spark.read.format("hformat")`. Its options are `hformat.scan`'s, as text."""

    @classmethod
    def name(cls) -> str:
        return "hformat"

    def tasks(self) -> int:
        return int(self.options.get("tasks", 8))

    def command(self) -> _Command:
        options: dict[str, Any] = {"timestamps": "micros"}
        for key, value in self.options.items():
            name, dot, rest = key.partition(".")
            if dot:
                options.setdefault(name, {})[rest] = value
            elif name in ("allow_loss", "no_skipping"):
                options[name] = value.lower() == "true"
            elif name != "tasks":
                options[name] = value
        if "path" not in options:
            raise UsageError("there is nothing to read; give load() one path or URL")
        return _Command("convert", [options.pop("path"), "-"], options)

    def schema(self) -> StructType:
        columns = self.options.get("columns")
        return _spark_schema(
            _native.Scan(self.command().on_driver(), columns.split(",") if columns else None, None, None)
        )

    def reader(self, schema: StructType) -> datasource.DataSourceReader:
        return _Reader(self, schema)


def register(spark: SparkSession) -> None:
    """Makes `spark.read.format("hformat")` work in this session."""
    spark.dataSource.register(DataSource)
