"""Runs the C++ tests under AddressSanitizer and ThreadSanitizer, for each instruction set.

With `--quick`, only AddressSanitizer sees the kernels, and only their loops for this CPU.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import tensorflow as tf

import tf_xla_ops as txo

ROOT = Path(__file__).resolve().parents[2]
SETTINGS = json.loads((ROOT / "cc/build.json").read_text())
TENSORFLOW = Path(tf.sysconfig.get_lib())


QUICK = sys.argv[1:] == ["--quick"]
BEST = txo.raw_ops.TxoInstructionSet().numpy()[0].decode()
# What `./run` has built, for the code that is not instrumented.
PLAIN = ROOT / "build" / (ROOT / "tf_xla_ops/built_for.txt").read_text() / "objects"


def run_under(sanitizer, threads):
    folder = ROOT / "build" / sanitizer
    folder.mkdir(parents=True, exist_ok=True)
    compiler = [
        "c++",
        *SETTINGS["flags"],
        *SETTINGS["kernel_flags"],
        "-O1",
        f"-fsanitize={sanitizer}",
        f"-I{ROOT}",
        f"-isystem{TENSORFLOW}/include/third_party/gpus/cuda/include",
    ]

    def object_for(source, name=""):
        relative = f"{source.relative_to(ROOT)}{name and '.'}{name}.o"
        if QUICK and "cc/kernels" in relative and (sanitizer == "thread" or name not in ("", BEST)):
            return PLAIN / relative
        flags = [*SETTINGS["instruction_sets"][name], f"-DTXO_ISA={name}"] if name else []
        output = folder / relative.replace("/", "_")
        subprocess.run([*compiler, *flags, "-c", source, "-o", output], check=True)
        return output

    runtime = [path for path in ROOT.glob("cc/runtime/**/*.cc") if not path.name.startswith("ffi_")]
    jobs = [(source, "") for source in [*ROOT.glob("cc/kernels/*.cc"), *runtime]]
    jobs += product(ROOT.glob("cc/kernels/simd/*.cc"), SETTINGS["instruction_sets"])
    objects = list(threads.map(object_for, *zip(*jobs, strict=True)))
    driver = folder / "libcuda.so.1"
    linking = ["-shared", f"-Wl,-soname,{driver.name}", "-o", driver]
    subprocess.run([*compiler, ROOT / "tests/cc/cuda/late_driver.cc", *linking], check=True)

    def run(test):
        subprocess.run([*compiler, test, *objects, driver, "-o", folder / test.stem], check=True)
        for name in (
            SETTINGS["instruction_sets"] if "kernels" in test.stem and not QUICK else [BEST]
        ):
            # The sanitizers' memory maps clash with the address randomisation of recent kernels.
            subprocess.run(
                ["setarch", "-R", folder / test.stem],
                check=True,
                env=os.environ | {"TF_XLA_OPS_ISA": name, "LD_LIBRARY_PATH": str(folder)},
            )
            print(f"{test.stem} is clean under the {sanitizer} sanitizer with {name}", flush=True)

    tests = ROOT.glob("tests/cc/**/*_test.cc")
    skips_kernels = QUICK and sanitizer == "thread"
    list(
        threads.map(run, [test for test in tests if not (skips_kernels and "kernels" in test.stem)])
    )


if __name__ == "__main__":
    with ThreadPoolExecutor(os.process_cpu_count()) as threads:
        for sanitizer in ("address", "thread"):
            run_under(sanitizer, threads)
