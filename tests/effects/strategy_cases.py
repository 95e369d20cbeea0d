"""Cases for any strategy. test_strategies.py runs them in processes that it sets up."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_xla_ops as txo


def jit(fn):
    return tf.function(fn, jit_compile=True)


def assert_compiled(function):
    stats = txo.stats(function)
    assert stats.compilations and stats.calls and not stats.uncompiled, stats


def summed_over_two(value, key):
    """TensorFlow allows no `all_reduce` inside a replica's loop on CPUs, compiled or not."""
    return tf.raw_ops.CollectiveReduceV2(
        input=value,
        group_size=2,
        group_key=key,
        instance_key=key,
        ordering_token=[],
        merge_op="Add",
        final_op="Id",
    )


def everywhere(strategy, rows):
    """What the replicas of all workers have, by replica."""
    return strategy.gather(rows, 0).numpy().tolist()


def dealt(strategy, dataset, all_reduce=False):
    """The numbers that each replica's loop has seen, its turns, and the feed."""
    feed = txo.Infeed(dataset, prefetch=2, strategy=strategy, timeout=60)

    def consume():
        counts, turns = tf.zeros([21], tf.int32), 0
        for value in feed:
            numbers = tf.reshape(getattr(value, "flat_values", value), [-1])
            counts += tf.reduce_sum(tf.one_hot(numbers, 21, dtype=tf.int32), 0)
            turns += summed_over_two(tf.constant(1), key=70) // 2 if all_reduce else 1
        return tf.concat([counts, [turns]], 0)[None]

    rows = everywhere(strategy, strategy.run(jit(consume)))
    seen = [np.repeat(np.arange(21), row[:-1]).tolist() for row in rows]
    return seen, [row[-1] for row in rows], feed


def each_element_goes_to_one_replica(strategy):
    numbers = tf.data.Dataset.range(21)
    assert dealt(strategy, numbers.take(5))[0] == [[0, 2, 4], [1, 3]]
    unseeded = (
        numbers.shuffle(21)
        .batch(3)
        .flat_map(lambda b: tf.data.Dataset.from_tensor_slices(b).shuffle(3))
    )
    seen, _, _ = dealt(strategy, unseeded)
    assert sorted(seen[0] + seen[1]) == list(range(21)) and seen[0] != list(range(0, 21, 2))
    ragged = numbers.take(5).map(lambda n: tf.fill([n % 2 + 1], n)).ragged_batch(2)
    assert dealt(strategy, ragged)[:2] == ([[0, 1, 1, 4], [2, 3, 3]], [2, 2])


def an_uneven_end_stops_all_replicas_together(strategy):
    feed = txo.Infeed(tf.data.Dataset.range(3), strategy=strategy, timeout=60)
    assert everywhere(strategy, strategy.run(lambda: feed.dequeue()[None, None])) == [[0], [1]]
    with pytest.raises(tf.errors.OutOfRangeError):
        strategy.run(feed.dequeue)
    assert [int(n) for n in feed.leftovers()] == [2] * strategy.extended.should_checkpoint


def loops_with_collectives_end_together(strategy):
    numbers = tf.data.Dataset.range(5)
    assert dealt(strategy, numbers.batch(2), True)[:2] == ([[0, 1, 4], [2, 3]], [2, 2])
    seen, turns, feed = dealt(strategy, numbers, True)
    assert (seen, turns) == ([[0, 2], [1, 3]], [2, 2])
    assert [int(n) for n in feed.leftovers()] == [4] * strategy.extended.should_checkpoint


def gradients_are_summed_over_replicas(strategy):
    def train(compile_step):
        with strategy.scope():
            weights = tf.Variable([1.0, 2.0])
            examples = tf.Variable(
                0.0,
                synchronization=tf.VariableSynchronization.ON_READ,
                aggregation=tf.VariableAggregation.SUM,
            )
            optimizer = keras.optimizers.SGD(0.1, momentum=0.5)
            optimizer.build([weights])

        def step(x):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(tf.sin(weights * x))
            optimizer.apply([tape.gradient(loss, weights)], [weights])
            examples.assign_add(1.0)
            return tf.distribute.get_replica_context().all_reduce("sum", loss)

        inner = compile_step(step)
        run = tf.function(lambda x: strategy.run(inner, (x,)))
        x = strategy.experimental_distribute_values_from_function(
            lambda replica: tf.constant([1.0, replica.replica_id_in_sync_group + 2])
        )
        losses = [strategy.experimental_local_results(run(x)) for _ in range(3)]
        copies = strategy.experimental_local_results(weights)
        return np.concatenate([np.ravel(losses), np.ravel(copies), [examples.read_value()]])

    np.testing.assert_allclose(train(jit), train(lambda step: step), rtol=1e-5)


def keras_fit(strategy):
    x = np.random.default_rng(0).normal(size=(20, 3)).astype(np.float32)

    def fit(jit_compile):
        keras.utils.set_random_seed(0)
        with strategy.scope():
            model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, "tanh")])
            model.compile("adam", "mse", jit_compile=jit_compile)
        dataset = tf.data.Dataset.from_tensor_slices((x, x[:, :1] ** 2)).batch(10)
        losses = model.fit(dataset, epochs=2, verbose=0, shuffle=False).history["loss"]
        assert model.jit_compile == jit_compile
        return model, np.concatenate([losses, *map(np.ravel, model.get_weights())])

    model, got = fit(True)
    np.testing.assert_allclose(got, fit(False)[1], rtol=1e-4, atol=1e-6)
    assert_compiled(model)


def resources_on_other_devices(_):
    def results(compile_step):
        variables = []
        for device in ("CPU:0", "CPU:1", "device:XLA_CPU:0"):
            with tf.device(device):
                variables.append(tf.Variable([1.0, 2.0]))
        with tf.device("CPU:1"):
            pairs = tf.lookup.KeyValueTensorInitializer([1], [5.0])
            table = tf.lookup.StaticHashTable(pairs, 0.0)

        def step(x, variables):
            for _ in tf.range(2):
                for variable in variables:
                    x = tf.sin(variable.assign_add(x)) + table.lookup(tf.constant(1))
            return x

        step = compile_step(step)
        with tf.device("CPU:0"):
            return [step(tf.ones([2]), variables[:count]) for count in (2, 3, 3)] + variables

    np.testing.assert_allclose(results(jit), results(tf.function), rtol=1e-4)


def collectives_of_two_replicas_in_one_function(strategy):
    with pytest.raises(tf.errors.UnimplementedError, match="Compile what each replica runs"):
        jit(lambda: strategy.run(lambda: summed_over_two(tf.constant(1.0), key=71)))()


def run_all(strategy, *more):
    for case in (
        each_element_goes_to_one_replica,
        an_uneven_end_stops_all_replicas_together,
        gradients_are_summed_over_replicas,
        keras_fit,
        *more,
    ):
        case(strategy)
