"""Times training steps on graphs and embeddings, with and without the plugin.

The rows for TF-GNN need `tensorflow-gnn`, `ml-collections` and `tf-keras`, and are left out without
them.
"""

import argparse
import importlib.util
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
from harness import (
    agree,
    best_of_rounds,
    digest,
    median_seconds,
    new_process,
    print_heading,
    print_row,
)
from models import MODES

# This process's current step, with its arguments.
_steps: list[Callable[[], Any]] = []


def cases() -> dict[str, tuple[Callable[..., Any], float]]:
    from library_cases import LIBRARY_MODELS
    from model_cases import MODELS

    return {name: case for name, case in MODELS.items() if "training step" in name} | {
        name: (build, target)
        for name, (build, target, package) in LIBRARY_MODELS.items()
        if importlib.util.find_spec(package)
    }


def targets() -> dict[str, float]:
    return {name: target for name, (_, target) in cases().items()}


def prepare(name: str, mode: str, seed: int) -> np.ndarray | None:
    """The first two losses, or None if stock XLA cannot compile the step."""
    import tensorflow as tf

    if mode == "tf_xla_ops":
        importlib.import_module("tf_xla_ops")
    tf.get_logger().setLevel("ERROR")
    step, arrays = cases()[name][0](np.random.default_rng(seed), mode == "TF XLA")
    _steps[:] = [partial(tf.function(step, jit_compile=MODES[mode]), *map(tf.constant, arrays))]
    try:
        return digest([_steps[0](), _steps[0]()])
    except tf.errors.InvalidArgumentError, tf.errors.InternalError, tf.errors.UnimplementedError:
        if mode != "TF XLA":
            raise
        return None


def time_round() -> float:
    return median_seconds(_steps[0], 0.15, warm_up=False, least=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[""], help="parts of the names of the steps")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print_heading(["Step", *(f"{mode} ms" for mode in MODES), "x stock", "Target"])
    with ExitStack() as stack:
        processes = {mode: stack.enter_context(new_process()) for mode in MODES}
        for name, target in processes["TF graph"].submit(targets).result().items():
            if not any(part in name for part in options.names):
                continue
            pending = {
                m: pool.submit(prepare, name, m, options.seed) for m, pool in processes.items()
            }
            losses = {
                m: loss for m, future in pending.items() if (loss := future.result()) is not None
            }
            if not agree(losses["tf_xla_ops"], losses["TF graph"], 1e-3):
                raise AssertionError(f"{name} gives other results with the plugin")
            seconds = best_of_rounds({mode: processes[mode] for mode in losses}, time_round)
            times = [1000 * seconds[mode] if mode in seconds else "fails" for mode in MODES]
            ours = seconds.pop("tf_xla_ops")
            ratio = min(seconds.values()) / ours
            print_row([name, *times, ratio, f"{target}x, {'met' if ratio >= target else 'missed'}"])


if __name__ == "__main__":
    main()
