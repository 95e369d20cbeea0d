"""The plugin's staged effects as JAX functions; cc/runtime/ffi/targets.h describes the calls."""

import ctypes
import importlib.util
import json
import subprocess
import sysconfig
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np

ROOT = Path(__file__).resolve().parents[2]
TOKEN_WORDS = 128
_NEED_KERNELS = (
    "array_handlers",
    "rule_handlers",
    "fused_handler",
    "matrix_handler",
    "ffi_cpu",
    "work_queue",
)
_DTYPES = ["bool", "bfloat16", "float16", "float32", "float64", "complex64", "complex128"] + [
    f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)
]
_NO_SIZES = np.zeros(0, np.int64)
_QUEUE = {"route": np.int64(0), "key": "", "channel_input": np.int64(0)}


def build(folder: Path) -> Path:
    """Compiles the runtime against JAX's copy of the FFI headers."""
    settings = json.loads((ROOT / "cc/build.json").read_text())
    includes = [jax.ffi.include_dir(), np.get_include(), sysconfig.get_path("include")]
    compiler = ["c++", *settings["flags"], *settings["runtime_flags"], f"-I{ROOT}"]
    compiler += [f"-isystem{include}" for include in includes]
    sources = [path for path in ROOT.glob("cc/runtime/**/*.cc") if path.stem not in _NEED_KERNELS]
    sources += [path for path in ROOT.glob("cc/bridge/*.cc") if path.name != "traits.cc"]
    sources.append(Path(__file__).with_name("standalone.cc"))

    def compile_one(source: Path) -> Path:
        subprocess.run([*compiler, "-c", source, "-o", folder / f"{source.stem}.o"], check=True)
        return folder / f"{source.stem}.o"

    with ThreadPoolExecutor() as threads:
        objects = list(threads.map(compile_one, sources))
    subprocess.run(["c++", "-shared", *objects, "-o", folder / "_bridge.so"], check=True)
    return folder / "_bridge.so"


class Handlers:
    """The effects take a token, and return the next one first."""

    def __init__(self, library: Path) -> None:
        self._callables: dict[int, Callable[..., list[np.ndarray]]] = {}
        spec = importlib.util.spec_from_file_location("_bridge", library)
        assert spec is not None
        importlib.util.module_from_spec(spec).install(
            self._callables,
            lambda error: (2, repr(error).encode()),
            {name: np.dtype(name) for name in _DTYPES},
            threading.main_thread().ident,
        )
        self._library = ctypes.CDLL(str(library))
        self._library.txo_handler.restype = ctypes.c_void_p
        self._library.txo_error.restype = ctypes.c_char_p
        platform = "CUDA" if jax.default_backend() == "gpu" else "Host"
        for name in ("txo_enter", "txo_send_staged", "txo_receive_staged", "txo_host_call_staged"):
            address = self._library.txo_handler(name.encode(), platform.encode())
            capsule = jax.ffi.pycapsule(ctypes.c_void_p(address))
            jax.ffi.register_ffi_target(name, capsule, "cpu" if platform == "Host" else platform)

    def begin(self, capacity: int = 0) -> Any:
        """The token of a new run, with an empty queue."""
        token = np.zeros(TOKEN_WORDS, np.int64)
        self._library.txo_begin(ctypes.c_void_p(token.ctypes.data), ctypes.c_int64(capacity))
        return jax.device_put(token)

    def error(self) -> str:
        return (self._library.txo_error() or b"").decode()

    def push(self, vector: np.ndarray) -> None:
        self._library.txo_push(ctypes.c_void_p(vector.ctypes.data), ctypes.c_int64(vector.size))

    def pop(self, size: int) -> np.ndarray:
        vector = np.empty(size, np.float32)
        self._library.txo_pop(ctypes.c_void_p(vector.ctypes.data), ctypes.c_int64(size))
        return vector

    def enter(self, token: Any) -> Any:
        return _call("txo_enter", [token], [])[0]

    def send(self, token: Any, value: Any) -> Any:
        return _staged("txo_send", [token, _NO_SIZES, value], [], True, **_QUEUE)[0]

    def receive(self, token: Any, like: Any) -> tuple[Any, Any]:
        operands = [token, _NO_SIZES, np.True_]
        token, _, value = _staged(
            "txo_receive", operands, [np.True_, like], False, need=np.int64(0), **_QUEUE
        )
        return token, value

    def host_call(self, token: Any, function: Callable[[Any], Any], value: Any) -> Any:
        site = len(self._callables)
        self._callables[site] = lambda array: [function(array)]
        return _staged(
            "txo_host_call",
            [token, _NO_SIZES, value, np.False_],
            [value],
            True,
            site=np.int64(site),
        )


def _call(name: str, operands: list[Any], results_like: list[Any], **attributes: Any) -> Any:
    results = [
        jax.ShapeDtypeStruct(like.shape, like.dtype) for like in [operands[0], *results_like]
    ]
    call = jax.ffi.ffi_call(name, results, has_side_effect=True, input_output_aliases={0: 0})
    return tuple(call(*operands, **attributes))


def _staged(
    name: str, operands: list[Any], results_like: list[Any], synchronize: bool, **attributes: Any
) -> Any:
    return _call(
        f"{name}_staged", operands, results_like, synchronize=synchronize, origin="", **attributes
    )
