"""The comparison's results, and their tables in Markdown."""

import math
import os
import platform
import re
import statistics
from dataclasses import dataclass, field
from pathlib import Path

from workers import LIMIT, Message

# For each group: its title, the goal for the geometric mean of the ratios, and the floor for a row.
GOALS: dict[str, tuple[str, float | None, float | None]] = {
    "arrays": ("Element-wise, copies, reductions, random", 3, 1),
    "indexing": ("Indexing, joining, scans, sorts", None, 1),
    "tiny": ("Ops on 16 elements", None, None),
    "fuse": ("Fused formulas", None, 1),
    "activations": ("Activations and losses", 3, 1.2),
    "updaters": ("Updater steps", 2, 1.1),
    "convolution": ("Convolution and pooling", 1.5, 1),
    "batched_products": ("Batches of small products", 2, None),
    "products": ("Matrix products", 0.95, None),
    "factorisations": ("Factorisations", 0.95, None),
    "small_algebra": ("Products and solves up to 32×32", 1, None),
    "training": ("Training steps and predictions", 2, None),
    "files": ("Files", None, None),
    "other": ("Other", None, None),
}


@dataclass
class Row:
    group: str
    name: str
    inputs: str = ""
    seconds: dict[str, float] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)

    def fastest_peer(self) -> float:
        peers = (time for name, time in self.seconds.items() if name not in ("nd", LIMIT))
        return min(peers, default=math.inf)

    def ratio(self, peer: str = "") -> float | None:
        """How many times as fast nd is as `peer`, or as the fastest. None if that is unknown."""
        theirs = self.seconds.get(peer, math.inf) if peer else self.fastest_peer()
        return None if self.faults or theirs == math.inf else theirs / self.seconds["nd"]


def describe_inputs(task: Message) -> str:
    """The first input's shape, any odd view of it, and the axis."""
    parts = []
    for spec in task["inputs"][:1]:
        order, steps = spec["order"], spec["steps"]
        parts.append("×".join(str(spec["shape"][axis] // abs(steps[axis])) for axis in order))
        parts += ["permuted"] * (order != sorted(order))
        parts += ["stepped"] * any(abs(step) > 1 for step in steps)
        parts += ["reversed"] * any(step < 0 for step in steps)
    if "axis" in task["numbers"] and "axis" not in task["name"]:
        parts.append(f"axis {task['numbers']['axis']:g}")
    return " ".join(parts)


def cells(*values: str) -> str:
    return "| " + " | ".join(value.replace("|", "\\|") for value in values) + " |"


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}×"


def heading(command: str, versions: dict[str, str]) -> list[str]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = f"{model[1] if model else platform.machine()}; cores: {len(os.sched_getaffinity(0))}"
    libraries = ", ".join(f"{name} {version}" for name, version in versions.items())
    return [
        f"`{command.strip()}` on {machine}. {libraries}. Times are in microseconds.",
        "",
        cells("Work", "Input", *versions, "Ratio", "Of limit"),
        cells("---", "---", *["---:"] * (len(versions) + 2)),
    ]


def table_line(row: Row, libraries: list[str]) -> str:
    def microseconds(name: str) -> str:
        return f"{float(f'{row.seconds[name] * 1e6:.3g}'):.10g}" if name in row.seconds else ""

    share = f"{row.seconds[LIMIT] / row.seconds['nd']:.0%}" if LIMIT in row.seconds else ""
    ratio = "FAULT" if row.faults else times(row.ratio())
    return cells(row.name, row.inputs, *map(microseconds, libraries), ratio, share)


def group_line(title: str, ratios: list[float], goal: float | None, floor: float | None) -> str:
    under = f"{sum(ratio < floor for ratio in ratios)} under {times(floor)}" if floor else ""
    mean = statistics.geometric_mean(ratios)
    return cells(title, str(len(ratios)), times(mean), times(goal), times(min(ratios)), under)


def summary(rows: list[Row]) -> list[str]:
    lines = ["", cells("Group", "Rows", "Geometric mean", "Goal", "Worst", "Floor")]
    lines.append(cells("---", *["---:"] * 5))
    for group, (title, goal, floor) in GOALS.items():
        # These goals are set against one library each, not against the fastest.
        rivals = [("libtorch", 10.0), ("xtensor", 1.0)] if group == "tiny" else []
        for peer, aim in [("", goal), *rivals]:
            ratios = [ratio for row in rows if row.group == group and (ratio := row.ratio(peer))]
            if ratios:
                lines.append(
                    group_line(f"{title}, to {peer}" if peer else title, ratios, aim, floor)
                )
    faults = [f"- {row.name}: {fault}" for row in rows for fault in row.faults]
    return lines + (["", "Rows that failed or disagree:", "", *faults] if faults else [])
