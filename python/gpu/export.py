"""Writes the GPU's lowering of each of programs.py into hlo/, or a given folder. Needs no GPU."""

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf
from programs import FEW, FOLDER, NODES, programs

import tf_xla_ops as txo

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sum": lambda x, i: txo.segment_sum(x, i, NODES),
    "one_hot_sum": lambda x, i: txo.segment_sum(x, i, FEW),
    "max": lambda x, i: txo.segment_max(x, i, NODES),
    "bag_mean": lambda x, i, j: tf.sparse.segment_mean(x, j, i, num_segments=NODES),
    "gather_sum": lambda x, i, j, w: txo.segment_sum(x, i, NODES, indices=j, weights=w),
    "inplace_update": txo.inplace_update,
    "get_item": txo.get_item,
    "where": lambda mask: txo.where(mask, size=4096, fill_value=-1),
}


def main(folder: Path) -> None:
    for name, program in programs().items():
        function = tf.function(FUNCTIONS[name], jit_compile=True, autograph=False)
        compiler_ir = function.experimental_get_compiler_ir(*map(tf.constant, program.args))
        text = compiler_ir("stablehlo", platform_name="GPU")
        # The module's own name has a hash that changes from trace to trace.
        (folder / f"{name}.mlir").write_text(re.sub(r"module @\S+", f"module @{name}", text))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else FOLDER)
