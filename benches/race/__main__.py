"""Races hformat against its peers. Results are kept in the data folder, so a partial run updates the table."""

import argparse
import contextlib
import fnmatch
import importlib
import math
import os
import sys
import tempfile
from pathlib import Path

import duckdb

from . import data, floor, report
from .check import WrongRows, check
from .jobs import JOBS, Job, Task
from .measure import COPY, FLOOR, HFORMAT, ONE_THREAD, Contender, Failed, Run, wait_for_quiet
from .peers import MODULES
from .shapes import SHAPES

FASTEST = "fastest"
# A contender runs until it has used this many seconds after its warm-up, or this many times.
BUDGET, MOST_RUNS = 2.0, 5
# A peer whose warm-up takes this many times as long as the best peer is not run again.
HOPELESS = 1.5


def parse() -> argparse.Namespace:
    everyone = [HFORMAT, ONE_THREAD, FLOOR, COPY, *MODULES]
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    add = parser.add_argument
    add("jobs", nargs="*", help="names or patterns, such as 'events-*' (default: all but scale 10)")
    add("--peers", nargs="*", choices=[*everyone, FASTEST], default=everyone, help="who runs (default: everyone)")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)), help="default: all cores")
    add("--retries", type=int, default=2, help="how often to redo a run that other processes disturbed (default: 2)")
    add("--no-check", action="store_true", help="do not read the outputs back, which takes longer than most jobs")
    add("--data", type=Path, required=True, help="the folder of inputs and results")
    add("--hformat", type=Path, required=True, help="the binary to race")
    add("--list", action="store_true", help="print the jobs' names")
    add("--publish", action="store_true", help="write the table and the chart into docs/")
    return parser.parse_args()


def can(name: str, job: Job) -> bool:
    if name in MODULES:
        module = importlib.import_module(f".peers.{MODULES[name]}", __package__)
        return SHAPES[job.shape].scale <= 1 and module.can(job)
    if name == FLOOR:
        return SHAPES[job.shape].scale <= 1 and floor.can(job)
    if name == ONE_THREAD:
        return job.shape != "tiny" and SHAPES[job.shape].scale <= 1
    return name == HFORMAT or job.action == "copy"


def best_run(name: str, task: Task, to_beat: float, options: argparse.Namespace) -> Run:
    with contextlib.closing(Contender(name, task, options.hformat)) as contender:
        runs, retries = [contender.run()], options.retries
        hopeless = runs[0].seconds > HOPELESS * to_beat
        while not hopeless and len(runs) <= MOST_RUNS and sum(run.seconds for run in runs[1:]) < BUDGET:
            runs.append(contender.run())
        while retries and min(runs, key=lambda run: run.seconds).disturbed and not hopeless:
            wait_for_quiet(patience=20)
            runs.append(contender.run())
            retries -= 1
    if name not in (ONE_THREAD, FLOOR) and not options.no_check:
        check(task, options.hformat)
    best = min(runs, key=lambda run: run.seconds)
    best.memory = max(run.memory for run in runs)
    return best


def race(job: Job, results: report.Results, options: argparse.Namespace) -> bool:
    """Tells whether hformat did the job rightly. A peer that does not is left out of the table."""
    known = [name for name, _ in results.peers(job)]
    chosen = [*options.peers, *(known[:1] if FASTEST in options.peers else [])]
    names = [name for name in dict.fromkeys([HFORMAT, ONE_THREAD, FLOOR, *known, COPY, *MODULES]) if name in chosen]
    to_beat = min((run.seconds for name, run in results.peers(job) if name not in names), default=math.inf)
    right = True
    for name in (name for name in names if can(name, job)):
        folder = data.ensure(options.data.resolve(), job.shape, job.source).parent
        if SHAPES[job.shape].scale <= 1:
            data.ensure(folder, job.shape, "parquet")
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            task = Task(job, folder, Path(scratch), 1 if name == ONE_THREAD else options.threads)
            try:
                run = best_run(name, task, to_beat, options)
            except (Failed, WrongRows, duckdb.Error) as error:
                print(f"{job.name:36}{name:12}failed: {str(error).splitlines()[0][:200]}", flush=True)
                results.record(job, name, None)
                right &= name in MODULES
                continue
        print(
            f"{job.name:36}{name:12}{report.duration(run):8} CPU {run.cpu:.2f}, others {run.others_cpu:.2f}", flush=True
        )
        results.record(job, name, run)
        if name in MODULES:
            to_beat = min(to_beat, run.seconds)
    return right


def main() -> None:
    options = parse()
    if options.list:
        print(*(job.name for job in JOBS), sep="\n")
        return
    for pattern in options.jobs:
        if not fnmatch.filter([job.name for job in JOBS], pattern):
            sys.exit(f"no job matches `{pattern}`; see --list")
    jobs = [job for job in JOBS if any(fnmatch.fnmatch(job.name, pattern) for pattern in options.jobs)]
    jobs = jobs or [job for job in JOBS if SHAPES[job.shape].scale <= 1]
    results = report.Results(options.data / "results.json")
    failures = [job.name for job in jobs if not race(job, results, options)]
    print("\n" + report.table(results.rows(jobs)))
    if options.publish:
        report.publish(results, Path(__file__).parents[2] / "docs")
    if failures:
        sys.exit(f"hformat failed: {', '.join(failures)}")


if __name__ == "__main__":
    main()
