"""The table of op traits against TensorFlow's own registries."""

from collections import Counter

import pytest
import tensorflow as tf

from tf_xla_ops._compat import private
from tf_xla_ops._planner import traits
from tf_xla_ops._planner.traits import Effect

LISTED = traits.listed_ops()
KNOWN = [op for op in LISTED if private.find_op(op)]


def test_each_op_stands_once_and_exists():
    assert not [op for op, count in Counter(LISTED).items() if count > 1]
    assert set(LISTED) == set(KNOWN)


def test_an_op_with_state_has_an_effect():
    stateful = {op for op in KNOWN if private.find_op(op).is_stateful and not traits.of(op).control}
    with_effect = {op for op in KNOWN if traits.of(op).effect != Effect.NONE}
    assert stateful - {"_Arg", "DeviceIndex"} == with_effect - {"TxoOutsideCall"}


def test_only_an_op_that_takes_a_handle_uses_variables():
    for op in KNOWN:
        if traits.of(op).effect in (Effect.READS, Effect.WRITES):
            assert private.find_op(op).input_arg[0].type == tf.resource, op


def test_an_op_that_pads_itself_has_a_lowering():
    assert [op for op in KNOWN if traits.of(op).padding == "own"]
    assert all(traits.of(op).lowered for op in KNOWN if traits.of(op).padding == "own")


@pytest.mark.parametrize(
    "op", ["MapDataset", "ScanDataset", "QueueDequeueV2", "DatasetCardinality", "NoSuchOp"]
)
def test_an_unknown_op_that_could_reach_code_may_touch_any_variable(op):
    row = traits.of(op)
    assert row.unlisted and row.dynamic and row.is_ordered and row.may_touch_any_variable


@pytest.mark.parametrize("op", ["FractionalMaxPool", "StringSplitV2", "SparseAdd"])
def test_any_other_unknown_op_has_dynamic_results_and_needs_exact_sizes(op):
    row = traits.of(op)
    assert row.unlisted and row.dynamic and not row.padding and not row.is_ordered


def test_xlas_constant_inputs_are_known():
    graph = (
        tf.function(lambda x, n: tf.reshape(x, n))
        .get_concrete_function(1.0, tf.constant([1]))
        .graph
    )
    assert traits.constant_inputs(graph.get_operation_by_name("Reshape").node_def) == [1]
