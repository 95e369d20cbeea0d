"""The inputs of the array benchmark. Shapes, skew and density all come from a seed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import ml_dtypes
import numpy as np


@dataclass(frozen=True)
class Case:
    family: str
    rows: int
    width: int = 1
    segments: int = 0
    seed: int = 0
    dtype: str = "float32"
    options: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        into = f" into {self.segments:,}" if self.segments else ""
        details = [
            f"{key} {value:,}" if value is not True else key
            for key, value in self.options.items()
            if value is not False
        ]
        half = ["bf16"] * (self.dtype == "bfloat16")
        return ", ".join([f"{self.rows:,} x {self.width}{into}", *details, *half])

    def arrays(self) -> list[np.ndarray]:
        return _MAKERS[self.family](self, np.random.default_rng(self.seed))

    def values(self, rng: np.random.Generator, *shape: int) -> np.ndarray:
        values = rng.random(shape, np.float32) - np.float32(0.5)
        return values.astype(ml_dtypes.bfloat16) if self.dtype == "bfloat16" else values

    def ids(self, rng: np.random.Generator, limit: int, ordered: bool = False) -> np.ndarray:
        """With power-law skew, the k-th most frequent id has a share of about 1 / k."""
        if self.options.get("power law"):
            ids = rng.permutation(limit)[(limit ** rng.random(self.rows)).astype(np.int64) - 1]
        else:
            ids = rng.integers(limit, size=self.rows)
        ids[-1] = limit - 1
        return (np.sort(ids) if ordered else ids).astype(np.int32)


def _segments(case: Case, rng: np.random.Generator) -> list[np.ndarray]:
    return [
        case.values(rng, case.rows, case.width),
        case.ids(rng, case.segments, case.family == "sorted sum"),
    ]


def _gathered(case: Case, rng: np.random.Generator) -> list[np.ndarray]:
    table = case.options["table"]
    arrays = [case.values(rng, table, case.width), case.ids(rng, table)]
    if case.family == "embedding bag":
        return [*arrays, (np.arange(case.rows) * case.segments // case.rows).astype(np.int32)]
    return [*arrays, case.ids(rng, case.segments), case.values(rng, case.rows)]


_MAKERS: dict[str, Callable[[Case, np.random.Generator], list[np.ndarray]]] = {
    "unsorted sum": _segments,
    "unsorted max": _segments,
    "sorted sum": _segments,
    "embedding bag": _gathered,
    "gather and sum": _gathered,
    "where": lambda case, rng: [
        rng.random((case.rows, case.width), np.float32) * 100 < case.options["% true"]
    ],
    "argmax": lambda case, rng: [case.values(rng, case.rows, case.width)],
    "unique": lambda case, rng: [
        case.ids(rng, case.options["values"]) * np.int32(case.options["spacing"])
    ],
}
FAMILIES = tuple(_MAKERS)


def draw_cases(seed: int, per_family: int) -> list[Case]:
    """Rows run from 1,000 to 10 million and widths from 1 to 1,024, up to 40 million elements."""
    rng = np.random.default_rng(seed)

    def between(low: float, high: float) -> int:
        return round(float(low * (high / low) ** rng.random()))

    def draw(family: str, position: float) -> Case:
        rows = round(1000 * 10 ** (4 * position))
        width = between(1, min(1024, 4e7 / rows))
        segments = between(2, rows / 2)
        dtype = "bfloat16" if rng.random() < 0.3 else "float32"
        options: dict[str, Any] = {"power law": bool(rng.random() < 0.5)}
        if family in ("embedding bag", "gather and sum"):
            options["table"] = between(rows / 30, min(4 * rows, 4e7 / width))
        if family == "embedding bag":
            segments = rows // between(2, 100)
        elif family == "where":
            segments, dtype, options = 0, "float32", {"% true": between(1, 60)}
            width = between(1, min(1024, 1e7 / rows))
        elif family == "argmax":
            segments, options = 0, {"axis": int(rng.integers(2))}
            width = max(width, 2)
        elif family == "unique":
            options |= {"values": segments, "spacing": [1, 2**31 // segments - 1][rng.integers(2)]}
            width, segments, dtype = 1, 0, "float32"
        return Case(family, rows, width, segments, int(rng.integers(2**31)), dtype, options)

    # One draw from each slice of the range, so that every run has small and large inputs.
    return [
        draw(family, (i + rng.random()) / per_family)
        for family in FAMILIES
        for i in range(per_family)
    ]


def reference_cases() -> list[Case]:
    """Typical sizes, the same in every run."""
    return [
        Case("unsorted sum", 200_000, 64, 10_000),
        Case("unsorted sum", 1_000_000, 32, 200_000),
        Case("unsorted sum", 1_000_000, 1, 1000),
        Case("unsorted sum", 1_000_000, 1, 500_000),
        Case("unsorted sum", 10_000_000, 1, 5_000_000),
        Case("unsorted max", 200_000, 64, 10_000),
        Case("unsorted max", 1_000_000, 32, 200_000),
        Case("sorted sum", 1_000_000, 32, 200_000),
        Case("embedding bag", 131_072, 64, 4096, options={"table": 500_000}),
        Case("gather and sum", 400_000, 64, 20_000, options={"table": 20_000}),
        Case("where", 2000, 2000, options={"% true": 1}),
        Case("where", 2000, 2000, options={"% true": 50}),
        Case("argmax", 256, 50_000, options={"axis": 1}),
        Case("argmax", 4096, 1000, options={"axis": 0}),
        Case("argmax", 100_000, 10, options={"axis": 1}),
        Case("unique", 100_000, options={"values": 20_000, "spacing": 1}),
    ]
