"""Each pass of the planner alone, on small graphs."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from support import run_python

import tf_xla_ops as txo
from tf_xla_ops import _planner, _rehearsal
from tf_xla_ops._compat import private
from tf_xla_ops._planner import message, passes, serialization
from tf_xla_ops._planner.graph import DRIVER_ATTR, PART_ATTR, VARYING_ATTR, Known, Reason
from tf_xla_ops._planner.message import Refusal, RefusalKind
from tf_xla_ops._planner.passes import (
    callbacks,
    checks,
    constants,
    gradients,
    lessons,
    partition,
    placement,
    regions,
    segments,
    simplify,
)
from tf_xla_ops._planner.passes.lessons import Lessons, Remedy, Retreat
from tf_xla_ops._planner.passes.schedule import Schedule

VECTOR, IDS = tf.TensorSpec([4]), tf.TensorSpec([4], tf.int32)
_traced = []  # Callbacks live as long as their functions.


def question_for(fn, *specs):
    concrete = tf.function(fn, jit_compile=True).get_concrete_function(*specs)
    _traced.append(concrete)
    library = private.library_of(tf.compat.as_str(concrete.name))
    private.note_variables(library, concrete.graph)
    return _rehearsal.question_about(library)


def before(step, fn, *specs):
    """The graph as it reaches a pass. None stands for the end of the rewrites."""
    function = serialization.parse(question_for(fn, *specs).functions)
    for earlier in itertools.takewhile(lambda other: other is not step, passes.REWRITES):
        earlier(function)
    return function


def placed(fn, *specs, learnt=None):
    function = before(None, fn, *specs)
    placement.place(function, learnt or Lessons())
    return function


def ops(nodes):
    return [node.op for node in nodes if node.op != "Const"]


def only(function, op):
    (node,) = [node for node in function.walk() if node.op == op]
    return node


def on_host(function):
    return {node.op: node.host for node in function.walk() if node.host}


def loop(body, start):
    return tf.while_loop(
        lambda i, _: i < 3, lambda i, s: (i + 1, body(i, s)), (0, start), maximum_iterations=3
    )[1]


def mask(x):
    return tf.boolean_mask(x, x > 0)


class TestShapes:
    def test_they_follow_from_the_arguments_and_variables(self):
        weights = tf.Variable(tf.ones([4, 2]))
        function = before(None, lambda x: tf.tanh(x @ weights), tf.TensorSpec([None, 4]))
        assert only(function, "Tanh").output.shape.as_list() == [None, 2]

    def test_computed_constants_are_evaluated(self):
        function = before(None, lambda x: tf.tanh(x[tf.cast(x[0], tf.int32) :]), VECTOR)
        assert only(function, "Tanh").output.shape.as_list() == [None]

    def test_a_branch_and_a_loop_keep_what_is_always_so(self):
        def fn(x):
            grown = tf.while_loop(
                lambda y: y[0] < 9, lambda y: [tf.tile(y, [2])], [x], [tf.TensorShape([None])]
            )[0]
            return (
                tf.exp(tf.cond(x[0] > 0, lambda: x[:2], lambda: x)),
                tf.sin(grown),
                tf.cos(loop(lambda _, y: -y, x)),
            )

        function = before(None, fn, VECTOR)
        assert [only(function, op).output.shape.as_list() for op in ("Exp", "Sin", "Cos")] == [
            [None],
            [None],
            [4],
        ]

    def test_of_an_unknown_op_only_the_rank_is_believed(self):
        fn = lambda x: tf.nn.fractional_max_pool(x, [1, 2.0, 2.0, 1])  # noqa: E731
        pool = only(before(None, fn, tf.TensorSpec([1, 5, 5, 1])), "FractionalMaxPool")
        assert [shape.as_list() for shape in pool.shapes] == [[None] * 4, [None], [None]]


class TestRewrites:
    def test_skip_identities(self):
        function = before(
            simplify.skip_identities, lambda x: tf.exp(tf.identity(tf.identity(x))), VECTOR
        )
        simplify.skip_identities(function)
        assert only(function, "Exp").inputs == [function.args[0].output]

    def test_prune_keeps_effects(self):
        def fn(x):
            tf.sin(x), tf.random.uniform([])
            tf.print(tf.cos(x))

        function = before(simplify.prune, fn, VECTOR)
        simplify.prune(function)
        assert ops(function.nodes) == ["Cos", "StringFormat", "PrintV2"]

    def test_share_masks(self):
        function = before(simplify.share_masks, lambda x: (mask(x), mask(x), mask(-x)), VECTOR)
        assert simplify.share_masks(function)
        simplify.prune(function)
        assert ops(function.nodes).count("Where") == 2

    def test_unwrap_asserts(self):
        function = before(
            checks.unwrap_asserts, lambda x: tf.debugging.assert_positive(x) and x, VECTOR
        )
        assert "If" in ops(function.nodes)
        checks.unwrap_asserts(function)
        assert "Assert" in ops(function.nodes) and "If" not in ops(function.nodes)

    def test_guard_numeric_checks(self):
        function = before(
            checks.guard_numeric_checks, lambda x: tf.debugging.check_numerics(x, "x"), VECTOR
        )
        assert checks.guard_numeric_checks(function)
        assert ops(function.nodes) == ["IsFinite", "TxoOutsideCall"]
        assert function.results == [function.args[0].output]

    def test_move_strings_into_bodies(self):
        def fn(x):
            text = tf.constant("turn")
            return tf.while_loop(
                lambda y, _: y[0] < 9, lambda y, t: (tf.print(t) and y + 1, t), (x, text)
            )[0]

        function = before(constants.move_strings_into_bodies, fn, VECTOR)
        assert constants.move_strings_into_bodies(function)
        assert tf.string not in only(function, "While").dtypes
        assert only(function, "PrintV2").inputs[0].node.op != "_Arg"

    def test_repair_stand_ins(self):
        def fn(x):
            with tf.GradientTape() as tape:
                tape.watch(x)
                y = tf.cond(x[0] > 0, lambda: x, lambda: loop(lambda _, z: z * z, x))
            return tape.gradient(y, x)

        function = before(gradients.repair_stand_ins, fn, VECTOR)

        def fake_lists():
            return [n for n in function.walk() if n.op == "FakeParam" and n.dtypes == [tf.variant]]

        assert fake_lists() and gradients.repair_stand_ins(function) and not fake_lists()

    def test_call_numpy_directly(self):
        def fn(x):
            return tf.numpy_function(np.sin, [x], tf.float32), tf.numpy_function(
                len, ["text"], tf.int64
            )

        function = before(callbacks.call_numpy_directly, fn, VECTOR)
        assert callbacks.call_numpy_directly(function)
        assert ops(function.nodes) == ["TxoHostCompute", "PyFunc"]

    def test_count_rows_on_host_once_for_all_ops(self):
        fn = lambda x, ids: (tf.math.segment_sum(x, ids), tf.math.segment_max(x, ids))  # noqa: E731
        function = before(segments.count_rows_on_host, fn, VECTOR, IDS)
        assert segments.count_rows_on_host(function)
        assert ops(function.nodes) == [
            "TxoSegmentRows",
            "Shape",
            "Unpack",
            *["TxoSegmentReduce"] * 2,
        ]

    @pytest.mark.parametrize(
        ("row", "hoisted"), [(lambda m: m[:, 0], True), (lambda m: m[5], False)]
    )
    def test_hoist_only_what_cannot_fail(self, row, hoisted):
        def fn(x, matrix):
            return loop(
                lambda _, total: total + tf.reduce_sum(tf.math.segment_sum(x, row(matrix))), 0.0
            )

        function = before(segments.hoist_row_counts, fn, VECTOR, tf.TensorSpec([None, 4], tf.int32))
        assert segments.hoist_row_counts(function) == hoisted
        outside = [node for node in function.nodes if node.op == "TxoSegmentRows"]
        assert [node.attr("checked").b for node in outside] == [False] * hoisted


class TestSizes:
    @pytest.mark.parametrize(
        ("piece", "varying"),
        [
            (lambda x, i: x[i], False),
            (lambda x, i: x[:, i], False),
            (lambda x, i: tf.slice(x, [i, 0], [1, 2]), False),
            (lambda x, i: x[:i], True),
            (lambda x, i: x[:, i:], True),
            (lambda x, i: tf.slice(x, [i, 0], [-1, 2]), True),
            (lambda x, i: tf.fill([i], 1.0), True),
        ],
    )
    def test_what_a_counter_makes_dynamic(self, piece, varying):
        fn = lambda x: loop(lambda i, s: s + tf.reduce_sum(tf.exp(piece(x, i))), 0.0)  # noqa: E731
        assert only(placed(fn, tf.TensorSpec([None, None])), "Exp").output.facts.varying == varying

    def test_a_size_is_known_and_a_masks_size_is_not(self):
        function = placed(lambda x: (tf.size(x), tf.shape(mask(x))[0] + 1), tf.TensorSpec([None]))
        plain, masked = (value.facts for value in function.results)
        assert (plain.known, plain.sized) == (Known.AT_COMPILE_TIME, False)
        assert masked.sized and ops(masked.sources) == ["Where"]


class TestPlacement:
    def test_an_op_with_a_rule_stays_and_one_without_moves(self):
        assert not on_host(placed(lambda x: tf.exp(mask(x))[-1], VECTOR))
        assert on_host(placed(lambda x: tf.roll(mask(x), 1, 0), VECTOR)) == {
            "Roll": Reason.DYNAMIC_INPUT
        }

    def test_a_costly_op_gets_exact_sizes(self):
        function = placed(lambda x: tf.signal.fft(tf.cast(mask(x), tf.complex64)), VECTOR)
        assert function.splits and not on_host(function)
        assert ops(only(function, "FFT").exact_after) == ["Where"]

    def test_a_loop_follows_its_body_to_the_host(self):
        function = placed(lambda x: loop(lambda i, s: s + tf.roll(x[:i], 1, 0)[0], 0.0), VECTOR)
        assert on_host(function)["StatelessWhile"] == Reason.HOST_INSIDE

    def test_a_list_stays_on_one_side(self):
        def fn(x):
            return tf.TensorArray(tf.float32, 1, infer_shape=False).write(0, mask(x)).stack()

        assert on_host(placed(fn, VECTOR)) == {
            "TensorListReserve": Reason.SHARED_HANDLE,
            "TensorListSetItem": Reason.DYNAMIC_INPUT,
            "TensorListStack": Reason.SHARED_HANDLE,
        }

    def test_a_computed_count_travels_as_a_size(self):
        def fn(x, ids):
            return tf.as_string(tf.math.unsorted_segment_sum(x, ids, tf.reduce_max(ids) + 1))

        function = placed(fn, VECTOR, IDS)
        assert on_host(function)["UnsortedSegmentSum"] == Reason.NEEDS_CONSTANT
        assert segments.pass_counts_as_sizes(function)
        placement.place(function, Lessons())
        assert on_host(function).keys() == {"Fill", "AsString"}


class TestLessons:
    @staticmethod
    def learnt(function, op, times, kind=RefusalKind.OTHER):
        names = (only(function, "StatelessWhile").name, only(function, op).name)
        return lessons.learn(function, [Refusal(kind, nodes=names)] * times)

    def function(self):
        return before(
            None, lambda x: loop(lambda _, y: tf.einsum("i,i->i", tf.exp(y), y), x), VECTOR
        )

    def test_the_innermost_node_is_blamed_until_nothing_is_left_for_it(self):
        function = self.function()
        exp, outer = only(function, "Exp"), only(function, "StatelessWhile")
        found = [self.learnt(function, "Exp", times) for times in (1, 2, 3)]
        assert [each.remedy_for(exp) for each in found] == [Remedy.HOST, Remedy.SPLIT, Remedy.SPLIT]
        assert [each.remedy_for(outer) for each in found] == [Remedy.NONE, Remedy.NONE, Remedy.HOST]

    def test_a_costly_op_is_tried_with_exact_sizes_first(self):
        function = self.function()
        assert (
            self.learnt(function, "Einsum", 1).remedy_for(only(function, "Einsum"))
            == Remedy.EXACT_SIZES
        )

    def test_refusals_that_name_nothing_come_to_an_end(self):
        question = question_for(tf.exp, VECTOR)
        retreats = []
        for _ in range(4):
            question.refusals.append(Refusal(RefusalKind.OTHER))
            retreats.append(lessons.learn(before(None, tf.exp, VECTOR), question.refusals).retreat)
        assert retreats == list(Retreat)[1:] and not _planner.plan(question)[1]

    def test_a_refused_part_is_not_planned_as_itself_again(self):
        question = question_for(lambda x: tf.einsum("i,i->i", x, x), tf.TensorSpec([None]))
        question.functions.function[0].attr[PART_ATTR].b = True
        question.refusals.append(Refusal(RefusalKind.OTHER))
        function, _ = _planner.plan(question)
        assert not any(PART_ATTR in body.attrs for node in function.nodes for body in node.bodies)


class TestRegionsAndParts:
    def test_host_ops_with_fixed_results_become_one_call(self):
        function = placed(lambda x: tf.exp(tf.strings.to_number(tf.as_string(x))), VECTOR)
        assert not function.splits and regions.fold_regions(function)
        assert ops(function.nodes) == ["TxoOutsideCall", "Exp"]
        assert ops(function.nodes[0].bodies[0].nodes) == ["AsString", "StringToNumber"]

    def test_a_read_waits_for_foreign_code(self):
        total = tf.Variable(0.0)

        def fn(x):
            total.assign(tf.exp(x[0]))
            tf.data.Dataset.range(2).reduce(
                0, lambda n, _: n + tf.cast(total.assign_add(1), tf.int32)
            )
            return tf.sin(total)

        function = placed(fn, VECTOR)
        stage = Schedule(function, placement.driver_nodes(function)).stage
        order = [stage[only(function, op)] for op in ("AssignVariableOp", "ReduceDataset", "Sin")]
        assert order == sorted(set(order))

    def test_partition(self):
        function = placed(lambda x: tf.sin(tf.roll(mask(tf.exp(x)), 1, 0)), VECTOR)
        assert partition.partition(function) and DRIVER_ATTR in function.attrs
        first, second = (body for node in function.nodes for body in node.bodies)
        assert ops(function.nodes) == ["StatefulPartitionedCall", "Roll", "StatefulPartitionedCall"]
        assert PART_ATTR in first.attrs and VARYING_ATTR not in first.attrs
        assert ops(second.nodes) == ["Sin"] and list(second.attrs[VARYING_ATTR].list.i) == [0]


class TestMessages:
    def test_a_question_of_another_version_is_refused(self):
        other = private.NameAttrList(attr={"version": {"i": message.VERSION + 1}})
        with pytest.raises(RuntimeError, match="version 3"):
            message.Question.parse(other.SerializeToString())

    def test_planning_runs_no_op(self, monkeypatch):
        from tensorflow.python import pywrap_tfe

        def fn(x, ids):
            tf.print(tf.numpy_function(np.sin, [x], tf.float32))
            return txo.outside_compilation(tf.exp, tf.math.segment_sum(x, ids))

        question = question_for(fn, VECTOR, IDS)
        for name in ("TFE_Py_Execute", "TFE_Py_FastPathExecute"):
            monkeypatch.setattr(pywrap_tfe, name, pytest.fail)
        assert _planner.answer(question).functions


def test_the_graph_can_be_dumped_after_each_pass(tmp_path):
    code = """
        import tensorflow as tf, tf_xla_ops
        tf.function(lambda x: tf.roll(x[x > 0], 1, 0), jit_compile=True, autograph=False)(tf.ones([3]))
    """
    run_python(code, TF_XLA_OPS_DUMP=str(tmp_path / "dumps"))
    files = sorted(tmp_path.glob("dumps/*lambda*/*.txt"))
    steps = [step.__name__ for step in (*passes.REWRITES, *passes.placing(Lessons()))]
    assert [file.stem[3:] for file in files] == ["question", *steps]
    assert (
        "on the host" not in files[0].read_text()
        and "varying)  # on the host" in files[-1].read_text()
    )
