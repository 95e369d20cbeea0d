"""Times host calls, channels and feeds beside stock TensorFlow and JAX."""

import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from harness import in_own_process, median_seconds, print_heading, print_row, verdict

SMALL, KILOBYTE, LARGE = 7, 256, 1 << 20  # In float32 elements.
MODES = "eager", "graph", "compiled"
STEPS, BATCH, FEATURES = 2000, 32, 16


def per_turn(body: Callable[[Any], Any], size: int, turns: int, jit_compile: bool) -> float:
    """Microseconds for each `x = body(x)` in a TensorFlow loop."""
    import tensorflow as tf

    @tf.function(jit_compile=jit_compile, autograph=False)
    def loop(x: Any, count: Any) -> Any:
        step = lambda y: [tf.ensure_shape(body(y), [size])]  # noqa: E731
        return tf.while_loop(lambda _: True, step, [x], maximum_iterations=count)[0]

    x, many, none = tf.ones([size]), tf.constant(turns), tf.constant(0)
    assert np.array_equal(loop(x, many), x)
    return (
        1e6
        * (median_seconds(lambda: loop(x, many), 1) - median_seconds(lambda: loop(x, none)))
        / turns
    )


def negate(x: Any) -> Any:
    """An even number of turns gives the loop's input back, which `per_turn` checks."""
    return -x


def cart_pole(state: Any, action: Any) -> tuple[Any, float, bool]:
    """A step of the pole-balancing task, written as environments are: the state, reward and end."""
    x, speed, angle, spin = state.tolist()
    push = (10.0 if action else -10.0) + 0.05 * spin * spin * math.sin(angle)
    turn = (9.8 * math.sin(angle) - math.cos(angle) * push / 1.1) / 0.62
    after = x + 0.02 * speed, speed + 0.02 * push / 1.1, angle + 0.02 * spin, spin + 0.02 * turn
    done = abs(after[0]) > 2.4 or abs(after[2]) > 0.21
    return np.array([0.01] * 4 if done else after, np.float32), 1.0, done


def balancing(call: Callable[..., Any], mode: str) -> float:
    """Microseconds for each turn of a loop that acts in `cart_pole` through `call`."""
    import tensorflow as tf

    turns = {"eager": 200, "graph": 1000, "compiled": 20_000}[mode]
    specs = tf.TensorSpec([4]), tf.TensorSpec([], tf.float64), tf.TensorSpec([], tf.bool)

    def turn(state: Any, total: Any) -> Any:
        state, reward, done = call(cart_pole, (state, state[2] > 0), specs)
        return state, total + tf.where(done, 0 * reward, reward)

    def loop() -> Any:
        start = tf.fill([4], 0.01), tf.zeros([], tf.float64)
        return tf.while_loop(lambda *_: True, turn, start, maximum_iterations=turns)[1]

    if mode == "eager":
        # The loop's other ops would take most of the time.
        args = tf.fill([4], 0.01), tf.constant(True)
        return 1e6 * median_seconds(lambda: call(cart_pole, args, specs))
    run = tf.function(loop, jit_compile=mode == "compiled", autograph=False)
    assert 0.9 * turns < run() < turns
    return 1e6 * median_seconds(run, 0.5) / turns


def through_numpy_function(fn: Callable[..., Any], args: Any, specs: Any) -> Any:
    import tensorflow as tf

    results = tf.numpy_function(fn, args, [spec.dtype for spec in specs])
    if not tf.executing_eagerly():
        for result, spec in zip(results, specs, strict=True):
            result.set_shape(spec.shape)
    return results


def training() -> tuple[Any, Callable[[Any], Any]]:
    """A dataset, and a step that trains a small model on one of its batches."""
    import tensorflow as tf

    rng = np.random.default_rng(0)
    x = rng.normal(size=(STEPS, BATCH, FEATURES)).astype(np.float32)
    weights = [
        tf.Variable(0.1 * rng.normal(size=shape), dtype=tf.float32)
        for shape in ((FEATURES, 32), (32, 1))
    ]

    def step(batch: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(tf.tanh(batch[0] @ weights[0]) @ weights[1] - batch[1]))
        for weight, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
            weight.assign_sub(0.01 * gradient)
        return loss

    return tf.data.Dataset.from_tensor_slices((x, x[..., :1] ** 2)), step


