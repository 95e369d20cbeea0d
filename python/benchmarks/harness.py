"""Runs each contender in a process of its own, and times calls."""

import os
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Figures for compiling would otherwise depend on earlier runs.
os.environ.setdefault("TF_XLA_OPS_CACHE_MB", "0")


def new_process() -> ProcessPoolExecutor:
    """Stock TensorFlow must not see the plugin, and peers must not share thread pools."""
    return ProcessPoolExecutor(1, get_context("spawn"))


def in_own_process[Result](work: Callable[..., Result], *args: Any) -> Result:
    with new_process() as process:
        return process.submit(work, *args).result()


def median_seconds(
    call: Callable[[], Any], budget: float = 0.25, warm_up: bool = True, least: int = 3
) -> float:
    """After a warm-up, the median of as many calls as fit the budget, or of the `least`."""
    if warm_up:
        call()
    times: list[float] = []
    while len(times) < least or (sum(times) < budget and len(times) < 2000):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def best_of_rounds(
    processes: Mapping[str, Executor], timer: Callable[[], float]
) -> dict[str, float]:
    """They take turns, so that a busy spell hits all alike. One that is far behind gets no more."""
    best = {name: process.submit(timer).result() for name, process in processes.items()}
    for _ in range(2):
        for name, process in processes.items():
            if best[name] < max(0.25, 2 * sorted(best.values())[:2][-1]):
                best[name] = min(best[name], process.submit(timer).result())
    return best


def digest(results: Iterable[Any]) -> np.ndarray:
    """A few hundred numbers by which to compare results across processes."""
    parts: list[Any] = []
    for result in results:
        flat = np.asarray(result).ravel()
        # The contenders differ in what an empty segment holds.
        sample = flat[:: max(1, flat.size // 199)].astype(np.float64)
        parts += [[flat.size], np.where(np.abs(sample) < 1e30, sample, 0)]
    return np.concatenate(parts)


def agree(a: np.ndarray, b: np.ndarray, tolerance: float) -> bool:
    scale = max(1.0, float(np.abs(b[1:]).max(initial=0)))
    return a.shape == b.shape and bool(np.allclose(a, b, rtol=tolerance, atol=tolerance * scale))


def peak_megabytes() -> float:
    """The most memory that the process has held since the last call."""
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    Path("/proc/self/clear_refs").write_text("5")
    return peak


def print_row(cells: Sequence[Any]) -> None:
    """A row of a Markdown table."""
    texts = [
        ""
        if cell is None
        else f"{cell:.3g}"
        if isinstance(cell, float) and cell < 1000
        else f"{cell:.0f}"
        if isinstance(cell, float)
        else str(cell)
        for cell in cells
    ]
    print(f"| {' | '.join(texts)} |", flush=True)


def print_heading(titles: Sequence[str]) -> None:
    print()
    print_row(titles)
    print("|" + "---|" * len(titles))


def verdict(name: str, figure: str, met: bool) -> None:
    print(f"{'met' if met else 'MISSED'}: {name}: {figure}")
