"""Finding and building the binaries. The compiler is a stand-in here; .ci/versions uses the real one."""

import re
import shutil
import subprocess
import sys
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tensorflow as tf
from support import ROOT, run_python

from tf_xla_ops import _binaries, _build


@pytest.fixture
def other_tensorflow(monkeypatch, tmp_path):
    monkeypatch.setattr(tf, "__version__", "2.22.99")
    monkeypatch.setenv("TF_XLA_OPS_CACHE", str(tmp_path / "cache"))


def test_the_report_and_self_check():
    report = subprocess.run(
        [sys.executable, "-m", "tf_xla_ops"], capture_output=True, text=True, check=True
    ).stdout
    assert "instruction set" in report and "self-check       passed" in report


def test_concurrent_imports_build_once_even_after_an_interruption(other_tensorflow, monkeypatch):
    builds = []

    def build(sources, folder):
        builds.append(folder)
        folder.mkdir(exist_ok=True)
        (folder / _build.STAMP).write_text(_build.target())
        if len(builds) == 1:
            raise KeyboardInterrupt
        time.sleep(0.2)
        return [folder / _build.STAMP]

    monkeypatch.setattr(_build, "build", build)
    with pytest.raises(KeyboardInterrupt):
        _binaries.find_or_build()
    with ThreadPoolExecutor(4) as threads:
        (folder,) = set(threads.map(lambda _: _binaries.find_or_build(), range(4)))
    assert len(builds) == 2 and "2.22.99" in folder.name


def test_no_compiler(other_tensorflow, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(ImportError, match=r"Install g\+\+"):
        _binaries.find_or_build()


def test_an_unwritable_cache(other_tensorflow, tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    with pytest.raises(ImportError, match="Set TF_XLA_OPS_CACHE"):
        _binaries.find_or_build()


def test_an_unsupported_tensorflow(monkeypatch):
    monkeypatch.setattr(tf, "__version__", "2.21.0")
    with pytest.raises(ImportError, match=r"supports TensorFlow 2.22, not 2.21.0"):
        _binaries.find_or_build()


def test_another_abi_gets_a_build_of_its_own(monkeypatch, tmp_path):
    def flags():
        sources = next(p for p in (ROOT, Path(_build.__file__).parent) if (p / "cc").is_dir())
        ninja_file = _build._ninja_file(sources, _build.read_settings(sources))
        return set(re.findall(r"CXX11_ABI=(\d)", ninja_file))

    target = _build.target()
    assert tf.__version__ in target and flags() == {"1"}
    monkeypatch.setattr(tf.sysconfig, "CXX11_ABI_FLAG", 0)
    assert _build.target() != target and flags() == {"0"}


@pytest.mark.skipif(not (ROOT / "setup.py").exists(), reason="needs a checkout")
def test_the_sdist_has_all_that_an_install_reads(tmp_path):
    """.ci/versions compiles it."""
    ignored = shutil.ignore_patterns(".*", "build", "*.egg-info", "*.so", "__pycache__", "bazel-*")
    checkout = shutil.copytree(ROOT, tmp_path / "checkout", ignore=ignored)
    code = "import sys, setuptools.build_meta as backend; backend.build_sdist(sys.argv[1])"
    subprocess.run([sys.executable, "-c", code, tmp_path], cwd=checkout, check=True)
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as sdist:
        packed = {name.partition("/")[2] for name in sdist.getnames()}
    needed = [*checkout.glob("cc/**/*.*"), *checkout.glob("tf_xla_ops/**/*.py")]
    named = {"setup.py", "pyproject.toml", "README.md", "LICENSE", "tf_xla_ops/py.typed"}
    assert {str(path.relative_to(checkout)) for path in needed} | named <= packed
    included = {
        header
        for path in checkout.glob("cc/**/*.*")
        for header in re.findall(r'#include "((?:cc|tests|python)/.*)"', path.read_text())
    }
    assert included and included <= packed


def test_another_cpu_kernel_for_a_tpu_op_wins():
    code = """
        import ctypes, sys
        import tensorflow as tf

        api = ctypes.CDLL(f"{tf.sysconfig.get_lib()}/libtensorflow_cc.so.2")
        api.TF_NewKernelBuilder.restype = api.TF_NewStatus.restype = ctypes.c_void_p
        calls = []
        compute = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(lambda *_: calls.append(1))

        def register(op):
            builder = api.TF_NewKernelBuilder(op, b"CPU", None, compute, None)
            api.TF_RegisterKernelBuilder(op, ctypes.c_void_p(builder), ctypes.c_void_p(api.TF_NewStatus()))

        register(b"InfeedEnqueue")
        import tf_xla_ops
        register(b"OutfeedEnqueue")
        tf.raw_ops.InfeedEnqueue(input=[1.0], device_ordinal=0)
        tf.raw_ops.OutfeedEnqueue(input=[1.0])
        assert len(calls) == 2
    """
    run_python(code)
