"""A scan as the source of a lazy Polars query."""

from __future__ import annotations

import io
import json
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from . import _native
from ._filters import Column, all_of

_OPERATORS = {"Eq": "=", "NotEq": "<>", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
# Well inside the depth that a filter may have.
_DEEPEST = 30


class _Translator:
    """Reads an expression in the JSON form that Polars gives it. Whatever it does not know is left to Polars."""

    def __init__(self, schema: pl.Schema, columns: Mapping[str, Column]) -> None:
        self.schema, self.columns = schema, columns

    def values(self, name: str, node: Any) -> list[object]:
        """A literal's value, or a list's values. There are none if Polars would round either side to compare."""
        if not isinstance(node, dict) or "Scalar" not in node.get("Literal", ()):
            return []
        try:
            series = pl.select(pl.Expr.deserialize(io.StringIO(json.dumps(node)), format="json")).to_series()
        except pl.exceptions.PolarsError:
            return []
        series = series.explode() if series.dtype == pl.List else series
        is_exact = series.dtype == self.schema[name] or series.dtype.is_integer() or series.dtype.is_decimal()
        # Python's own types hold neither nanoseconds nor every year.
        if series.dtype == pl.Datetime and (series.dt.nanosecond() % 1000 != 0).any():
            return []
        if series.dtype in (pl.Date, pl.Datetime) and not series.dt.year().is_between(2, 9998).all():
            return []
        return series.drop_nulls().to_list() if is_exact else []

    def compare(self, name: str, operator: str, literal: Any) -> str | None:
        values = self.values(name, literal)
        return self.columns[name].compare(operator, values[0]) if len(values) == 1 else None

    def test(self, node: Any) -> str | None:
        match node:
            case {"Column": name} if name in self.columns:
                return self.columns[name].compare("=", True)
            case {"BinaryExpr": {"left": {"Column": name}, "op": op, "right": other}} if name in self.columns:
                return self.compare(name, _OPERATORS[op], other) if op in _OPERATORS else None
            case {"BinaryExpr": {"left": other, "op": op, "right": {"Column": name}}} if name in self.columns:
                operator = _OPERATORS.get(op)
                return operator and self.compare(name, _MIRRORED.get(operator, operator), other)
            case {"Function": {"input": [{"Column": name}, *rest], "function": function}} if name in self.columns:
                return self.call(name, function, rest)
        return None

    def call(self, name: str, function: Any, arguments: list[Any]) -> str | None:
        column = self.columns[name]
        match function, arguments:
            case {"Boolean": "IsNull"}, []:
                return column.is_null()
            case {"Boolean": "IsNotNull"}, []:
                return f"NOT {column.is_null()}"
            case {"Boolean": {"IsIn": {"nulls_equal": False}}}, [values]:
                return column.one_of(self.values(name, values))
            case {"Boolean": {"IsBetween": {"closed": closed}}}, [low, high]:
                above = self.compare(name, ">=" if closed in ("Both", "Left") else ">", low)
                below = self.compare(name, "<=" if closed in ("Both", "Right") else "<", high)
                return above and below and f"{above} AND {below}"
            case {"StringExpr": "StartsWith"}, [start]:
                return column.starts_with(next(iter(self.values(name, start)), None))
        return None

    def condition(self, node: Any, negated: bool = False, depth: int = 0) -> str | None:
        """A filter that admits at least the rows for which the node is true, or with `negated` false."""
        match node:
            case _ if depth > _DEEPEST:
                return None
            case {"Function": {"input": [inner], "function": {"Boolean": "Not"}}}:
                return self.condition(inner, not negated, depth + 1)
            case {"BinaryExpr": {"left": left, "op": "And" | "LogicalAnd" | "Or" | "LogicalOr" as op, "right": right}}:
                sides = [self.condition(side, negated, depth + 1) for side in (left, right)]
                if op.endswith("And") != negated:
                    return all_of(sides)
                return f"({sides[0]}) OR ({sides[1]})" if all(sides) else None
        test = self.test(node)
        return test and (f"NOT ({test})" if negated else test)

    def translate(self, predicate: pl.Expr) -> str | None:
        try:
            return self.condition(json.loads(predicate.meta.serialize(format="json")))
        except (pl.exceptions.PolarsError, RecursionError):
            return None


def lazy(scan: _native.Scan, schema: pl.Schema, comparable: Mapping[str, Column]) -> pl.LazyFrame:
    def frames(
        columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, _size: int | None
    ) -> Iterator[pl.DataFrame]:
        # A limit counts rows before this filter.
        where = None if predicate is None or limit is not None else _Translator(schema, comparable).translate(predicate)
        for batch in scan.narrowed(columns, where, limit).batches():
            frame = pl.DataFrame(batch)
            yield frame if predicate is None else frame.filter(predicate)

    return register_io_source(frames, schema=schema)
