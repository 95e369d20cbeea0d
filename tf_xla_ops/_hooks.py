"""Connects the package to the op library and to TensorFlow."""

import os
from functools import cache

import numpy as np
import tensorflow as tf

from tf_xla_ops import (
    _callbacks,
    _library,
    _monitor,
    _planner,
    _rehearsal,
    _saving,
    export,
    indexing,
    settings,
)
from tf_xla_ops._compat import (
    autograph_rules,
    branch_stand_ins,
    compiled_traces,
    compiler_ir,
    declared_shapes,
    effect_order,
    exceptions,
    fallback_gradients,
    keras_jit,
    keras_replicas,
    lite_conversion,
    local_reductions,
    private,
    quick_calls,
    saved_arguments,
    saved_plans,
    trace_reports,
    variable_creation,
)
from tf_xla_ops._planner import traits


def install() -> None:
    for problem in settings.problems(os.environ):
        tf.get_logger().warning("tf_xla_ops: %s", problem)
    _callbacks.install(_planner.answer_launch, _log, _monitor.answer_launch)
    autograph_rules.exempt("tf_xla_ops")
    private.forget_kernels()
    gradients = indexing.STOCK_GRADIENTS.items()
    if wanted := {op: gradient for op, gradient in gradients if not traits.of(op).kept}:
        fallback_gradients.install(wanted)
    # With all stock ops kept, TensorFlow stays as it is until one of the package's own is used.
    _library.ops.on_first_use(_patch_tensorflow)
    if not settings.keeps_all_stock():
        branch_stand_ins.install()
        variable_creation.install()
        keras_replicas.install()
        local_reductions.install()
        quick_calls.install()
        _patch_tensorflow()


@cache
def _patch_tensorflow() -> None:
    exceptions.install(_callbacks.claim_exception, _library.bridge)
    compiled_traces.install()
    trace_reports.install(_monitor.note_trace, _monitor.note_gradient)
    effect_order.install()
    declared_shapes.install()
    saved_plans.install(_saving.attach_plans)
    lite_conversion.install(export.stock_folder, export.stock_graph)
    keras_jit.install()
    saved_arguments.install()
    compiler_ir.install(_rehearsal.compiler_ir)


def _log(line: np.ndarray) -> list[np.ndarray]:
    tf.get_logger().warning("%s", line.tobytes().decode(errors="replace"))
    return []
