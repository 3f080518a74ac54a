"""Times nd beside the libraries that are installed, and prints a table in Markdown.

Each library runs in a worker process, which speaks JSON lines. It first says what it offers. Given
a task, it sets up and answers with a sample of its results, or says that the row is over. It then
answers each budget with its seconds per call, until an empty request ends the row. nd goes first,
and its answer holds the inputs for the others.
"""

import argparse
import math
import os
import re
import shlex
import statistics
import sys
import tempfile
from pathlib import Path

import report
import workers
from chart import chart
from workers import CXX_PEERS, LIMIT, PYTHON_PEERS, Message, Worker

TURNS = 3
OUTCLASSED = 4  # A peer this many times slower than another gets no more turns.


def parse_arguments() -> argparse.Namespace:
    def paths(variable: str) -> list[str]:
        return [path for path in os.environ.get(variable, "").split(os.pathsep) if path]

    def regex(text: str) -> re.Pattern[str]:
        try:
            return re.compile(text)
        except re.error as error:
            raise argparse.ArgumentTypeError(str(error)) from error

    parser = argparse.ArgumentParser(
        prog="./dev bench --peers", description=__doc__.partition("\n")[0]
    )
    add = parser.add_argument
    add("--filter", default="", type=regex, help="a regex for rows: GROUP/FAMILY/NAME")
    add("--list", action="store_true", help="only list the rows")
    add("--seed", type=int, default=0, help="draws fresh sizes, ranks and views")
    add("--threads", type=int, help="cores for every library (default: all)")
    add("--budget", type=float, default=0.06, help="seconds for each library and row")
    add("--only", nargs="*", choices=PYTHON_PEERS + CXX_PEERS, help="the peers to run")
    add("--markdown", type=Path, help="also writes the report here")
    add("--chart", type=Path, help="writes an SVG chart here")
    add(
        "--python",
        nargs="+",
        default=paths("ND_PEER_PYTHON") or [sys.executable],
        help="interpreters that have NumPy, PyTorch or JAX (ND_PEER_PYTHON)",
    )
    add(
        "--prefix",
        nargs="+",
        default=paths("ND_PEER_PREFIX"),
        help="where Eigen, xtensor or libtorch are installed (ND_PEER_PREFIX)",
    )
    add("--compiler", default=os.environ.get("ND_PEER_CXX"), help="for those (ND_PEER_CXX)")
    add("--build", type=Path, default=Path("build/release"), help="nd's build folder")
    add("--no-build", action="store_true", help="uses the C++ peers as they were last built")
    options = parser.parse_args()
    if options.seed < 0 or (options.threads is not None and options.threads < 1):
        parser.error("--seed cannot be negative, and --threads must be at least 1")
    return options


def disagreement(task: Message, ours: list[Message], theirs: list[Message]) -> str | None:
    """How a peer's results differ from nd's, if they do. A value that is not finite is None."""
    sizes = [[result["size"] for result in results] for results in (ours, theirs)]
    if sizes[0] != sizes[1]:
        return f"results of sizes {sizes[1]}, not {sizes[0]}"
    for our, their in zip(ours, theirs, strict=True):
        wanted, got = our["values"], their["values"]
        allowed = task["tolerance"] * max((abs(v) for v in wanted if v is not None), default=0)
        if task["is_random"]:
            wanted, got = ([statistics.fmean(v), statistics.pstdev(v)] for v in (wanted, got))
            allowed = 8 * wanted[1] / math.sqrt(len(our["values"]))
        for a, b in zip(wanted, got, strict=True):
            if a != b and (a is None or b is None or abs(a - b) > allowed):
                return f"{b} where nd has {a}"
    return None


def take_turns(ready: list[Worker], row: report.Row, budget: float) -> None:
    """Keeps each worker's best time. A turn that had to share a core earns it another."""
    owed = dict.fromkeys(ready, TURNS)
    for _ in range(2 * TURNS):
        for worker in (worker for worker in ready if owed[worker] > 0):
            seconds, was_disturbed = worker.time_calls(budget / TURNS)
            row.seconds[worker.name] = min(seconds, row.seconds.get(worker.name, math.inf))
            if not was_disturbed:
                is_outclassed = worker.name != "nd" and seconds > OUTCLASSED * row.fastest_peer()
                owed[worker] = 0 if is_outclassed else owed[worker] - 1


def measure(path: str, nd: Worker, others: list[Worker], options: argparse.Namespace) -> report.Row:
    group, _, name = path.split("/", 2)
    row = report.Row(group, name)
    with tempfile.TemporaryDirectory(prefix="nd-peers-") as folder:
        ours = nd.ask({"task": {"name": name, "folder": folder, "seed": options.seed}})
        if "over" in ours:
            row.faults.append(f"nd: {ours.get('error', 'the workload timed nothing')}")
            return row
        task = ours["task"]
        row.inputs = report.describe_inputs(task)
        ready = [nd]
        for worker in others:
            if worker.name != LIMIT and name.split()[0] not in worker.offers:
                continue
            theirs = worker.ask({"task": task})
            fault = theirs.get("error")
            if "over" not in theirs:
                ready.append(worker)
                if worker.name != LIMIT:
                    fault = disagreement(task, ours["results"], theirs["results"])
            if fault:
                row.faults.append(f"{worker.name}: {fault}")

        take_turns(ready, row, options.budget)
        for worker in ready:
            worker.ask({})
    return row


def main() -> int:
    options = parse_arguments()
    folder = options.build / "peers"
    if not options.no_build:
        workers.build_cxx_peers(folder, options.compiler, options.prefix)
    found = workers.python_commands(options.python)
    found |= {
        name: [str(folder / name)] for name in (*CXX_PEERS, LIMIT) if (folder / name).exists()
    }
    commands = {"nd": [str(options.build / "bin" / "nd-bench-worker")]}
    wanted = (*(PYTHON_PEERS + CXX_PEERS if options.only is None else options.only), LIMIT)
    commands |= {name: found[name] for name in wanted if name in found}

    workers.set_environment(options.threads)
    with workers.started(commands) as (nd, *others):
        paths = [path for path in nd.offers if options.filter.search(path)]
        if not paths:
            sys.exit(f"No row matches '{options.filter.pattern}'; --list shows them.")
        if options.list:
            print(*paths, sep="\n")
            return 0
        versions = {worker.name: worker.version for worker in (nd, *others) if worker.name != LIMIT}
        lines = report.heading(f"./dev bench --peers {shlex.join(sys.argv[1:])}", versions)
        print(*lines, sep="\n")
        rows = []
        for path in sorted(paths, key=lambda path: list(report.GOALS).index(path.split("/")[0])):
            rows.append(measure(path, nd, others, options))
            lines.append(report.table_line(rows[-1], list(versions)))
            print(lines[-1], flush=True)

    summary = report.summary(rows)
    print(*summary, sep="\n")
    if options.markdown:
        options.markdown.write_text("\n".join(lines + summary) + "\n", encoding="utf-8")
    if options.chart:
        options.chart.write_text(chart(rows), encoding="utf-8")
    return 1 if any(row.faults for row in rows) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except OSError as error:
        sys.exit(str(error))
