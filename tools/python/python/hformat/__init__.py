"""Read, write, convert, inspect and compact Apache Hive's storage formats.

Keyword options are those of the `hformat` command, with `_` for `-`: `ddl="t.sql"`, `bad_values="hive"`,
`sort_by=["day", "id"]`, `overwrite=True`, `out_property={"orc.compress": "zlib"}`.
"""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from . import _native
from ._native import BadValueError, CorruptError, Error, SchemaError, UnsupportedError, UsageError

if TYPE_CHECKING:
    import polars

__all__ = [
    "BadValueError",
    "CorruptError",
    "Error",
    "Scan",
    "SchemaError",
    "UnsupportedError",
    "UsageError",
    "concatenate",
    "convert",
    "inspect",
    "scan",
    "write",
]

Path = str | os.PathLike[str]


class ArrowStream(Protocol):
    """A pyarrow table or reader, a Polars or pandas frame, or a DuckDB relation."""

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object: ...


def _flags(options: Mapping[str, object]) -> Iterator[str]:
    for name, value in options.items():
        flag = "--" + name.rstrip("_").replace("_", "-")
        if value is True:
            yield flag
        elif isinstance(value, Mapping):
            yield from (f"{flag}={key}={item}" for key, item in value.items())
        elif isinstance(value, (list, tuple)):
            yield from (f"{flag}={item}" for item in value)
        elif value is not None and value is not False:
            yield f"{flag}={value}"


def _words(command: str, paths: Sequence[Path], options: Mapping[str, object]) -> list[str]:
    """A command line in which no path or value can be taken for an option."""
    return ["hformat", command, *_flags(options), "--", *(os.fspath(path) for path in paths)]


def _paths(source: Path | Sequence[Path]) -> list[Path]:
    return [source] if isinstance(source, (str, os.PathLike)) else list(source)


def _call(words: list[str], stream: object | None = None) -> dict[str, Any]:
    answer, notes = _native.call(words, stream)
    for note in notes:
        warnings.warn(note, stacklevel=3)
    result: dict[str, Any] = json.loads(answer)
    return result


class Scan:
    """Rows that pyarrow, Polars, DuckDB and pandas take directly, with no copy. They can be read many times."""

    def __init__(self, words: list[str], columns: list[str] | None, limit: int | None) -> None:
        self._words, self._limit = words, limit
        self._scan = _native.Scan(words, columns, limit)

    def __arrow_c_schema__(self) -> object:
        return self._scan.arrow_schema()

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self._scan.arrow_stream()

    @property
    def warnings(self) -> list[str]:
        """What has been assumed or changed so far, such as the counts of `bad_values="hive"`."""
        return self._scan.warnings()

    def lazy(self) -> polars.LazyFrame:
        """A Polars query that reads only the columns and rows that it needs. Its own filters skip no stripes."""
        import polars
        from polars.io.plugins import register_io_source

        schema = polars.Schema(self)

        def frames(
            columns: list[str] | None, predicate: polars.Expr | None, limit: int | None, _size: int | None
        ) -> Iterator[polars.DataFrame]:
            limits = [it for it in (limit, self._limit) if it is not None]
            part = Scan(self._words, list(schema) if columns is None else columns, min(limits, default=None))
            for batch in part._scan.batches():
                frame = polars.DataFrame(batch)
                yield frame if predicate is None else frame.filter(predicate)

        return register_io_source(frames, schema=schema)


def scan(
    source: Path | Sequence[Path], *, columns: Sequence[str] | None = None, limit: int | None = None, **options: object
) -> Scan:
    """Opens files or a table's folder. Of the writing options, `timestamps` and `allow_loss` apply."""
    return Scan(_words("convert", [*_paths(source), "-"], options), None if columns is None else list(columns), limit)


def write(data: ArrowStream, output: Path, **options: object) -> dict[str, Any]:
    """Writes Arrow data as a file or a table, and says how many rows, files and bytes that made."""
    return _call(_words("convert", ["-", output], options), data.__arrow_c_stream__())


def convert(source: Path | Sequence[Path], output: Path, **options: object) -> dict[str, Any]:
    """Writes the rows of files or a table in another format, and says how many rows, files and bytes that made."""
    return _call(_words("convert", [*_paths(source), output], options))


def inspect(source: Path, **options: object) -> dict[str, Any]:
    """What `hformat inspect --json` prints."""
    return _call(_words("inspect", [source], options))


def concatenate(table: Path, **options: object) -> dict[str, Any]:
    """Merges each partition's small files, and gives what `hformat concatenate --json` prints."""
    return _call(_words("concatenate", [table], options))
