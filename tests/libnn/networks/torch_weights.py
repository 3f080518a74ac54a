"""Checks that weights saved by PyTorch load into nd's layers and give the same results.

It is optional, and needs PyTorch and safetensors:

    ./dev build run-saved-layers
    python tests/libnn/networks/torch_weights.py build/release/bin/run-saved-layers
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

TOLERANCE = 2e-5
LENGTHS = torch.tensor([4, 1, 3])
MASK = torch.arange(4) < LENGTHS[:, None]


def layers() -> dict[str, tuple[Any, Any]]:
    """Each layer of run_saved_layers.cpp, and an input."""
    deep: dict[str, Any] = {"num_layers": 2, "bidirectional": True, "batch_first": True}
    conv = nn.Conv2d(3, 8, (2, 3), padding="same", dilation=(3, 2))
    rest = nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(96, 4)
    return {
        "dense": (nn.Linear(5, 7), torch.randn(2, 3, 5)),
        "conv1d": (nn.Conv1d(4, 6, 3, stride=2, padding=2, groups=2), torch.randn(2, 4, 9)),
        "cnn": (nn.Sequential(conv, *rest), torch.randn(5, 3, 6, 9)),
        "layer_norm": (nn.LayerNorm([3, 5]), torch.randn(4, 3, 5)),
        "embedding": (nn.Embedding(9, 4, padding_idx=2), torch.tensor([[2, 8, 8], [0, 2, 5]])),
        "rnn": (nn.RNN(5, 6, **deep), torch.randn(3, 4, 5)),
        "gru": (nn.GRU(5, 6, **deep), torch.randn(3, 4, 5)),
        "lstm": (nn.LSTM(5, 6, **deep), torch.randn(3, 4, 5)),
        "attention": (nn.MultiheadAttention(8, 2, batch_first=True), torch.randn(3, 4, 8)),
    }


def forward(layer: Any, x: Any) -> Any:
    if isinstance(layer, nn.RNNBase):
        packed = pack_padded_sequence(x, LENGTHS, batch_first=True, enforce_sorted=False)
        return pad_packed_sequence(layer(packed)[0], batch_first=True)[0]
    if isinstance(layer, nn.MultiheadAttention):
        future = torch.ones(4, 4, dtype=torch.bool).triu(1)
        return layer(x, x, x, key_padding_mask=~MASK, attn_mask=future)[0] * MASK[..., None]
    return layer(x)


def save_case(stem: Path, layer: Any, x: Any) -> dict[str, Any]:
    """Saves random weights and the inputs, and returns what PyTorch computes from them."""
    for value in layer.state_dict().values():
        if value.is_floating_point():
            value.add_(0.2 * torch.rand_like(value))
    save_file(layer.state_dict(), f"{stem}.weights.safetensors")
    results = {"inference": forward(layer.eval(), x), "training": forward(layer.train(), x)}
    inputs = {"x": x, "gradient": torch.randn(results["training"].shape)}
    if isinstance(layer, nn.RNNBase | nn.MultiheadAttention):
        inputs["mask"] = MASK
    save_file(inputs, f"{stem}.inputs.safetensors")
    results["training"].backward(inputs["gradient"])
    gradients = {f"gradient of {name}": p.grad for name, p in layer.named_parameters()}
    return results | gradients | dict(layer.state_dict())


def main(program: str) -> int:
    torch.manual_seed(1)
    errors = []
    with tempfile.TemporaryDirectory() as folder:
        wanted = {name: save_case(Path(folder, name), *case) for name, case in layers().items()}
        subprocess.run([program, folder], check=True)
        for name, results in wanted.items():
            got = load_file(f"{folder}/{name}.results.safetensors")
            assert {k: v.shape for k, v in got.items()} == {k: v.shape for k, v in results.items()}
            gaps = [
                (got[k] - v).abs().max() / v.abs().max().clamp(min=1) for k, v in results.items()
            ]
            errors.append(torch.stack(gaps).max().item())
            print(f"{name:12} {len(results):3} arrays, worst relative error {errors[-1]:.1e}")
    return 0 if all(error <= TOLERANCE for error in errors) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
