"""Finds binaries that fit the installed TensorFlow, and builds them if there are none."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import tensorflow as tf

from tf_xla_ops import _build

SUPPORTED_TENSORFLOW = "2.22"

_PACKAGE = Path(__file__).parent


def find_or_build() -> Path:
    """The folder with the op library and the bridge."""
    target = _build.target()
    if _is_built(_PACKAGE, target):
        return _PACKAGE
    # An installed package has its own copy of the sources; a checkout has them beside it.
    sources = _PACKAGE if (_PACKAGE / "cc").is_dir() else _PACKAGE.parent
    folder = cache_folder() / f"{target}-{_fingerprint(sources)}"
    if not _is_built(folder, target):
        _build_into(folder, sources, target)
    return folder


def cache_folder() -> Path:
    if folder := os.environ.get("TF_XLA_OPS_CACHE"):
        return Path(folder).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tf_xla_ops"


def _is_built(folder: Path, target: str) -> bool:
    stamp = folder / _build.STAMP
    return stamp.exists() and stamp.read_text() == target


def _fingerprint(sources: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted((sources / "cc").rglob("*.*")):
        digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()[:12]


def _build_into(folder: Path, sources: Path, target: str) -> None:
    version = tf.__version__
    if ".".join(version.split(".")[:2]) != SUPPORTED_TENSORFLOW:
        raise ImportError(
            f"tf_xla_ops supports TensorFlow {SUPPORTED_TENSORFLOW}, not {version}. "
            f"Install it with `pip install 'tensorflow=={SUPPORTED_TENSORFLOW}.*'`."
        )
    if not shutil.which(_build.compiler()[0]):
        raise ImportError(
            f"tf_xla_ops must be compiled once for TensorFlow {version}, but the C++ compiler "
            f"{_build.compiler()[0]!r} was not found. Install g++ 12 or later, or name one in $CXX."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / "lock").open("w")
    except OSError as error:
        raise ImportError(
            f"tf_xla_ops must be compiled once for TensorFlow {version}, but cannot write to "
            f"{folder}. Set TF_XLA_OPS_CACHE to a folder that it can."
        ) from error
    with lock:
        print(f"tf_xla_ops: compiling once for TensorFlow {version} in {folder}", file=sys.stderr)
        fcntl.flock(lock, fcntl.LOCK_EX)
        if _is_built(folder, target):
            return
        # An interrupted build resumes in `work`. The stamp is moved last, so it is never mistaken
        # for a finished one.
        try:
            built = _build.build(sources, folder / "work")
        except subprocess.CalledProcessError as error:
            raise ImportError(
                "Compiling tf_xla_ops failed; the compiler's output is above."
            ) from error
        for path in built:
            path.replace(folder / path.name)
        shutil.rmtree(folder / "work")
