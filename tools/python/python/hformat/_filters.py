"""Writes conditions on Python's values in hformat's filter language, where they mean the same."""

from __future__ import annotations

import datetime
import decimal
import math
from collections.abc import Iterable, Mapping

_INTEGERS = ("tinyint", "smallint", "int", "bigint")


def _quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


class Column:
    """A column whose values reach the engine as hformat compares them. Each test is `None` if it cannot be written."""

    def __init__(self, name: str, kind: str) -> None:
        self.name, self.kind = "`" + name.replace("`", "``") + "`", kind

    def _literal(self, value: object) -> str | None:
        match value:
            case bool():
                return str(value) if self.kind == "boolean" else None
            case int() | decimal.Decimal() if self.kind in (*_INTEGERS, "decimal"):
                return str(value)
            case float() if self.kind in ("float", "double") and math.isfinite(value):
                return repr(value)
            case str() if self.kind in ("string", "varchar"):
                return _quoted(value)
            case bytes() if self.kind == "binary":
                return f"X'{value.hex()}'"
            case datetime.datetime():
                if self.kind != ("timestamp" if value.tzinfo is None else "timestamp with local time zone"):
                    return None
                utc = value if value.tzinfo is None else value.astimezone(datetime.timezone.utc)
                return _quoted(utc.replace(tzinfo=None).isoformat(" "))
            case datetime.date() if self.kind == "date":
                return _quoted(value.isoformat())
        return None

    def compare(self, operator: str, value: object) -> str | None:
        literal = self._literal(value)
        return literal and f"{self.name} {operator} {literal}"

    def one_of(self, values: Iterable[object]) -> str | None:
        literals = [self._literal(value) for value in values]
        return f"{self.name} IN ({', '.join(filter(None, literals))})" if literals and all(literals) else None

    def starts_with(self, start: object) -> str | None:
        is_plain = isinstance(start, str) and not set(start) & set("%_\\")
        return self.compare("LIKE", f"{start}%") if is_plain else None

    def is_null(self) -> str:
        return f"{self.name} IS NULL"


def comparable_columns(types: Mapping[str, str], options: Mapping[str, object]) -> dict[str, Column]:
    """Leaves out nested columns, char with its padding, and those whose values the options may change afterwards."""
    kinds = {*_INTEGERS, "boolean", "decimal", "float", "double", "binary", "date"}
    if str(options.get("bad_values")).lower() != "hive":
        kinds |= {"string", "varchar"}
    if not options.get("allow_loss"):
        kinds |= {"timestamp", "timestamp with local time zone"}
    columns = {name: Column(name, ty.partition("(")[0]) for name, ty in types.items()}
    return {name: column for name, column in columns.items() if column.kind in kinds}


def all_of(conditions: Iterable[str | None]) -> str | None:
    """Those that could be written, which admit every row that all of them would."""
    return " AND ".join(f"({condition})" for condition in conditions if condition) or None
