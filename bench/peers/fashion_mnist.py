"""Times the main example's epochs beside the same training in PyTorch, and two copies at once.

python bench/peers/fashion_mnist.py build/release/bin/nd-fashion-mnist
"""

import argparse
import gzip
import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

BATCH = 128
EPOCHS = 8


def train_with_torch(folder: Path) -> None:
    """Prints its progress as the example does. Images stay bytes until a batch needs them."""
    import torch

    def read(name: str, header_bytes: int) -> Any:
        data = bytearray(gzip.decompress((folder / f"{name}-ubyte.gz").read_bytes()))
        return torch.frombuffer(data, dtype=torch.uint8, offset=header_bytes)

    images, labels = read("train-images-idx3", 16).view(-1, 784), read("train-labels-idx1", 8)
    torch.manual_seed(42)
    layers = [torch.nn.Linear(*sizes) for sizes in [(784, 256), (256, 128), (128, 10)]]
    for layer in layers:
        torch.nn.init.orthogonal_(layer.weight)
        torch.nn.init.zeros_(layer.bias)
    relu = torch.nn.ReLU(inplace=True)
    network = torch.nn.Sequential(layers[0], relu, layers[1], relu, layers[2])
    optimiser = torch.optim.Adam(network.parameters(), 1e-3, fused=True)
    for epoch in range(EPOCHS):
        start = time.perf_counter()
        for rows in torch.randperm(len(labels)).split(BATCH):
            scores = network(images.index_select(0, rows).float().mul_(1 / 255))
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(scores, labels[rows].long()).backward()
            optimiser.step()
        print(f"epoch {epoch + 1}  {time.perf_counter() - start:.3f} s")
    with torch.no_grad():
        batches = read("t10k-images-idx3", 16).view(-1, 1000, 784)
        guesses = torch.cat([network(batch / 255).argmax(1) for batch in batches])
    print(f"test accuracy {(guesses == read('t10k-labels-idx1', 8)).float().mean():.4f}")


def run_together(label: str, commands: list[list[str]]) -> None:
    """Prints each command's median epoch, peak memory and accuracy."""
    for process in [subprocess.Popen(c, stdout=subprocess.PIPE, text=True) for c in commands]:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            sys.exit(f"{label} failed")
        epochs = [float(seconds) for seconds in re.findall(r"([\d.]+) s$", output, re.MULTILINE)]
        print(
            f"{label:<18}{statistics.median(epochs):.3f} s an epoch, "
            f"{usage.ru_maxrss >> 10} MiB, {output.splitlines()[-1]}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("example", nargs="?", help="nd-fashion-mnist; without it, only PyTorch")
    parser.add_argument("--data", default="/usr/share/datasets/fashion-mnist")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.example is None:
        train_with_torch(Path(arguments.data))
        return
    example = [arguments.example, arguments.data]
    for _ in range(arguments.rounds):
        run_together("nd", [example])
        run_together("PyTorch", [[sys.executable, __file__, "--data", arguments.data]])
    run_together("nd, two at once", [example, example])


if __name__ == "__main__":
    main()
