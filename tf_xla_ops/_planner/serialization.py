"""Between the graph and flat FunctionDefs."""

import tensorflow as tf

from tf_xla_ops._compat.private import FunctionDef, FunctionDefLibrary
from tf_xla_ops._planner import traits
from tf_xla_ops._planner.graph import (
    FLAT_ATTR,
    PART_ATTR,
    SHAPES_ATTR,
    Function,
    Node,
    Value,
    attr_value,
)


def parse(library: FunctionDefLibrary) -> Function:
    """The library's first function. Passes may change it: it shares nothing with `library`."""
    copy = FunctionDefLibrary()
    copy.CopyFrom(library)
    return _parse(copy.function[0], {f.signature.name: f for f in copy.function})


def serialize(function: Function, source: FunctionDefLibrary) -> FunctionDefLibrary:
    """`function` under the name of the first in `source`, with what else it needs from there."""
    library = FunctionDefLibrary()
    name = source.function[0].signature.name
    _serialize(function, name, name, library)
    # Those of datasets, say. The functions of loops and branches have just been written anew.
    library.function.extend(f for f in source.function if FLAT_ATTR not in f.attr)
    return library


def _parse(definition: FunctionDef, definitions: dict[str, FunctionDef]) -> Function:
    values: dict[str, Value] = {}
    function = Function([], [], [], dict(definition.attr))
    for i, arg in enumerate(definition.signature.input_arg):
        shapes = definition.arg_attr[i].attr[SHAPES_ATTR].list.shape
        function.args.append(Node.argument(tf.as_dtype(arg.type), shapes[0] if shapes else None))
        function.args[-1].is_variable = len(arg.handle_data) == 1
        values[arg.name] = function.args[-1].output
    for node_def in definition.node_def:
        node = Node(node_def, [values[name] for name in node_def.input])
        values.update(zip(traits.output_names(node_def), node.outputs, strict=True))
        # Flattening has inlined all calls but the plugin's own.
        for attr in sorted(node_def.attr) if node.traits.control else ():
            value = node.attr(attr)
            if callees := [f.name for f in (value.func, *value.list.func) if f.name]:
                node.functions[attr] = [_parse(definitions[name], definitions) for name in callees]
        function.nodes.append(node)
    function.results = [values[definition.ret[arg.name]] for arg in definition.signature.output_arg]
    return function


def _serialize(function: Function, name: str, entry: str, library: FunctionDefLibrary) -> None:
    definition = library.function.add(signature={"name": name}, attr=function.attrs)
    names: dict[Value, str] = {}
    for i, arg in enumerate(function.args):
        names[arg.output] = f"txo_arg_{i}"
        definition.signature.input_arg.add(
            name=names[arg.output], type=arg.dtypes[0].as_datatype_enum
        )
        # A part that XLA refuses is planned on its own.
        if PART_ATTR in function.attrs and arg.dtypes[0] != tf.resource:
            definition.arg_attr[i].attr[SHAPES_ATTR].CopyFrom(attr_value(arg.shapes))
    taken = set(names.values())
    for node in function.nodes:
        node_def = definition.node_def.add()
        node_def.CopyFrom(node.definition)
        node_def.attr.pop(SHAPES_ATTR, None)
        while node_def.name in taken:
            node_def.name += "_"
        taken.add(node_def.name)
        node_def.input[:] = [names[value] for value in node.inputs]
        names.update(zip(node.outputs, traits.output_names(node_def), strict=True))
        for attr, bodies in node.functions.items():
            value = node_def.attr[attr]
            is_list = value.HasField("list")
            value.Clear()
            for body in bodies:
                callee = value.list.func.add() if is_list else value.func
                # A part is named after its function, so that parts of two functions draw different
                # random numbers. Other names are the same in every trace, as is then the program.
                owner = entry if PART_ATTR in body.attrs else "txo"
                callee.name = f"{owner}_part_{len(library.function)}"
                _serialize(body, callee.name, entry, library)
    for i, result in enumerate(function.results):
        definition.signature.output_arg.add(
            name=f"txo_result_{i}", type=result.dtype.as_datatype_enum
        )
        definition.ret[f"txo_result_{i}"] = names[result]
