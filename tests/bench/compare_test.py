"""The comparison with peers must notice wrong values, and must not take a disturbed timing."""

import random
import unittest
from typing import Any
from xml.etree import ElementTree

from chart import chart
from compare import TURNS, disagreement, take_turns
from report import Row, summary

EXACT = {"tolerance": 1e-4, "is_random": False}
DRAWS = {"tolerance": 1e-4, "is_random": True}


def results(*values: float | None) -> list[dict[str, Any]]:
    return [{"size": len(values), "values": list(values)}]


def normal(seed: int, stddev: float) -> list[dict[str, Any]]:
    generator = random.Random(seed)
    return results(*(generator.gauss(0, stddev) for _ in range(2048)))


class ScriptedWorker:
    """Answers with the given turns, and then with the last of them again."""

    def __init__(self, name: str, *turns: tuple[float, bool]) -> None:
        self.name, self.turns, self.taken = name, turns, 0

    def time_calls(self, budget: float) -> tuple[float, bool]:
        self.taken += 1
        return self.turns[min(self.taken, len(self.turns)) - 1]


class CompareTest(unittest.TestCase):
    def test_rounding_is_no_disagreement(self) -> None:
        self.assertIsNone(disagreement(EXACT, results(100, 0, None), results(100, 1e-3, None)))

    def test_a_wrong_value_size_or_nan_is_one(self) -> None:
        for theirs in (results(1, 2.01), results(1), results(1, None), results(1, 2) * 2):
            self.assertIsNotNone(disagreement(EXACT, results(1, 2), theirs))

    def test_draws_are_compared_by_their_moments(self) -> None:
        self.assertIsNone(disagreement(DRAWS, normal(1, 1), normal(2, 1)))
        self.assertIsNotNone(disagreement(DRAWS, normal(1, 1), normal(2, 1.5)))

    def test_a_disturbed_turn_neither_counts_nor_rules_a_peer_out(self) -> None:
        row = Row("arrays", "add")
        ready: list[Any] = [
            ScriptedWorker("nd", (1, False)),
            ScriptedWorker("numpy", (3, False)),
            ScriptedWorker("torch", (90, True), (2, False)),
            ScriptedWorker("jax", (90, False)),
        ]
        take_turns(ready, row, 0)
        self.assertEqual(row.ratio(), 2)
        self.assertEqual([worker.taken for worker in ready], [TURNS, TURNS, TURNS + 1, 1])

    def test_the_mean_is_geometric_and_leaves_out_faults_and_the_limit(self) -> None:
        rows = [
            Row("arrays", "a < b", seconds={"nd": 1, "numpy": 8, "limit": 0.1}),
            Row("arrays", "c", seconds={"nd": 2, "numpy": 1, "jax": 5}),
            Row("arrays", "d", seconds={"nd": 1, "numpy": 99}, faults=["numpy: 1 where nd has 2"]),
        ]
        text = "\n".join(summary(rows))
        self.assertIn("| 2 | 2.00× | 3.00× | 0.50× | 1 under 1.00× |", text)
        self.assertIn("- d: numpy: 1 where nd has 2", text)
        titles = ElementTree.fromstring(chart(rows)).findall(".//{*}title")
        self.assertEqual([title.text for title in titles], ["a < b: 8.00×", "c: 0.50×"])


if __name__ == "__main__":
    unittest.main()
