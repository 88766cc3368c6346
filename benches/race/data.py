"""Makes the inputs, never with hformat. A file that exists is kept."""

import gzip
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb
import pyarrow.orc
import pyarrow.parquet

from .jobs import Job, Task
from .peers import duck, spark
from .shapes import MACROS, SHAPES

SMALL_FILES, SMALL_ROWS, PARTITIONS = 2000, 1000, 10


def ensure(data: Path, shape: str, extension: str) -> Path:
    path = data / f"{shape}.{extension}"
    if not path.exists():
        print(f"making {path}", flush=True)
        data.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=data) as scratch:
            task = Task(Job(shape, "parquet", extension), data, Path(scratch), threads=1)
            make(task)
            task.output.rename(path)
    return path


def make(task: Task) -> None:
    shape, extension = SHAPES[task.job.shape], task.job.target
    if extension == "txt" and shape.scale:
        with task.output.open("wb") as out:
            out.writelines(lineitem_text(shape.scale))
    elif extension == "txt.gz":
        with ensure(task.data, task.job.shape, "txt").open("rb") as text, gzip.open(task.output, "wb", 6) as packed:
            shutil.copyfileobj(text, packed)
    elif extension == "parquet":
        query = shape.query
        if shape.scale:
            columns = dict(column.split() for column in shape.columns.split(", "))
            query = f"FROM {duck.scan(ensure(task.data, task.job.shape, 'txt'), 'txt', columns)}"
        duckdb.connect().execute(f"{MACROS} COPY ({query}) TO {duck.literal(task.output)}")
    else:
        ensure(task.data, task.job.shape, "parquet")
        derive(task)


def lineitem_text(scale: int) -> Iterator[bytes]:
    command = [f"{sysconfig.get_path('scripts')}/tpchgen-cli", "-s", str(scale), "--tables=lineitem", "--stdout"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as generator:
        assert generator.stdout
        while lines := generator.stdout.read(1 << 20) + generator.stdout.readline():
            yield lines.replace(b"|\n", b"\n").replace(b"|", b"\x01")
    if generator.returncode:
        raise subprocess.CalledProcessError(generator.returncode, command)


def derive(task: Task) -> None:
    """Writes the rows of the Parquet file in another format."""
    extension = task.job.target
    if extension in ("csv", "jsonl"):
        duck.prepare(task)()
    elif extension == "small.orc":
        rows = pyarrow.parquet.read_table(task.input)
        for n in range(SMALL_FILES):
            path = task.output / f"part={n % PARTITIONS}" / f"{n:06}_0"
            write_orc(rows.slice(n * SMALL_ROWS, SMALL_ROWS), path)
    elif extension == "large.orc":
        rows = pyarrow.parquet.read_table(task.input)
        share = len(rows) // 3 + 1
        for n in range(3):
            write_orc(rows.slice(n * share, share), task.output / f"{n:06}_0")
    else:
        spark.prepare(task)()
        spark.written_file(task).rename(task.scratch / "file")
        shutil.rmtree(task.output)
        (task.scratch / "file").rename(task.output)


def write_orc(rows: Any, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.orc.write_table(rows, path, compression="zstd")
