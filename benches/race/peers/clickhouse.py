"""ClickHouse, in process through chdb."""

from pathlib import Path

import chdb.session

from ..jobs import PARTITION_KEY, SORT_KEY, Job, Task, format_of
from . import Work

FORMATS = {
    "orc": "ORC",
    "parquet": "Parquet",
    "avro": "Avro",
    "txt": "CSV",
    "csv": "CSVWithNames",
    "jsonl": "JSONEachRow",
    "arrow": "Arrow",
}


def literal(text: object) -> str:
    return "'" + str(text).replace("\\", "\\\\").replace("'", "\\'") + "'"


def can(job: Job) -> bool:
    formats = {format_of(job.source), format_of(job.target or "orc")}
    return job.action not in ("bucket", "copy") and formats <= FORMATS.keys()


def prepare(task: Task) -> Work:
    job, session = task.job, chdb.session.Session()
    settings = {
        "max_threads": task.threads,
        "max_parsing_threads": task.threads,
        "session_timezone": "UTC",
        "use_query_condition_cache": 0,
        "print_pretty_type_names": 0,
        "use_hive_partitioning": 0,
        "format_csv_delimiter": "\x01" if format_of(job.source) == "txt" else ",",
        "format_csv_null_representation": "",
        "input_format_csv_trim_whitespaces": 0,
        "format_custom_field_delimiter": "\x01",
        "format_custom_escaping_rule": "Raw",
        "output_format_parquet_compression_method": "snappy",
        "output_format_parquet_write_bloom_filter": 0,
        "output_format_orc_compression_method": "zlib" if job.codec == "zlib" else "zstd",
        "output_format_avro_codec": "snappy",
        "output_format_arrow_compression_method": "none",
    }
    for name, value in settings.items():
        session.query(f"SET {name} = {literal(value)}")
    described = str(session.query(f"DESCRIBE file({literal(task.original)})", "TSVRaw"))
    structure = literal(", ".join(" ".join(line.split("\t")[:2]) for line in described.splitlines()))

    def read(path: Path, extension: str = job.source) -> str:
        return f"file({literal(path)}, {FORMATS[format_of(extension)]}, {structure})"

    def write(path: Path, source: Path, clause: str = "") -> str:
        name = "CustomSeparated" if job.target == "txt" else FORMATS[format_of(job.target)]
        return f"INSERT INTO FUNCTION file({literal(path)}, {name}) {clause} SELECT * FROM {read(source)}"

    if job.action == "verify":
        queries = [f"SELECT * FROM {read(task.input)} FORMAT Null"]
    elif job.action == "diff":
        sides = [read(task.input), read(task.original, "parquet")]
        queries = [f"SELECT throwIf({' != '.join(f'(SELECT sum(cityHash64(*)) FROM {side})' for side in sides)})"]
    elif job.action == "merge":
        queries = [write(task.output / part.name / "0.orc", part / "*") for part in task.input.iterdir()]
    elif job.action == "partition":
        path = task.output / f"{PARTITION_KEY}={{_partition_id}}" / "0.parquet"
        queries = [write(path, task.input, f"PARTITION BY assumeNotNull({PARTITION_KEY})")]
    else:
        tail = f" WHERE {job.where}" if job.where else f" ORDER BY {SORT_KEY}" if job.action == "sort" else ""
        queries = [write(task.output, task.input) + tail]
    return lambda: [session.query(query) for query in queries]
