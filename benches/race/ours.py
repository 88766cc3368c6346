"""hformat's command for each job, and the plain copy that copied stripes are held against."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

from .jobs import BUCKET_KEY, BUCKETS, PARTITION_KEY, SORT_KEY, Task, format_of
from .peers import Work
from .shapes import SHAPES

FORMATS = {"txt": "text", "rc": "rcfile", "seq": "sequencefile"}


def reading(shape: str, extension: str) -> list[str]:
    """The options for a format that has no types of its own."""
    typed = format_of(extension) in ("orc", "parquet", "avro", "arrow")
    return [] if typed else ["--schema", SHAPES[shape].columns, "--timezone", "UTC"]


def arguments(task: Task) -> list[str | Path]:
    job, target = task.job, format_of(task.job.target)
    convert: list[str | Path] = ["convert", task.input, task.output, *reading(job.shape, job.source)]
    convert += ["--to", FORMATS.get(target, target), "--compression", job.codec]
    match job.action:
        case "convert":
            return convert
        case "sort":
            return [*convert, "--sort-by", SORT_KEY]
        case "partition":
            return [*convert, "--partition-by", PARTITION_KEY]
        case "bucket":
            return [*convert, "--bucket-by", BUCKET_KEY, "--buckets", str(BUCKETS)]
        case "cat":
            return ["cat", task.input, "--format", target, *(["--where", job.where] if job.where else [])]
        case "verify":
            return ["verify", task.input]
        case "diff":
            return ["diff", task.input, task.original, "--unordered"]
        case "merge" | "copy":
            return ["concatenate", task.input, "--not-bucketed", "--output", task.output]


def prepare(task: Task, hformat: Path) -> Work:
    command = [hformat, *arguments(task), "--quiet", "--threads", str(task.threads)]

    def work() -> None:
        with task.output.open("wb") if task.job.action == "cat" else contextlib.nullcontext(subprocess.DEVNULL) as out:
            subprocess.run(command, stdout=out, check=True)

    return work


def prepare_copy(task: Task) -> Work:
    def work() -> None:
        shutil.copytree(task.input, task.output)
        for path in [*task.output.iterdir(), task.output]:
            file = os.open(path, os.O_RDONLY)
            os.fsync(file)
            os.close(file)

    return work
