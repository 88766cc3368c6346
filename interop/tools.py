"""Drives the `hformat` binary and Hive's own classes."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
HFORMAT = os.environ.get("HFORMAT", str(HERE.parent / "target/release/hformat"))
TEXT_SUFFIXES = {"none": "", "gzip": ".gz", "bzip2": ".bz2", "zstd": ".zst", "lzo": ".lzo_deflate", "lzop": ".lzo"}

Row = dict[str, Any]


@dataclass(frozen=True)
class Storage:
    """How a file is stored, in the words that both tools share."""

    format: str
    codec: str | None = None
    serde: str | None = None
    properties: Mapping[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return "-".join(filter(None, [self.format, self.serde, self.codec, *self.properties]))

    def path(self, folder: Path, stem: str) -> Path:
        """A name by which Hive finds a text file's codec."""
        codec = self.codec if self.format == "text" and self.codec else "none"
        return folder / (stem + TEXT_SUFFIXES.get(codec, f".{codec}"))

    def options(self, format_flag: str, serde_flag: str, property_flag: str) -> list[str]:
        words = [format_flag, self.format, *([serde_flag, self.serde] if self.serde else [])]
        return words + [word for pair in self.properties.items() for word in (property_flag, "=".join(pair))]


def hformat(*words: object) -> str:
    done = subprocess.run([HFORMAT, *map(str, words)], capture_output=True, encoding="utf-8", check=False)
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    return done.stdout


def parse_rows(text: str) -> list[Row]:
    return [json.loads(line) for line in text.split("\n") if line]


def reading(storage: Storage, schema: str, zone: str = "UTC") -> list[str]:
    return ["--schema", schema, "--timezone", zone, *storage.options("--from", "--serde", "--property")]


def writing(storage: Storage) -> list[str]:
    compression = ["--compression", storage.codec] if storage.codec else []
    return ["--profile", "hive2", *compression, *storage.options("--to", "--out-serde", "--out-property")]


def cat(path: Path, storage: Storage, schema: str, zone: str = "UTC") -> list[Row]:
    return parse_rows(hformat("cat", path, "--format", "jsonl", *reading(storage, schema, zone)))


class Hive:
    """One JVM that runs the oracle's commands."""

    def __init__(self, scratch: Path, zone: str = "UTC") -> None:
        self.rows_file = scratch / "rows.jsonl"
        self.process = subprocess.Popen(
            [HERE / "oracle/hive-oracle", "batch", "--tz", zone],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            env={**os.environ, "PYTHON": sys.executable},
        )

    def close(self) -> None:
        self.process.communicate(timeout=60)

    def run(self, *words: object) -> None:
        assert self.process.stdin
        assert self.process.stdout
        print(json.dumps([str(word) for word in words]), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        if not answer["ok"]:
            raise RuntimeError(answer["error"])

    def output(self, *words: object) -> str:
        self.run(*words, "--out", self.rows_file)
        return self.rows_file.read_text(encoding="utf-8")

    def read(self, path: Path, storage: Storage, schema: str) -> list[Row]:
        options = storage.options("--format", "--serde", "--prop")
        return parse_rows(self.output("read", "--schema", schema, *options, path))

    def write(self, path: Path, storage: Storage, schema: str, rows: list[Row]) -> Path:
        self.rows_file.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
        options = storage.options("--format", "--serde", "--prop")
        options += ["--codec", storage.codec] if storage.codec else []
        if storage.properties.get("io.seqfile.compression.type") == "RECORD":
            options += ["--sequence-compression", "record"]
        self.run("write", "--schema", schema, *options, self.rows_file, path)
        return path
