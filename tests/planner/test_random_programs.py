"""Seeded random programs, compiled against eager, over sizes that change from call to call.

A program cuts its input to a size that depends on data, and then takes a few steps, some of them
inside a loop, a branch, a nested function or a gradient.
"""

import os
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from program_steps import SOURCES, STEPS, State
from support import SWEEP, assert_same, compiled, outcome, random_array, with_gradients

from tf_xla_ops._compat import private
from tf_xla_ops._planner import traits

SHAPE = tf.TensorShape([None, 3])
# More than three sizes, so that the later ones are padded.
HITS = (12, 11, 10, 7, 4, 1, 0)
# TensorFlow has no gradient for these, or a wrong one in a graph.
NO_GRADIENT = {"map_fn", "segment prod", "clip", "compact sum", "compact mean", "compact sqrt_n"}


def in_loop(step):
    def turn(i, x):
        return i + 1, step(x)

    return lambda x: tf.while_loop(
        lambda i, _: i < 2,
        turn,
        (0, x),
        (tf.TensorShape([]), SHAPE),
        parallel_iterations=1,
        maximum_iterations=2,
    )[1]


def in_gradient(step):
    return lambda x: with_gradients(step)(x)[1]


WRAPPERS = {
    "plain": lambda step: step,
    "loop": in_loop,
    "branch": lambda step: (
        lambda x: tf.cond(tf.shape(x)[0] % 3 != 2, lambda: step(x), lambda: x[1:])
    ),
    "function": lambda step: (
        lambda x: step(x) if tf.executing_eagerly() else tf.function(step, autograph=False)(x)
    ),
    "gradient": in_gradient,
}


def program_of(source, steps, state):
    def program(x, mask):
        x = tf.ensure_shape(SOURCES[source](x, mask, state), SHAPE)
        for wrapper, name in steps:
            step = lambda y, name=name: tf.ensure_shape(STEPS[name](y, state), SHAPE)  # noqa: E731
            x = tf.ensure_shape(WRAPPERS[wrapper](step)(x), SHAPE)
        return x

    return program


def check(source, steps, gradients=False):
    """Returns the number of calls that it has compared."""
    states = State(), State()
    eager, fast = (program_of(source, steps, state) for state in states)
    if gradients:
        eager, fast = with_gradients(eager), with_gradients(fast)
    fast, rng, compared = compiled(fast, autograph=False), np.random.default_rng(0), 0
    for hits in HITS:
        args = tf.constant(random_array(rng, (12, 3))), tf.constant(rng.permutation(12) < hits)
        want = outcome(lambda args=args: eager(*args))
        if isinstance(want, Exception) and "planned" not in str(want):
            break  # After any other error, eager code and graphs may have done different things.
        print(source, steps, hits)
        if isinstance(want, Exception):
            with pytest.raises(type(want), match="planned"):
                fast(*args)
        else:
            assert_same(fast(*args), want, 2e-3)
        assert_same(states[1].contents(), states[0].contents(), 2e-3)
        compared += 1
    return compared


# By default the sources take turns.
PAIRS = [
    (name, source)
    for i, name in enumerate(STEPS)
    for j, source in enumerate(SOURCES)
    if SWEEP or j == i % len(SOURCES)
]


@pytest.mark.parametrize(("name", "source"), PAIRS)
def test_each_step(name, source):
    assert check(source, [("plain", name)], gradients=name not in NO_GRADIENT)


@pytest.mark.parametrize("seed", range(int(os.environ.get("TXO_PROGRAMS", 20))))
def test_random_program(seed):
    rng = np.random.default_rng(seed)
    for _ in range(5):
        names = rng.choice(list(STEPS), 3).tolist()
        differentiable = NO_GRADIENT.isdisjoint(names)
        wrappers = rng.choice(
            [w for w in WRAPPERS if differentiable or w != "gradient"], 3
        ).tolist()
        gradients = differentiable and "gradient" not in wrappers and seed % 2 == 1
        if check(rng.choice(list(SOURCES)), list(zip(wrappers, names, strict=True)), gradients):
            return
    pytest.fail("none of five programs runs eagerly")


@pytest.mark.slow
def test_the_steps_cover_the_table_of_traits():
    def ops_of(source, name):
        program = program_of(source, [("function", name)], State())
        program = program if name in NO_GRADIENT else with_gradients(program)
        specs = tf.TensorSpec([12, 3]), tf.TensorSpec([12], tf.bool)
        concrete = compiled(program, autograph=False).get_concrete_function(*specs)
        library = private.library_of(concrete.name.decode())
        return {node.op for function in library.function for node in function.node_def}

    used = {op for name in STEPS for op in ops_of("mask", name)}
    used |= {op for source in SOURCES for op in ops_of(source, "tail")}
    covered = {row_of(op) for op in used}
    missing = {op for op in traits.listed_ops() if row_of(op) not in covered}
    assert {op for op in missing if not is_out_of_reach(op)} == set()


def row_of(op):
    """Without the rules for a CPU, which the catalog of ops/test_differential.py covers."""
    rules = dict.fromkeys(["checks", "better", "step", "kernel", "only", "rows", "slow"], "")
    row = replace(traits.of(op), lowered=False, constant="", onednn=False, depthwise=False, **rules)
    return replace(row, reduction="") if traits.of(op).better == "extreme_updates" else row


def is_out_of_reach(op):
    """Ops that only passes or TensorFlow 1 make, or that need XLA, a device or another thread."""
    row = traits.of(op)
    made_by_passes = op.startswith("_Txo") or op in ("TxoOutsideCall", "TxoSegmentRows")
    version_1 = op.startswith(("TensorArray", "Stack"))
    needs_a_peer = row.collective or op == "TxoClose" or (row.route and not row.own)
    return made_by_passes or version_1 or op.startswith("Xla") or needs_a_peer
