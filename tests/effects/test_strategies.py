"""Strategies and variables on other devices. The cases are in strategy_cases.py."""

import json
import socket
from pathlib import Path

import pytest
from support import in_background, run_python

FIND_CASES = f"""
    import sys
    sys.path.append({str(Path(__file__).parent)!r})
    import tensorflow as tf
"""


def test_logical_cpus():
    code = """
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    import strategy_cases as cases
    cases.run_all(
        tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]),
        cases.resources_on_other_devices,
        cases.collectives_of_two_replicas_in_one_function,
    )
    """
    run_python(FIND_CASES + code, TF_XLA_FLAGS="--tf_xla_enable_xla_devices")


@pytest.mark.slow
def test_two_workers():
    with (
        socket.create_server(("127.0.0.1", 0)) as first,
        socket.create_server(("127.0.0.1", 0)) as second,
    ):
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (first, second)]}
    code = """
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    import strategy_cases as cases
    cases.run_all(strategy, cases.loops_with_collectives_end_together)
    """

    def worker(index):
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        run_python(FIND_CASES + code, TF_CONFIG=config, no_proxy="127.0.0.1")

    for running in [in_background(worker, index) for index in range(2)]:
        running.result()
