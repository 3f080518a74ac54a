"""A Python peer's side of the conversation with compare.py. The argument names the peer."""

import functools
import importlib.metadata
import json
import math
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from registry import Entry, entries, long_dtype_name

# These three agree with bench/harness/protocol.cpp.
SAMPLE_SIZE = 2048
SAMPLE_STEP = 2654435761
SHORTEST_BATCH = 2e-4

Message = dict[str, Any]
Call = Callable[[], Any]


def load(spec: Message) -> Any:
    return np.fromfile(spec["file"], long_dtype_name(spec["dtype"])).reshape(spec["shape"])


def view(base: Any, spec: Message) -> Any:
    slices = (slice(None, None, step) for step in spec["steps"])
    return base[(*slices, ...)].transpose(spec["order"])


def numpy_call(entry: Entry, specs: list[Message], parameters: Message) -> Call:
    inputs = [view(load(spec), spec) for spec in specs]
    call = functools.partial(entry.function, np, *inputs, **parameters)
    return call() if entry.is_prepared else call


def torch_call(entry: Entry, specs: list[Message], parameters: Message) -> Call:
    import torch

    inputs, flips = [], []
    for spec in specs:
        slices = (slice(None, None, abs(step)) for step in spec["steps"])
        backwards = [axis for axis, place in enumerate(spec["order"]) if spec["steps"][place] < 0]
        # The clone is in PyTorch's own, aligned memory.
        tensor = torch.from_numpy(load(spec)).clone()[(*slices, ...)].permute(spec["order"])
        tensor.copy_(torch.from_numpy(view(load(spec), spec).copy()).flip(backwards))
        inputs.append(tensor)
        flips.append(backwards)

    def flipping() -> Any:
        # PyTorch has no reversed views, so its users pay for a copy.
        pairs = zip(inputs, flips, strict=True)
        return entry.function(torch, *(x.flip(f) if f else x for x, f in pairs), **parameters)

    call: Call = functools.partial(entry.function, torch, *inputs, **parameters)
    call = flipping if any(flips) else call
    return call() if entry.is_prepared else call


def jax_call(entry: Entry, specs: list[Message], parameters: Message) -> Call:
    import jax
    import jax.numpy as jnp

    # 64-bit mode also widens defaults, so it is on only for the rows that need it.
    wide = any(spec["dtype"] == "f64" for spec in specs) or parameters.get("dtype") == "f64"
    jax.config.update("jax_enable_x64", wide or bool(specs) and specs[0]["dtype"] == "i64")
    bases = [jnp.asarray(load(spec)) for spec in specs]

    def on_views(*arrays: Any) -> Any:
        return entry.function(jnp, *map(view, arrays, specs), **parameters)

    call = on_views(*bases) if entry.is_prepared else functools.partial(jax.jit(on_views), *bases)
    return lambda: jax.block_until_ready(call())


def sample(result: Any) -> Message:
    flat = np.asarray(result.detach() if hasattr(result, "detach") else result).reshape(-1)
    offsets = np.arange(min(flat.size, SAMPLE_SIZE)) * SAMPLE_STEP % max(flat.size, 1)
    values = flat[offsets].astype(float).tolist()
    return {"size": flat.size, "values": [v if math.isfinite(v) else None for v in values]}


def seconds_per_call(call: Call, budget: float) -> float:
    """The median over batches of calls, after one call to warm up."""

    def seconds(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            call()
        return time.perf_counter() - start

    call()
    count = 1
    while (first := seconds(count)) < SHORTEST_BATCH:
        count *= 2
    batches = [first]
    while sum(batches) < budget:
        batches.append(seconds(count))
    return statistics.median_low(batches) / count


def send(message: Message) -> None:
    print(json.dumps(message), flush=True)


def run_task(peer: str, task: Message) -> None:
    make_call = {"numpy": numpy_call, "torch": torch_call, "jax": jax_call}[peer]
    numbers = {k: int(v) if v == int(v) else v for k, v in task["numbers"].items()}
    ways = []
    for entry in entries(peer):
        if entry.op != task["name"].split()[0]:
            continue
        try:
            call = make_call(entry, task["inputs"], numbers | task["words"])
            results = call()
        except NotImplementedError:
            continue
        results = results if isinstance(results, tuple | list) else [results]
        ways.append((call, [sample(result) for result in results]))
    if not ways:
        return
    if len(ways) > 1:
        ways.sort(key=lambda way: seconds_per_call(way[0], 0.005))
    call, samples = ways[0]
    send({"results": samples})
    while "budget" in (request := json.loads(sys.stdin.readline() or "{}")):
        send({"seconds": seconds_per_call(call, request["budget"])})


def main(peer: str) -> None:
    offers = sorted({entry.op for entry in entries(peer)})
    send({"version": importlib.metadata.version(peer), "offers": offers})
    while line := sys.stdin.readline():
        try:
            run_task(peer, json.loads(line)["task"])
            send({"over": True})
        except Exception as error:
            send({"over": True, "error": f"{type(error).__name__}: {error}"})


if __name__ == "__main__":
    main(sys.argv[1])
