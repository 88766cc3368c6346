"""What the codecs and the disk alone take for a conversion, with nothing parsed or encoded."""

import mmap
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pyarrow

from . import ours
from .jobs import CODECS, Job, Task
from .peers import Work

BLOCK, WRITE = 256 << 10, 8 << 20
PACKED, PLAIN = ("orc", "parquet"), ("txt", "csv", "jsonl", "arrow")


def can(job: Job) -> bool:
    return job.action == "convert" and job.shape != "tiny" and {job.source, job.target} <= {*PACKED, *PLAIN}


def codec_of(extension: str) -> pyarrow.Codec:
    """A new one, since they are not safe to share between threads."""
    return pyarrow.Codec(CODECS[extension], 1 if CODECS[extension] == "zstd" else None)


def plain_blocks(task: Task, extension: str, hformat: Path) -> list[bytes]:
    """The table as that format encodes it, before compression. There are none if the format has no codec."""
    if extension not in PACKED:
        return []
    path = task.scratch / f"plain.{extension}"
    subprocess.run([hformat, "convert", task.original, path, "--compression", "none", "--quiet"], check=True)
    with path.open("rb") as file:
        return list(iter(lambda: file.read(BLOCK), b""))


def prepare(task: Task, hformat: Path) -> Work:
    source, target = task.job.source, task.job.target
    to_read = [(codec_of(source).compress(block), len(block)) for block in plain_blocks(task, source, hformat)]
    to_write = plain_blocks(task, target, hformat)
    real = replace(task, scratch=task.scratch / "real")
    real.scratch.mkdir()
    ours.prepare(real, hformat)()
    size = real.output.stat().st_size
    aligned = mmap.mmap(-1, WRITE, flags=mmap.MAP_PRIVATE)
    aligned.madvise(mmap.MADV_HUGEPAGE)
    aligned.write(os.urandom(WRITE))

    def run_codecs(share: int) -> None:
        for stored, plain_size in to_read[share :: task.threads]:
            codec_of(source).decompress(stored, plain_size)
        for block in to_write[share :: task.threads]:
            codec_of(target).compress(block)

    def work() -> None:
        with ThreadPoolExecutor(task.threads) as pool:
            shares = pool.map(run_codecs, range(task.threads))
            file = os.open(task.output, os.O_WRONLY | os.O_CREAT | os.O_DIRECT)
            for start in range(0, size, WRITE):
                os.write(file, memoryview(aligned)[: min(WRITE, size - start) // mmap.PAGESIZE * mmap.PAGESIZE])
            os.fsync(file)
            os.close(file)
            list(shares)

    return work
