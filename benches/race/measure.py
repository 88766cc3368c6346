"""Times one contender in a process of its own, and watches its memory and the rest of the machine through /proc."""

import contextlib
import importlib
import multiprocessing
import os
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

from . import floor, ours
from .jobs import Task
from .peers import MODULES, Work

HFORMAT, ONE_THREAD, FLOOR, COPY = "hformat", "one-thread", "floor", "cp"
TICK = 1 / os.sysconf("SC_CLK_TCK")


@dataclass
class Run:
    seconds: float
    cpu: float
    others_cpu: float
    """What other processes used meanwhile."""
    memory: int
    size: int = 0

    @property
    def disturbed(self) -> bool:
        return self.others_cpu > 0.08 * self.seconds + 3 * TICK


def descendants(pid: int) -> Iterator[int]:
    with contextlib.suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            for child in map(int, (thread / "children").read_text().split()):
                yield child
                yield from descendants(child)


def private_memory(pid: int) -> int:
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return 0
    return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith(("RssAnon", "RssShmem")))


def cpu_of(pid: int) -> float:
    """The CPU time of a process and of the children that it has waited for."""
    return TICK * sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))


def cpu_of_machine() -> float:
    """The time spent outside the kernel, whose own threads work for whoever writes a file."""
    return TICK * sum(map(int, Path("/proc/stat").read_text().split()[1:3]))


def user_cpu_of(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return TICK * (int(fields[11]) + int(fields[13]))


def wait_for_quiet(patience: float) -> None:
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        before = cpu_of_machine()
        time.sleep(0.2)
        if cpu_of_machine() - before < 3 * TICK:
            return


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def serve(name: str, task: Task, hformat: Path, pipe: Connection) -> None:
    """Answers each request with the seconds that the work took, or with why it failed."""
    os.environ["POLARS_MAX_THREADS"] = str(task.threads)
    try:
        work: Work
        if name in MODULES:
            work = importlib.import_module(f".peers.{MODULES[name]}", __package__).prepare(task)
        elif name == FLOOR:
            work = floor.prepare(task, hformat)
        else:
            work = ours.prepare_copy(task) if name == COPY else ours.prepare(task, hformat)
        pipe.send(0.0)
        while pipe.recv():
            start = time.perf_counter()
            work()
            pipe.send(time.perf_counter() - start)
    except Exception as error:
        pipe.send(f"{type(error).__name__}: {error}")


class Failed(Exception):
    pass


class Contender:
    def __init__(self, name: str, task: Task, hformat: Path) -> None:
        context = multiprocessing.get_context("spawn")
        self.name, self.task = name, task
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(name, task, hformat, theirs))
        self.process.start()
        theirs.close()
        self.answer()

    def answer(self) -> float:
        try:
            answer = self.pipe.recv()
        except EOFError:
            answer = "its process died"
        if isinstance(answer, str):
            raise Failed(answer)
        return float(answer)

    def run(self) -> Run:
        pid = self.process.pid
        assert pid
        remove(self.task.output)
        family = [pid, *descendants(pid)]

        def clocks() -> tuple[float, float]:
            return sum(map(cpu_of, family)), cpu_of_machine() - sum(map(user_cpu_of, [*family, os.getpid()]))

        before, memory = clocks(), 0
        self.pipe.send(True)
        while not self.pipe.poll(0.02):
            # hformat's memory is that of the command, without the Python that starts it.
            memory = max(memory, sum(map(private_memory, family if self.name in MODULES else descendants(pid))))
        seconds, after = self.answer(), clocks()
        files = [self.task.output, *self.task.output.rglob("[!._]*")]
        size = sum(file.stat().st_size for file in files if file.is_file())
        return Run(seconds, after[0] - before[0], max(after[1] - before[1], 0), memory, size)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.pipe.send(False)
        self.process.join()
