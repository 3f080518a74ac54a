"""Fails unless every #include points one way.

A library uses only itself and those below it, and the folders of its sources do not include each
other in a cycle.
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MAY_USE: dict[str, list[str]] = {"libnd": [], "libnn": ["libnd"], "libupdaters": ["libnd"]}
SOURCE_TREES = [*(f"{library}/src" for library in MAY_USE), "trainer"]


def includes(tree: Path) -> Iterator[tuple[Path, Path]]:
    """Each file of `tree` with each of the project's files that it includes."""
    public = [ROOT / library / "include" for library in MAY_USE]
    for file in sorted([*tree.rglob("*.h"), *tree.rglob("*.cpp")]):
        for name in re.findall(r'(?m)^\s*#\s*include\s*[<"](.+?)[>"]', file.read_text("utf-8")):
            places = (folder / name for folder in [file.parent, tree, *public])
            if found := next((place for place in places if place.is_file()), None):
                yield file, found.resolve()


def describe(file: Path, included: Path) -> str:
    return f"{file.relative_to(ROOT)} includes {included.relative_to(ROOT)}"


def forbidden_uses(library: str) -> Iterator[str]:
    for file, included in includes(ROOT / library):
        other = included.relative_to(ROOT).parts[0]
        if other != library and other not in MAY_USE[library]:
            yield f"{library} may not use {other}: {describe(file, included)}"


def cycles(tree: Path) -> Iterator[str]:
    """A file beside the folders counts as one, with its header, but may include any other such."""

    def part_of(file: Path) -> str:
        return Path(file.relative_to(tree).parts[0]).stem

    reasons: dict[tuple[str, str], str] = {}
    order: TopologicalSorter[str] = TopologicalSorter()
    for file, included in includes(tree):
        if not included.is_relative_to(tree) or file.parent == included.parent == tree:
            continue
        user, used = part_of(file), part_of(included)
        if user != used:
            reasons.setdefault((used, user), describe(file, included))
            order.add(user, used)
    try:
        order.prepare()
    except CycleError as error:
        steps = "".join(f"\n  {reasons[step]}" for step in pairwise(error.args[1]))
        yield f"the folders of {tree.relative_to(ROOT)} include each other in a cycle:{steps}"


def main() -> int:
    faults = [fault for library in MAY_USE for fault in forbidden_uses(library)]
    faults += [fault for tree in SOURCE_TREES for fault in cycles(ROOT / tree)]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
