"""Runs the C++ tests under AddressSanitizer and ThreadSanitizer, for each instruction set."""

import importlib.util
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SETTINGS = json.loads((ROOT / "cc/build.json").read_text())
TENSORFLOW = Path(importlib.util.find_spec("tensorflow").origin).parent


def run_under(sanitizer):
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
    runtime = [path for path in ROOT.glob("cc/runtime/**/*.cc") if not path.name.startswith("ffi_")]
    jobs = [(source, "any", []) for source in [*ROOT.glob("cc/kernels/*.cc"), *runtime]]
    for name, flags in SETTINGS["instruction_sets"].items():
        jobs += [
            (source, name, [*flags, f"-DTXO_ISA={name}"])
            for source in ROOT.glob("cc/kernels/simd/*.cc")
        ]
    objects = [folder / f"{source.stem}.{name}.o" for source, name, _ in jobs]
    for (source, _, flags), output in zip(jobs, objects, strict=True):
        subprocess.run([*compiler, *flags, "-c", source, "-o", output], check=True)
    driver = folder / "libcuda.so.1"
    linking = ["-shared", f"-Wl,-soname,{driver.name}", "-o", driver]
    subprocess.run([*compiler, ROOT / "tests/cc/cuda/late_driver.cc", *linking], check=True)
    for test in ROOT.glob("tests/cc/**/*_test.cc"):
        subprocess.run([*compiler, test, *objects, driver, "-o", folder / test.stem], check=True)
        for name in SETTINGS["instruction_sets"] if "kernels" in test.stem else ["baseline"]:
            # The sanitizers' memory maps clash with the address randomisation of recent kernels.
            subprocess.run(
                ["setarch", "-R", folder / test.stem],
                check=True,
                env=os.environ | {"TF_XLA_OPS_ISA": name, "LD_LIBRARY_PATH": str(folder)},
            )
            print(f"{test.stem} is clean under the {sanitizer} sanitizer with {name}", flush=True)


if __name__ == "__main__":
    with ThreadPoolExecutor() as threads:
        list(threads.map(run_under, ["address", "thread"]))
