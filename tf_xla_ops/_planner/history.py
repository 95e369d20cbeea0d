"""The refusals that functions have met in this process, for when one of them is saved."""

import hashlib
import threading

from tf_xla_ops._planner.message import Question, Refusal

_MOST_FUNCTIONS, _MOST_OF_ONE_FUNCTION = 256, 16

type Refusals = tuple[Refusal, ...]

# By fingerprint. The function that was refused last comes last.
_met: dict[bytes, list[Refusals]] = {}
_lock = threading.Lock()


def remember(question: Question) -> None:
    refusals = tuple(Refusal(r.kind, nodes=r.nodes, inputs=r.inputs) for r in question.refusals)
    key = _fingerprint(question)
    with _lock:
        known = _met[key] = _met.pop(key, [])
        if refusals not in known and len(known) < _MOST_OF_ONE_FUNCTION:
            known.append(refusals)
        if len(_met) > _MOST_FUNCTIONS:
            del _met[next(iter(_met))]


def recall(question: Question) -> list[Refusals]:
    """Each series of refusals after which the question's function was planned again."""
    key = _fingerprint(question)
    with _lock:
        return list(_met.get(key, []))


def _fingerprint(question: Question) -> bytes:
    """Saving traces a function again, which renames the function but not its nodes."""
    nodes = (node for function in question.functions.function for node in function.node_def)
    return hashlib.sha256(repr(sorted((node.name, node.op) for node in nodes)).encode()).digest()
