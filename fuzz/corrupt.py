#!/usr/bin/env python3
"""Damages the files that Hive wrote, and has `hformat verify` read each under a cap of 1 GB.

Usage: fuzz/corrupt.py HFORMAT [TRIALS]
"""

import random
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

CASES = Path(__file__).parent.parent / "testdata/hive"
SECONDS = 20


def damaged(data: bytes, rng: random.Random) -> bytes:
    # Headers and footers decide the most, and so get half of the damage.
    near = rng.randrange(min(len(data), 400))
    at = rng.choice([near, len(data) - 1 - near, rng.randrange(len(data)), rng.randrange(len(data))])
    patches = [bytes([data[at] ^ 1 << rng.randrange(8)]), rng.randbytes(rng.randint(1, 16)), b"\xff" * 6, bytes(6)]
    patch = rng.choice(patches)
    return rng.choice([data[:at], data[:at] + data[at + 9 :], *[data[:at] + patch + data[at + len(patch) :]] * 6])


def outcome(command: list[str]) -> str:
    try:
        done = subprocess.run(command, capture_output=True, timeout=SECONDS, check=False)
    except subprocess.TimeoutExpired:
        return "FAILED: hang"
    # This is how the program reports a panic that it caught.
    if b"unexpected data" in done.stderr or done.returncode not in (0, 1, 2):
        return f"FAILED: status {done.returncode}, {done.stderr[-200:]!r}"
    return "read" if done.returncode == 0 else "refused"


def main() -> int:
    hformat, trials = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 10_000
    files = sorted(file for file in CASES.glob("*/data/*") if file.is_file() and file.stat().st_size > 0)
    resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
    outcomes: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for trial in range(trials):
            file = files[trial % len(files)]
            copy, ddl = Path(folder) / file.name, file.parent.parent / "table.sql"
            copy.write_bytes(damaged(file.read_bytes(), random.Random(trial)))
            options = ["--ddl", str(ddl), "--timezone", "UTC", "--bad-values", "hive", "--threads", "2"]
            result = outcome([hformat, "verify", str(copy), "--statistics", *options])
            if result.startswith("FAILED"):
                print(f"trial {trial}, {file}: {result}")
            outcomes[result.partition(":")[0]] += 1
    print(f"{dict(outcomes)}, peak {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024} MiB")
    return outcomes["FAILED"] > 0


if __name__ == "__main__":
    sys.exit(main())
