"""Keeps the results, and shows them as a Markdown table and an SVG chart."""

import json
import math
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from xml.sax.saxutils import escape

from .jobs import INSTANT, JOBS, NEAR_FLOOR, Job
from .measure import FLOOR, HFORMAT, ONE_THREAD, Run


class Results:
    """Each contender's best run of each job, saved as it arrives."""

    def __init__(self, path: Path) -> None:
        saved = json.loads(path.read_text()) if path.exists() else {}
        self.path = path
        self.runs = {job: {name: Run(**run) for name, run in runs.items()} for job, runs in saved.items()}

    def record(self, job: Job, name: str, run: Run | None) -> None:
        runs = self.runs.setdefault(job.name, {})
        runs.pop(name, None)
        if run:
            runs[name] = run
        self.path.write_text(json.dumps(self.runs, default=asdict, indent=1))

    def peers(self, job: Job) -> list[tuple[str, Run]]:
        """The fastest comes first."""
        peers = [item for item in self.runs.get(job.name, {}).items() if item[0] not in (HFORMAT, ONE_THREAD, FLOOR)]
        return sorted(peers, key=lambda peer: peer[1].seconds)

    def rows(self, jobs: list[Job]) -> list["Row"]:
        timed = [(job, runs) for job in jobs if HFORMAT in (runs := self.runs.get(job.name, {}))]
        return [Row(job, runs[HFORMAT], runs.get(ONE_THREAD), runs.get(FLOOR), self.peers(job)) for job, runs in timed]


@dataclass
class Row:
    job: Job
    ours: Run
    one_thread: Run | None
    floor: Run | None
    peers: list[tuple[str, Run]]

    @property
    def ratio(self) -> float:
        return self.peers[0][1].seconds / self.ours.seconds

    @property
    def goal(self) -> tuple[float, str]:
        """The most seconds that the job may take, and the rule that says so."""
        if self.job.shape == "tiny":
            return INSTANT, f"{INSTANT * 1000:g} ms"
        seconds = self.peers[0][1].seconds / self.job.goal
        if self.floor and self.floor.seconds > seconds:
            return NEAR_FLOOR * self.floor.seconds, f"{NEAR_FLOOR} floors"
        return seconds, f"{self.job.goal:.2g}"

    @property
    def met(self) -> bool:
        return self.ours.seconds <= self.goal[0]

    def cells(self) -> list[str]:
        ours, peers = self.ours, self.peers
        smallest = min((run.size for _, run in peers), default=0)
        return [
            self.job.name,
            duration(ours),
            ", ".join(f"{name} {duration(run)}" for name, run in peers),
            f"**{self.ratio:.2f}**" if peers else "",
            self.goal[1] + ("" if self.met else ", missed") if peers else "",
            duration(self.floor) if self.floor else "",
            (megabytes(ours.size) + (f" ({ours.size / smallest:.2f})" if smallest else "")) if ours.size else "",
            " / ".join(megabytes(run.memory) for run in [ours, *(run for _, run in peers[:1])]) if ours.memory else "",
            f"{self.one_thread.seconds / ours.seconds:.2f}" if self.one_thread else "",
        ]


def duration(run: Run) -> str:
    return f"{run.seconds:.{2 if run.seconds >= 0.1 else 4}f}" + ("?" if run.disturbed else "")


def megabytes(size: int) -> str:
    return f"{size / 1e6:.{0 if size >= 1e7 else 2}f}"


def table(rows: list[Row]) -> str:
    head = ["Job", "hformat, s", "Peers, s", "Ratio", "Goal", "Floor, s", "Output, MB", "Memory, MB", "Thread gain"]
    lines = [head, ["---"] * len(head), *(row.cells() for row in rows)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def chart(rows: list[Row]) -> str:
    """A bar a job, from a ratio of 1 on a logarithmic axis, with a mark at the goal."""
    rows = [row for row in rows if row.peers and row.job.shape != "tiny"]
    top, step, width = 56, 20, 860
    bottom = top + step * len(rows)

    def x(ratio: float) -> int:
        return round(330 + 90 * math.log2(min(max(ratio, 0.5), 20)))

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 12}" font-family="sans-serif" '
        'font-size="12" fill="#24292f">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        '<text x="12" y="22" font-size="14">Speed relative to the fastest peer; a black mark is the goal</text>',
    ]
    for ratio in (1, 2, 4, 8, 16):
        parts.append(f'<path d="M{x(ratio)} {top - 4}V{bottom}" stroke="#d0d7de"/>')
        parts.append(f'<text x="{x(ratio)}" y="{top - 10}" text-anchor="middle">{ratio}×</text>')
    for index, row in enumerate(rows):
        y, (left, right) = top + step * index, sorted([x(1), x(row.ratio)])
        goal = x(row.peers[0][1].seconds / row.goal[0])
        colour = "#4c9be8" if row.met else "#e8a04c"
        parts += [
            f'<text x="236" y="{y + 12}" text-anchor="end">{escape(row.job.name)}</text>',
            f'<rect x="{left}" y="{y}" width="{right - left}" height="15" fill="{colour}"/>',
            f'<path d="M{goal} {y}v15" stroke="#000" stroke-width="2"/>',
            f'<text x="{max(right, goal) + 6}" y="{y + 12}">{row.ratio:.1f}× {row.peers[0][0]}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])


def publish(results: Results, docs: Path) -> None:
    """Replaces the table in performance.md, and the chart beside it."""
    rows, page = results.rows(JOBS), docs / "performance.md"
    page.write_text(re.sub(r"^\| Job \| hformat.*\n(\|.*\n)+", lambda _: table(rows), page.read_text(), flags=re.M))
    (docs / "performance.svg").write_text(chart(rows))
