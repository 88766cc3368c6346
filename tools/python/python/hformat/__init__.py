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
from ._filters import comparable_columns
from ._native import BadValueError, CorruptError, Error, SchemaError, UnsupportedError, UsageError

if TYPE_CHECKING:
    import polars

__all__ = [
    "BadValueError",
    "CorruptError",
    "Error",
    "IncompleteError",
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


class IncompleteError(CorruptError):
    """A salvage has written its output, but without some rows. `result["left_out"]` lists the damaged parts."""

    def __init__(self, result: dict[str, Any]) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        parts = "".join(
            "\n  {file}, from byte {start} to {end}: {cause}".format(**it) for it in self.result["left_out"]
        )
        return f"wrote {self.result['rows']} rows, and left out:{parts}"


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


def _result(answer: str, notes: list[str]) -> dict[str, Any]:
    for note in notes:
        warnings.warn(note, stacklevel=4)
    result: dict[str, Any] = json.loads(answer)
    if result.get("left_out"):
        raise IncompleteError(result)
    return result


def _call(words: list[str], stream: object | None = None) -> dict[str, Any]:
    return _result(*_native.call(words, stream))


class Scan:
    """Rows that pyarrow, Polars, DuckDB and pandas take directly, with no copy. They can be read many times."""

    def __init__(self, scan: _native.Scan, options: Mapping[str, object], limited: bool) -> None:
        self._scan, self._options, self._limited = scan, options, limited

    def __arrow_c_schema__(self) -> object:
        return self._scan.arrow_schema()

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self._scan.arrow_stream()

    @property
    def warnings(self) -> list[str]:
        """What has been assumed or changed so far, such as the counts of `bad_values="hive"`."""
        return self._scan.warnings()

    def lazy(self) -> polars.LazyFrame:
        """A Polars query that reads only the columns, partitions and stripes that it needs."""
        import polars

        from ._polars import lazy

        comparable = {} if self._limited else comparable_columns(dict(self._scan.types()), self._options)
        return lazy(self._scan, polars.Schema(self), comparable)


def scan(
    source: Path | Sequence[Path], *, columns: Sequence[str] | None = None, limit: int | None = None, **options: object
) -> Scan:
    """Opens files or a table's folder, by path or URL. Of the writing options, `timestamps` and `allow_loss` apply."""
    words = _words("convert", [*_paths(source), "-"], options)
    return Scan(
        _native.Scan(words, None if columns is None else list(columns), limit, None), options, limit is not None
    )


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
