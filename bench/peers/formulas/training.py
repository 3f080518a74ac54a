"""The peers' side of the training steps. Inputs are a batch, its targets, then the weights."""

from typing import Any

from registry import Function, prepared

RATE = 1e-5


def in_torch(op: str, network: Function, has_images: bool = False) -> None:
    """Registers steps of `network(torch.nn)`, a Sequential, in each memory format that applies."""

    def prepare(torch: Any, is_last: bool, x: Any, y: Any, *weights: Any) -> Function:
        model = network(torch.nn)
        for parameter, first in zip(model.parameters(), weights, strict=True):
            parameter.data.copy_(first)
        if is_last:
            model.to(memory_format=torch.channels_last)
            x = x.clone(memory_format=torch.channels_last)
        if y.is_floating_point():
            loss, kind = torch.nn.functional.mse_loss, torch.optim.SGD
        else:
            loss, kind, y = torch.nn.functional.cross_entropy, torch.optim.Adam, y.long()
        optimiser = kind(model.parameters(), RATE, fused=True)

        def step() -> Any:
            optimiser.zero_grad()
            score = loss(model(x), y)
            score.backward()
            optimiser.step()
            return score

        return step

    prepared(op, "torch")(lambda torch, *inputs: prepare(torch, False, *inputs))
    if has_images:
        prepared(op, "torch")(lambda torch, *inputs: prepare(torch, True, *inputs))


def in_jax(op: str, network: Function) -> None:
    """Registers compiled steps of `network(jax, x, *weights)`. Weights have their outputs last."""

    @prepared(op, "jax")
    def prepare(jnp: Any, x: Any, y: Any, *first: Any) -> Function:
        import jax
        import optax

        has_classes = jnp.issubdtype(y.dtype, jnp.integer)
        optimiser = optax.adam(RATE) if has_classes else optax.sgd(RATE)
        loss = (
            optax.softmax_cross_entropy_with_integer_labels if has_classes else optax.squared_error
        )

        def update(weights: Any, state: Any, batch: Any, targets: Any) -> Any:
            scored = jax.value_and_grad(lambda w: loss(network(jax, batch, *w), targets).mean())
            score, gradients = scored(weights)
            updates, state = optimiser.update(gradients, state)
            return score, optax.apply_updates(weights, updates), state

        compiled = jax.jit(update, donate_argnums=(0, 1))
        weights = [w.transpose(2, 3, 1, 0) if w.ndim == 4 else w.T.copy() for w in first]
        carried = [weights, optimiser.init(weights)]

        def step() -> Any:
            score, *carried[:] = compiled(*carried, x, y)
            return score

        return step


def jax_dense_layers(activation: Function, x: Any, weights: tuple[Any, ...]) -> Any:
    for w, b in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        x = activation(x @ w + b)
    return x @ weights[-2] + weights[-1]


def jax_cnn(jax: Any, x: Any, *weights: Any) -> Any:
    x = x.transpose(0, 2, 3, 1)
    for w, b in (weights[0:2], weights[2:4]):
        x = jax.lax.conv_general_dilated(x, w, (1, 1), "SAME", None, None, ("NHWC", "HWIO", "NHWC"))
        n, height, width, channels = x.shape
        x = jax.nn.relu(x + b).reshape(n, height // 2, 2, width // 2, 2, channels).max((2, 4))
    return jax_dense_layers(jax.nn.relu, x.transpose(0, 3, 1, 2).reshape(len(x), -1), weights[4:])


def torch_dense_layers(nn: Any, activation: Function, *widths: int) -> list[Any]:
    pairs = zip(widths, widths[1:], strict=False)
    return [layer for pair in pairs for layer in (nn.Linear(*pair), activation(inplace=True))][:-1]


def torch_cnn(nn: Any) -> Any:
    layers = []
    for pair in ((1, 32), (32, 64)):
        layers += [nn.Conv2d(*pair, 3, padding=1), nn.ReLU(inplace=True), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten(), *torch_dense_layers(nn, nn.ReLU, 3136, 128, 10))


def torch_lstm(nn: Any) -> Any:
    model = nn.Sequential(nn.LSTM(64, 128, batch_first=True), nn.Linear(128, 10))
    lstm, head = model
    model.forward = lambda x: head(lstm(x)[0].mean(1))
    return model


def torch_attention(nn: Any) -> Any:
    attention = nn.MultiheadAttention(128, 4, batch_first=True)
    model = nn.Sequential(nn.LayerNorm(128), attention, nn.Linear(128, 10))
    norm, _, head = model
    model.forward = lambda x: head(attention(*[norm(x)] * 3, need_weights=False)[0].mean(1))
    return model


def torch_batch_norm(nn: Any) -> Any:
    block = nn.Conv2d(16, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU(inplace=True)
    return nn.Sequential(*block, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 10))


in_torch("step_tiny", lambda nn: nn.Sequential(*torch_dense_layers(nn, nn.LeakyReLU, 1, 16, 32, 1)))
in_torch("step_mlp", lambda nn: nn.Sequential(*torch_dense_layers(nn, nn.ReLU, 784, 256, 128, 10)))
in_torch("step_cnn", torch_cnn, has_images=True)
in_torch("step_lstm", torch_lstm)
in_torch("step_attention", torch_attention)
in_torch("step_batch_norm", torch_batch_norm, has_images=True)
in_jax("step_tiny", lambda jax, x, *weights: jax_dense_layers(jax.nn.leaky_relu, x, weights))
in_jax("step_mlp", lambda jax, x, *weights: jax_dense_layers(jax.nn.relu, x, weights))
in_jax("step_cnn", jax_cnn)
