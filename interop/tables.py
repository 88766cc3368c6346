"""Tables of edge values, as canonical JSON."""

import base64
import math
import random
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from tools import Row


@dataclass(frozen=True)
class Table:
    schema: str
    rows: list[Row]


def table(columns: dict[str, list[Any]], count: int = 120) -> Table:
    """Each column, named by its type, cycles through its values and NULL."""
    cycles = {f"c{index}": [*values, None] for index, values in enumerate(columns.values())}
    schema = ",".join(f"{name}:{kind}" for name, kind in zip(cycles, columns, strict=True))
    rows = [{name: cycle[row % len(cycle)] for name, cycle in cycles.items()} for row in range(count)]
    return Table(f"struct<{schema}>", rows)


# What all six formats hold in Hive 2. The floats have the same shortest digits at 32 bits in Java and Rust.
COMMON = table(
    {
        "boolean": [True, False],
        "tinyint": [-128, 127, 0, -113],
        "smallint": [-32768, 32767, 128],
        "int": [-(2**31), 2**31 - 1, -112, -113, 127, 128],
        "bigint": [-(2**63), 2**63 - 1, 2**53 + 1, 0, 99_999_999, 100_000_000],
        "float": [1.5, -0.0, 1024.25, "NaN", "-Infinity"],
        "double": [0.1, -0.0, 1.7976931348623157e308, 5e-324, 1e7, "NaN", "Infinity"],
        "decimal(9,2)": ["0.00", "-0.01", "9999999.99", "-1.28", "100.00"],
        "decimal(18,0)": ["999999999999999999", "-1000", "0"],
        "decimal(38,18)": ["-99999999999999999999.999999999999999999", "0.000000000000000128", "1.500000000000000000"],
        "string": ["", " padded ", "NULL", 'a,b|"c"\t\\', "héllo 漢 😀", "x" * 70_000],
        "varchar(4)": ["a", "😀😀😀😀", "a  "],
        "char(3)": ["a", "日本語", " b", ""],
        "binary": ["AA==", "vw==", "//4AAQo="],
        "date": ["1970-01-01", "1969-12-31", "2000-02-29", "9999-12-31", "1582-10-15"],
        "timestamp": ["1970-01-01 00:00:00", "1969-12-31 23:59:58.5", "2038-01-19 03:14:08.123", "9999-12-31 23:59:59"],
        "array<string>": [[], ["a", None, ""], ["b"]],
        "map<string,int>": [{}, {"a": 1, "": None}],
        "struct<a:int,b:string>": [{"a": None, "b": None}, {"a": 1, "b": ""}],
        "array<struct<k:date,m:map<string,array<decimal(5,1)>>>>": [
            [{"k": "2020-01-02", "m": {"x": ["1.5", None], "y": [], "z": None}}, None],
        ],
    }
)

UNIONS = table(
    {
        "uniontype<int,string,array<double>>": [
            {"tag": 0, "value": 7},
            {"tag": 1, "value": "a"},
            {"tag": 2, "value": [0.5, None]},
        ]
    }
)
FINE_TIMES = table(
    {
        "timestamp": ["2020-01-02 03:04:05.123456789", "1901-01-01 00:00:00.000000001", "0001-01-01 00:00:00"],
        "date": ["0001-01-01", "1582-10-04", "1000-03-01"],
        "map<int,date>": [{"1": "1500-01-01"}],
    }
)
CONTROL_TEXT = table(
    {
        "string": ["a\x01b\x02\x03", "two\nlines\r\n", "\\N", "ends with \\"],
        "map<string,array<string>>": [{"k\x03": ["\x04", "\\N", "\n"]}],
    }
)
# Text that no codec can shrink, longer than any of their buffers.
NOISE = table({"string": [base64.b85encode(random.Random(1).randbytes(500_000)).decode()]}, count=3)
STRINGS = Table(
    "struct<a:string,b:string>",
    [{"a": 'say "hi", é', "b": "back\\slash"}, {"a": "", "b": ' "'}, {"a": "only", "b": None}],
)


def exact(value: Any) -> Any:
    """A value that compares as it prints, so that -0.0 differs from 0.0 and 1 from true."""
    if isinstance(value, dict):
        return {key: exact(item) for key, item in value.items()}
    if isinstance(value, list):
        return [exact(item) for item in value]
    return repr(value)


def canonical(value: Any) -> Any:
    """What pyarrow or fastavro read, as canonical JSON."""
    match value:
        case dict():
            return {key: canonical(item) for key, item in value.items()}
        case list():
            return [canonical(item) for item in value]
        case float() if not math.isfinite(value):
            return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}[repr(value)]
        case Decimal():
            return f"{value:f}"
        case bytes():
            return base64.b64encode(value).decode()
        case datetime():
            return value.replace(tzinfo=None).isoformat(" ", "microseconds").rstrip("0").rstrip(".")
        case date():
            return value.isoformat()
    return value
