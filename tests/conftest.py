import contextlib
import gc
import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# No test reads or fills the user's cache, and none depends on what another has compiled.
os.environ["TF_XLA_OPS_CACHE_MB"] = "0"
if os.environ.get("TXO_DEVICE") == "XLA_CPU":
    os.environ["TF_XLA_FLAGS"] = "--tf_xla_enable_xla_devices"
# Most tests call a function with a few shapes, and each call is meant to test compiled code.
os.environ.setdefault("TF_XLA_OPS_PATIENCE", "0")

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    if os.environ.get("TXO_SWEEP") != "1":
        for item in items:
            if item.get_closest_marker("slow"):
                item.add_marker(pytest.mark.skip(reason=".ci/sweeps runs it"))


def pytest_collection_finish():
    """Otherwise each full collection walks all of TensorFlow's modules."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def variables_on_the_device():
    import tensorflow as tf
    from support import DEVICE

    def create(make, **options):
        with tf.device(f"/device:{DEVICE}:0"):
            variable = make(**options)
        if variable.dtype != tf.int32:
            return variable
        # A GPU leaves these on the host, whereas XLA_CPU would take them.
        with tf.device("/device:CPU:0"):
            return make(**options)

    with contextlib.nullcontext() if DEVICE == "CPU" else tf.variable_creator_scope(create):
        yield


@pytest.fixture(params=["eager", "graph", "compiled"])
def mode(request):
    """Wraps a function so that it runs in each of the three ways."""
    import tensorflow as tf
    from support import compiled

    return {"eager": lambda fn: fn, "graph": tf.function, "compiled": compiled}[request.param]