def plugin() -> dict[str, float]:
    import tensorflow as tf

    import tf_xla_ops as txo

    def callback(x: Any) -> Any:
        return txo.host_compute(negate, x, output_signature=lambda spec: spec)

    def through_host_compute(fn: Callable[..., Any], args: Any, specs: Any) -> Any:
        return txo.host_compute(fn, *args, output_signature=specs)

    def round_trip(size: int) -> Callable[[Any], Any]:
        channel = txo.Channel(tf.TensorSpec([size]))

        def send_and_receive(x: Any) -> Any:
            channel.send(x)
            return channel.recv()

        return send_and_receive

    def check(x: Any) -> Any:
        tf.debugging.assert_non_negative(x)
        return x

    dataset, step = training()

    @tf.function(jit_compile=True)
    def train(feed: Any, losses: Any) -> None:
        for batch in feed:
            losses.enqueue(step(batch))

    def epoch() -> None:
        losses = txo.Outfeed()
        train(txo.Infeed(dataset), losses)
        assert len(losses.drain()) == STEPS

    return {
        "small callback": per_turn(callback, SMALL, 20_000, True),
        "large callback": per_turn(callback, LARGE, 50, True),
        "uncompiled callback": per_turn(callback, SMALL, 1000, False),
        **{mode: balancing(through_host_compute, mode) for mode in MODES},
        "stock compiled": balancing(through_numpy_function, "compiled"),
        "numpy_function": per_turn(
            lambda x: tf.numpy_function(negate, [x], x.dtype), SMALL, 20_000, True
        ),
        "host region": per_turn(lambda x: txo.outside_compilation(tf.abs, x), SMALL, 20_000, True),
        "passing check": per_turn(check, SMALL, 20_000, True),
        "small message": per_turn(round_trip(KILOBYTE), KILOBYTE, 20_000, True),
        "large message": per_turn(round_trip(LARGE), LARGE, 50, True),
        "training step": 1e6 * median_seconds(epoch, 1) / STEPS,
    }


def stock() -> dict[str, float]:
    import tensorflow as tf

    queue = tf.queue.FIFOQueue(4, [tf.float32], [[KILOBYTE]])
    dataset, step = training()

    def epoch_time(inner: Callable[[Any], Any], batches: Any) -> float:
        @tf.function
        def epoch() -> Any:
            losses = tf.TensorArray(tf.float32, STEPS)
            i = 0
            for batch in batches:
                losses, i = losses.write(i, inner(batch)), i + 1
            return losses.stack()

        return 1e6 * median_seconds(epoch, 1) / STEPS

    steps = [step, tf.function(step, jit_compile=True)]
    source, target = np.ones(LARGE, np.float32), np.ones(LARGE, np.float32)
    uncompiled = per_turn(lambda x: tf.numpy_function(negate, [x], x.dtype), SMALL, 1000, False)
    return {
        "numpy_function": uncompiled,
        "uncompiled callback": uncompiled,
        **{mode: balancing(through_numpy_function, mode) for mode in MODES[:2]},
        "small message": per_turn(
            lambda x: (queue.enqueue([x]), queue.dequeue())[1], KILOBYTE, 5000, False
        ),
        "large message": 2e6 * median_seconds(lambda: np.copyto(target, source)),
        "training step": min(
            epoch_time(s, d) for s in steps for d in (dataset, dataset.prefetch(8))
        ),
    }


def jax_callbacks() -> dict[str, float]:
    import jax

    def time(body: Callable[[Any], Any], size: int, turns: int) -> float:
        loop, x = (
            jax.jit(lambda x: jax.lax.fori_loop(0, turns, lambda _, y: body(y), x)),
            jax.numpy.ones(size),
        )
        assert np.array_equal(loop(x), x)
        return 1e6 * median_seconds(lambda: loop(x).block_until_ready(), 1) / turns

    def negate_into(context: Any, out: Any, x: Any) -> None:
        np.negative(np.asarray(x), out=np.asarray(out))

    buffer_callback = importlib.import_module("jax.experimental.buffer_callback").buffer_callback
    return {
        "small callback": time(lambda x: buffer_callback(negate_into, x)(x), SMALL, 20_000),
        "large callback": time(lambda x: jax.pure_callback(negate, x, x), LARGE, 50),
    }


# What is timed, what it is compared with, and how many times faster it should be.
TARGETS = {
    "small callback": ("host_compute, negating 7 floats", "JAX buffer_callback", 2),
    "large callback": ("host_compute, negating 4 MB", "jax.pure_callback", 2),
    "numpy_function": ("tf.numpy_function, negating 7 floats", "itself, uncompiled", 30),
    "uncompiled callback": ("host_compute, negating 7 floats, uncompiled", "tf.numpy_function", 1),
    "eager": ("host_compute, a CartPole step, eager", "tf.numpy_function", 1),
    "graph": ("host_compute, a CartPole step, uncompiled", "tf.numpy_function", 1),
    "compiled": ("host_compute, a CartPole step", "tf.numpy_function, compiled by the plugin", 1),
    "small message": ("Send and receive, 1 kB", "tf.queue.FIFOQueue", 10),
    "large message": ("Send and receive, 4 MB", "two memcpys", 0.7),
    "training step": ("Training step through infeed and outfeed", "the best stock loop", 2),
}


def main() -> None:
    ours, others = in_own_process(plugin), in_own_process(stock) | in_own_process(jax_callbacks)
    others["compiled"] = ours["stock compiled"]
    print_heading(["In a loop", "µs", "Beside", "µs", "Speed-up", "Target"])
    for key, (title, peer, target) in TARGETS.items():
        ratio = others[key] / ours[key]
        print_row(
            [
                title,
                ours[key],
                peer,
                others[key],
                ratio,
                f"{target}x, {'met' if ratio >= target else 'missed'}",
            ]
        )
    print()
    verdict(
        "a host region within 15 µs", f"{ours['host region']:.1f} µs", ours["host region"] <= 15
    )
    print(f"a passing assert_non_negative: {ours['passing check']:.2f} µs")


if __name__ == "__main__":
    main()
