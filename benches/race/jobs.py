"""What is raced, and the ratio to the fastest peer that each job should reach."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Action = Literal["convert", "cat", "verify", "diff", "sort", "partition", "bucket", "merge", "copy"]

SORT_KEY = "l_partkey"
PARTITION_KEY = "l_shipmode"
BUCKET_KEY, BUCKETS = "l_orderkey", 16
# A thousandth of the rows.
KEY_RANGE = "l_orderkey >= 3000000 AND l_orderkey < 3006000"
# What a command on a small file may take, in seconds.
INSTANT = 0.010
# Where the codecs and the disk alone rule out a job's ratio, it may take this many times as long as they do.
NEAR_FLOOR = 1.3

CODECS = {"orc": "zstd", "zlib.orc": "zlib", "parquet": "snappy", "avro": "snappy", "rc": "snappy", "seq": "snappy"}


@dataclass(frozen=True)
class Job:
    shape: str
    source: str
    """The input's extension."""
    target: str = ""
    """The output's extension, if there is an output."""
    goal: float = 2
    action: Action = "convert"
    where: str = ""

    @property
    def name(self) -> str:
        action = "range" if self.where else self.action.replace("convert", "")
        return "-".join(filter(None, [self.shape, action, self.source, self.target]))

    @property
    def codec(self) -> str:
        return CODECS.get(self.target, "none")

    @property
    def writes_folder(self) -> bool:
        return self.action in ("partition", "bucket", "merge", "copy")


@dataclass(frozen=True)
class Task:
    """A job, and where its files are."""

    job: Job
    data: Path
    scratch: Path
    threads: int

    @property
    def input(self) -> Path:
        return self.data / f"{self.job.shape}.{self.job.source}"

    @property
    def original(self) -> Path:
        """The Parquet file from which the other inputs were made."""
        return self.data / f"{self.job.shape}.parquet"

    @property
    def output(self) -> Path:
        return self.scratch / ("out" if self.job.writes_folder else f"out.{self.job.target}")


def format_of(extension: str) -> str:
    return extension.removesuffix(".gz").rpartition(".")[2]


JOBS = [
    Job("lineitem", "orc", "parquet"),
    Job("lineitem", "parquet", "orc", 2.5),
    Job("lineitem", "txt", "orc", 3),
    Job("lineitem", "txt", "parquet"),
    Job("lineitem", "avro", "parquet", 4),
    Job("lineitem", "rc", "parquet", 6),
    Job("lineitem", "seq", "parquet", 6),
    *(Job("lineitem", source, "parquet") for source in ["txt.gz", "zlib.orc", "csv", "jsonl"]),
    *(Job("lineitem", "parquet", to) for to in ["zlib.orc", "txt", "avro", "rc", "seq", "csv", "jsonl", "arrow"]),
    Job("lineitem", "orc", action="verify"),
    Job("lineitem", "orc", "csv", action="cat", where=KEY_RANGE),
    Job("lineitem", "orc", "csv", action="cat"),
    Job("lineitem", "orc", action="diff"),
    Job("lineitem", "parquet", "parquet", action="sort"),
    Job("lineitem", "parquet", "parquet", action="partition"),
    Job("lineitem", "parquet", "orc", action="bucket"),
    Job("lineitem", "small.orc", "orc", action="merge"),
    Job("lineitem", "large.orc", "orc", 1 / 1.5, action="copy"),
    *(
        Job(shape, source, target)
        for shape, text in [("events", "jsonl"), ("wide", "csv"), ("strings", "csv")]
        for source, target in [("orc", "parquet"), ("parquet", "orc"), (text, "parquet"), ("parquet", text)]
    ),
    Job("tiny", "orc", "parquet"),
    Job("tiny", "parquet", "orc"),
    Job("tiny", "orc", "jsonl", action="cat"),
    Job("lineitem10", "txt", "orc"),
]
