"""Times the array ops beside stock TensorFlow, JAX, PyTorch and NumPy.

The plugin runs unchanged TensorFlow code under jit_compile=True. Against stock TensorFlow, times
include the call's overhead; against the others, each side is net of its empty call.
"""

import argparse
import importlib.util
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from array_cases import FAMILIES, Case, draw_cases, reference_cases
from array_contenders import CONTENDERS, empty_call_seconds, prepare, time_round
from harness import agree, best_of_rounds, new_process, print_heading, print_row, verdict

PEERS = ("JAX", "PyTorch", "NumPy")
BAGS = ("sorted sum", "embedding bag")
NEEDS = {"JAX": "jax", "PyTorch": "torch", "memory": "torch"}


@dataclass
class Row:
    case: Case
    megabytes: float
    seconds: dict[str, float]
    net: dict[str, float]

    def against(self, times: dict[str, float], others: tuple[str, ...]) -> float | None:
        known = [times[name] for name in others if name in times]
        return min(known) / times["tf_xla_ops"] if known else None

    @property
    def against_stock(self) -> float | None:
        return self.against(self.seconds, ("TF graph", "TF XLA"))

    @property
    def against_peer(self) -> float | None:
        return self.against(self.net, PEERS)

    @property
    def against_memory(self) -> float | None:
        return self.net["tf_xla_ops"] / self.net["memory"] if "memory" in self.net else None


def run(cases: list[Case], contenders: list[str]) -> list[Row]:
    print_heading(
        ["Op", "Input", *(f"{name} ms" for name in contenders), "x stock", "x peer", "/ memory"]
    )
    rows = []
    with ExitStack() as stack:
        processes = {name: stack.enter_context(new_process()) for name in contenders}
        empty = {
            name: process.submit(empty_call_seconds, name).result()
            for name, process in processes.items()
        }
        for case in cases:
            pending = {name: pool.submit(prepare, name, case) for name, pool in processes.items()}
            digests = {name: future.result() for name, future in pending.items()}
            # Others may sum bfloat16 in bfloat16, so only their times count there.
            comparable = case.dtype == "float32" or (
                "sum" not in case.family and "bag" not in case.family
            )
            for name, ways in digests.items():
                if (
                    comparable
                    and name != "memory"
                    and not all(agree(digests["tf_xla_ops"][0], way, 2e-3) for way in ways)
                ):
                    raise AssertionError(f"{name} and tf_xla_ops disagree on {case.family}, {case}")
            seconds = best_of_rounds(
                {name: processes[name] for name in digests if digests[name]}, time_round
            )
            net = {name: max(time - empty[name], 1e-6) for name, time in seconds.items()}
            row = Row(case, sum(array.nbytes for array in case.arrays()) / 1e6, seconds, net)
            times = [seconds[name] * 1000 if name in seconds else None for name in contenders]
            print_row(
                [case.family, case, *times, row.against_stock, row.against_peer, row.against_memory]
            )
            rows.append(row)
    print(
        "\nEmpty calls, in ms:",
        ", ".join(f"{name} {time * 1000:.3f}" for name, time in empty.items()),
    )
    return rows


def mean_of(ratios: list[float | None]) -> float | None:
    known = [ratio for ratio in ratios if ratio is not None]
    return geometric_mean(known) if known else None


def summarize(rows: list[Row]) -> dict[str, tuple[float | None, float | None]]:
    large = [row for row in rows if row.megabytes >= 1]
    print_heading(
        ["Op, on inputs of 1 MB and more", "x stock", "x fastest peer", "/ memory", "Target"]
    )
    means = {}
    for family in dict.fromkeys(row.case.family for row in large):
        own = [row for row in large if row.case.family == family]
        stock, peer = (
            mean_of([row.against_stock for row in own]),
            mean_of([row.against_peer for row in own]),
        )
        memory = mean_of([row.against_memory for row in own])
        met = (peer or 0) >= 1.5 if family in BAGS else (peer or 0) >= 2 or (memory or 9) <= 1.3
        print_row(
            [
                family,
                stock,
                peer,
                memory,
                "met" if met else "missed",
            ]
        )
        means[family] = stock, peer
    print()
    if ratios := [row.against_stock for row in large if row.against_stock]:
        verdict(
            "4x stock's faster mode, as a geometric mean",
            f"{geometric_mean(ratios):.1f}x",
            geometric_mean(ratios) >= 4,
        )
        verdict("no large input under 1.5x", f"{min(ratios):.2f}x at worst", min(ratios) >= 1.5)
    bags = [row.against(row.net, ("PyTorch",)) for row in rows if row.case.family in BAGS]
    if ratios := [ratio for ratio in bags if ratio]:
        mean, worst = geometric_mean(ratios), min(ratios)
        verdict("bags and sorted sums at 1.5x PyTorch", f"{mean:.2f}x", mean >= 1.5)
        verdict("none of those under 1x", f"{worst:.2f}x at worst", worst >= 1)
    small = [row.against(row.seconds, ("TF XLA",)) for row in rows if row.megabytes < 1]
    if ratios := [ratio for ratio in small if ratio]:
        verdict(
            "no small input slower than stock XLA", f"{min(ratios):.2f}x at worst", min(ratios) >= 1
        )
    return means


def draw_chart(means: dict[str, tuple[float | None, float | None]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7, 3.8), layout="constrained")
    axes = figure.subplots()
    labels = ["stock TensorFlow's faster mode", "the fastest of JAX, PyTorch and NumPy"]
    for i, label in enumerate(labels):
        places = [place + 0.4 * i - 0.2 for place in range(len(means))]
        bars = axes.barh(places, [pair[i] or 0 for pair in means.values()], 0.4, label=label)
        axes.bar_label(bars, fmt="%.1fx", padding=2)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(means)), list(means))
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.set_xlabel("Speed-up, geometric mean over inputs of 1 MB and more")
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--per-family", type=int, default=5, help="drawn cases, beside the fixed ones"
    )
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--against", nargs="*", choices=CONTENDERS[1:], default=CONTENDERS[1:])
    parser.add_argument("--chart", type=Path, help="an image file to write")
    options = parser.parse_args()
    others = [
        name for name in options.against if importlib.util.find_spec(NEEDS.get(name, "numpy"))
    ]
    cases = reference_cases() + draw_cases(options.seed, options.per_family)
    cases = [case for family in options.families for case in cases if case.family == family]
    means = summarize(run(cases, ["tf_xla_ops", *others]))
    if options.chart:
        draw_chart(means, options.chart)


if __name__ == "__main__":
    main()
