"""The peers. Each module has `can(job)`, and `prepare(task)`, which does the setting up and gives the work to time."""

from collections.abc import Callable

Work = Callable[[], object]

MODULES = {"ClickHouse": "clickhouse", "Polars": "polar", "DuckDB": "duck", "pyarrow": "arrow", "Spark": "spark"}
