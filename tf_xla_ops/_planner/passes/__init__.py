"""The planner's passes, in their order.

Each changes the one graph in place, and returns whether XLA now gets anything else than before.
"""

from collections.abc import Callable

from tf_xla_ops._planner.graph import Function
from tf_xla_ops._planner.passes import (
    accumulators,
    callbacks,
    checks,
    constants,
    gradients,
    lists,
    partition,
    placeholders,
    placement,
    ragged,
    regions,
    segments,
    simplify,
    tables,
)
from tf_xla_ops._planner.passes.lessons import Lessons

Pass = Callable[[Function], bool]

# These keep the function's meaning, wherever its nodes then run.
REWRITES: tuple[Pass, ...] = (
    simplify.skip_identities,
    placeholders.concatenate_plainly,
    checks.unwrap_asserts,
    simplify.prune,
    ragged.reduce_by_splits,
    tables.gather_in_branches,
    simplify.prune,
    simplify.share_masks,
    constants.move_strings_into_bodies,
    lists.fix_sizes,
    accumulators.pass_constant_items_once,
    gradients.repair_stand_ins,
    gradients.drop_unused_python_gradients,
    checks.guard_numeric_checks,
    callbacks.call_numpy_directly,
    segments.count_rows_on_host,
    segments.hoist_row_counts,
    simplify.prune,
)


def placing(lessons: Lessons) -> tuple[Pass, ...]:
    """The passes that decide what runs on the host, and rewrite the function for that."""

    def place(function: Function) -> bool:
        placement.place(function, lessons)
        if segments.pass_counts_as_sizes(function):
            placement.place(function, lessons)
        return False

    return place, regions.fold_regions, partition.partition
