"""Compiles the C++ with Ninja. setup.py loads this file by its path, so it imports no sibling."""

import filecmp
import json
import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

OP_LIBRARY = "libtf_xla_ops.so"
BRIDGE = "_bridge.so"
STAMP = "built_for.txt"

_ABI_FLAG = "-D_GLIBCXX_USE_CXX11_ABI="
_PRECOMPILED = "precompiled/tensorflow.h"


def dependency_folders() -> dict[str, Path]:
    return {
        "tensorflow": Path(tf.sysconfig.get_lib()),
        "numpy": Path(np.get_include()),
        "python": Path(sysconfig.get_path("include")),
    }


def target() -> str:
    """Names what a build is good for. TensorFlow's classes may change with every release."""
    abi = "" if tf.sysconfig.CXX11_ABI_FLAG else "-old-abi"
    return f"tensorflow-{tf.__version__}{abi}-{sys.implementation.cache_tag}-{platform.machine()}"


def read_settings(sources: Path) -> dict[str, Any]:
    """cc/build.json, for the imported TensorFlow."""
    settings: dict[str, Any] = json.loads((sources / "cc" / "build.json").read_text())
    if not tf.sysconfig.CXX11_ABI_FLAG:
        # Strings pass between all folders, so all need TensorFlow's kind.
        settings["tensorflow_flags"].remove(f"{_ABI_FLAG}1")
        settings["flags"].append(f"{_ABI_FLAG}0")
    return settings


def build(sources: Path, folder: Path) -> list[Path]:
    """Builds the `cc` folder under `sources` in `folder`, and returns the files to install."""
    folder.mkdir(parents=True, exist_ok=True)
    # pip builds in a new environment each time. Links keep the commands the same, and Ninja does
    # not track system headers, so a rebuild compiles only what was edited.
    _link(folder / "cc", sources.resolve() / "cc")
    for name, path in dependency_folders().items():
        _link(folder / name, path)
    settings = read_settings(sources)
    (folder / _PRECOMPILED).parent.mkdir(exist_ok=True)
    _link(folder / _PRECOMPILED, Path("../cc/ops/tensorflow.h"))
    for name in settings["tensorflow_folders"]:
        _write_unit(sources, name, folder / f"{name}_unit.cc")
    (folder / "build.ninja").write_text(_ninja_file(sources, settings))

    import ninja

    jobs = str(len(os.sched_getaffinity(0)))
    command = [os.path.join(ninja.BIN_DIR, "ninja"), "-C", str(folder), "-j", jobs]
    subprocess.run(command, check=True, stdout=sys.__stderr__)
    (folder / STAMP).write_text(target())
    return [folder / OP_LIBRARY, folder / BRIDGE, folder / STAMP]


def build_checkout(root: Path, package: Path) -> None:
    """Builds in the checkout's `build` folder, and puts the binaries into `package`."""
    package.mkdir(parents=True, exist_ok=True)
    for path in build(root, root / "build" / target()):
        installed = package / path.name
        if not (installed.exists() and filecmp.cmp(path, installed)):
            # Writing over a library would crash the programs that have it loaded.
            installed.unlink(missing_ok=True)
            shutil.copy2(path, installed)


def compiler() -> list[str]:
    return shlex.split(os.environ.get("CXX", "c++"))


def _link(link: Path, destination: Path) -> None:
    link.unlink(missing_ok=True)
    link.symlink_to(destination)


def _write_unit(sources: Path, folder: str, unit: Path) -> None:
    """Even precompiled, TensorFlow's headers cost seconds per file, so a folder compiles as one."""
    paths = sorted(sources.glob(f"cc/{folder}/**/*.cc"))
    text = "".join(f'#include "{path.relative_to(sources)}"\n' for path in paths)
    if not unit.exists() or unit.read_text() != text:
        unit.write_text(text)


def _ninja_file(sources: Path, settings: dict[str, Any]) -> str:
    includes = [f"-isystem tensorflow/{folder}" for folder in settings["tensorflow_includes"]]
    lines = [
        f"cxx = {shlex.join(compiler())}".replace("$", "$$"),
        f"common = {' '.join(settings['flags'])} -I.",
        "rule compile",
        "  command = $cxx $common $flags -MMD -MF $out.d -c $in -o $out",
        "  description = Compiling $out",
        "  depfile = $out.d",
        "  deps = gcc",
        "rule link",
        "  command = $cxx -shared $in $flags -o $out",
        "  description = Linking $out",
    ]

    def add(rule: str, output: str, inputs: str, flags: list[str]) -> str:
        lines.extend([f"build {output}: {rule} {inputs}", f"  flags = {' '.join(flags)}"])
        return output

    def compile_all(folder: str, flags: list[str], variant: str = "") -> list[str]:
        paths = [path.relative_to(sources) for path in sorted(sources.glob(f"cc/{folder}/*.cc"))]
        return [add("compile", f"objects/{path}{variant}.o", str(path), flags) for path in paths]

    framework_flags = [*settings["tensorflow_flags"], *includes]
    add(
        "compile", f"{_PRECOMPILED}.gch", "cc/ops/tensorflow.h", [*framework_flags, "-x c++-header"]
    )
    objects = []
    for folder in settings["tensorflow_folders"]:
        flags = [*framework_flags, f"-include {_PRECOMPILED}"]
        inputs = f"{folder}_unit.cc | {_PRECOMPILED}.gch"
        objects.append(add("compile", f"objects/{folder}_unit.cc.o", inputs, flags))
    objects += compile_all("kernels", settings["kernel_flags"])
    objects += compile_all("runtime/**", [*settings["runtime_flags"], *includes])
    for name, flags in settings["instruction_sets"].items():
        if name == "baseline" or platform.machine() == "x86_64":
            flags = [*settings["kernel_flags"], *flags, f"-DTXO_ISA={name}"]
            objects += compile_all("kernels/simd", flags, f".{name}")

    libraries = [f"-l:{name}" for name in settings["tensorflow_libraries"]]
    add(
        "link",
        OP_LIBRARY,
        " ".join(objects),
        ["-Ltensorflow", *libraries, f"-Wl,-soname,{OP_LIBRARY}"],
    )
    bridge = compile_all("bridge", [*settings["runtime_flags"], "-isystem python -isystem numpy"])
    add("link", BRIDGE, " ".join([*bridge, OP_LIBRARY]), ["'-Wl,-rpath,$$ORIGIN'"])
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    build_checkout(Path(__file__).parents[1], Path(__file__).parent)
