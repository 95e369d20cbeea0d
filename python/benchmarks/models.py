"""Times whole models that are written with stock ops only, with and without the plugin."""

import argparse
import importlib
import statistics
from collections.abc import Callable
from typing import Any

import numpy as np
from harness import (
    agree,
    digest,
    in_own_process,
    median_seconds,
    peak_megabytes,
    print_heading,
    print_row,
    verdict,
)

# For the plugin, stock TensorFlow's graph mode and stock XLA.
MODES = {"tf_xla_ops": True, "TF graph": False, "TF XLA": True}


def measure(name: str, mode: str) -> tuple[float, float, np.ndarray] | None:
    """Seconds per call, megabytes of peak memory added, and the first result; None if it fails."""
    import tensorflow as tf
    from everyday_cases import EVERYDAY
    from model_cases import MODELS

    if mode == "tf_xla_ops":
        importlib.import_module("tf_xla_ops")
    tf.get_logger().setLevel("ERROR")
    step: Callable[..., Any]
    build = EVERYDAY[name] if name in EVERYDAY else MODELS[name][0]
    step, arrays = build(np.random.default_rng(0), mode == "TF XLA")
    function, args = (
        tf.function(step, jit_compile=MODES[mode]),
        [tf.constant(array) for array in arrays],
    )
    tf.function(lambda x: x + 1, jit_compile=MODES[mode])(tf.ones([1]))
    peak_megabytes()
    before = peak_megabytes()
    try:
        first = digest(tf.nest.flatten([function(*args), function(*args)]))
    except tf.errors.InvalidArgumentError:
        if mode != "TF XLA":
            raise
        return None
    return median_seconds(lambda: function(*args), 1.5), peak_megabytes() - before, first


def targets(everyday: bool) -> dict[str, float]:
    from everyday_cases import EVERYDAY
    from model_cases import MODELS

    if everyday:
        return dict.fromkeys(EVERYDAY, 1.1)
    return {name: target for name, (_, target) in MODELS.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="parts of the names of the models to time")
    parser.add_argument(
        "--everyday", action="store_true", help="those with few of the plugin's ops"
    )
    options = parser.parse_args()
    names, ratios, memory_ratios = options.names or [""], [], []
    print_heading(
        [
            "Model",
            *(f"{mode} ms" for mode in MODES),
            "x stock",
            "Target",
            *(f"{mode} MB" for mode in MODES),
        ]
    )
    for name, target in in_own_process(targets, options.everyday).items():
        if not any(part in name for part in names):
            continue
        results = [in_own_process(measure, name, mode) for mode in MODES]
        ours, *stock = [result for result in results if result]
        if not agree(ours[2], stock[0][2], 2e-3):
            raise AssertionError(f"{name} gives other results with the plugin")
        ratio = min(result[0] for result in stock) / ours[0]
        times = [1000 * result[0] if result else "fails" for result in results]
        memory = [round(result[1]) if result else None for result in results]
        print_row(
            [name, *times, ratio, f"{target}x, {'met' if ratio >= target else 'missed'}", *memory]
        )
        ratios.append(ratio)
        memory_ratios.append(ours[1] / min(stock, key=lambda result: result[0])[1])
    if options.everyday:
        mean, most = statistics.geometric_mean(ratios), max(memory_ratios)
        print()
        verdict("geometric mean of 2x", f"{mean:.2f}x", mean >= 2)
        verdict("at most 1.2x the memory of stock's faster mode", f"{most:.2f}x", most <= 1.2)


if __name__ == "__main__":
    main()
