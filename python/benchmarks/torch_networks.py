"""Some of networks.py as PyTorch's users would write them, from a list of Keras's weights."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn import functional

type Weights = Iterator[Any]

# torch.compile leaves nn.GRU and nn.LSTM to their kernels. These it would unroll, for minutes.
_gru, _lstm = (
    torch.compiler.disable(lambda *args, run=run: run(*args)) for run in (torch.gru, torch.lstm)
)


def _dense(x: Any, weights: Weights) -> Any:
    kernel, bias = next(weights), next(weights)
    return functional.linear(x, kernel.reshape(x.shape[-1], -1).T, bias.flatten())


def _norm(x: Any, weights: Weights) -> Any:
    return functional.layer_norm(x, x.shape[-1:], next(weights), next(weights), 1e-3)


def transformer(tokens: Any, weights: Weights) -> Any:
    x = functional.embedding(tokens, next(weights))
    for _ in range(3):
        heads = [_dense(x, weights).unflatten(2, (4, 48)).transpose(1, 2) for _ in "qkv"]
        mixed = functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
        x = _norm(x + _dense(mixed, weights), weights)
        x = _norm(x + _dense(functional.gelu(_dense(x, weights)), weights), weights)
    return _dense(x, weights)


def gru(tokens: Any, weights: Weights) -> Any:
    x = functional.embedding(tokens, next(weights))
    for _ in range(2):
        # Keras has the first two gates in the other order.
        own = [next(weights).T, next(weights).T, *next(weights)]
        own = [torch.cat([w[128:256], w[:128], w[256:]]) for w in own]
        start = torch.zeros(1, len(x), 128)
        x = _gru(x, start, own, True, 1, 0.0, False, False, True)[0]
    return _dense(x[:, -1], weights)


def lstm(tokens: Any, weights: Weights) -> Any:
    x = functional.embedding(tokens, next(weights))
    for _ in range(2):
        own = [next(weights).T.contiguous(), next(weights).T.contiguous(), next(weights)]
        start = [torch.zeros(1, len(x), 128)] * 2
        x = _lstm(x, start, [*own, torch.zeros(512)], True, 1, 0.0, True, False, True)[0]
    return _dense(x[:, -1], weights)


def unet(images: Any, weights: Weights) -> Any:
    def convolve(x: Any, operation: Any = functional.conv2d, **options: Any) -> Any:
        return operation(x, next(weights).permute(3, 2, 0, 1), next(weights), **options)

    def block(x: Any) -> Any:
        return convolve(convolve(x, padding=1).relu(), padding=1).relu()

    x, skips = images.permute(0, 3, 1, 2), []
    for _ in range(3):
        skips.append(block(x))
        x = functional.max_pool2d(skips[-1], 2)
    x = block(x)
    for skip in reversed(skips):
        x = block(torch.cat([convolve(x, functional.conv_transpose2d, stride=2), skip], 1))
    return convolve(x).permute(0, 2, 3, 1)


# By the first word of a network's name.
FORWARD: dict[str, Callable[[Any, Weights], Any]] = {
    "Transformer": transformer,
    "GRU": gru,
    "LSTM": lstm,
    "U-Net": unet,
}
