"""An exported program as a list of calls of PyTorch's operators.

torch.export.load would let the file run code. It unpickles sample inputs and objects, evaluates the
expressions of sizes and guards, imports what tree specs name, resolves a node's target as any
Python attribute, and pastes names into generated source. So the graph is read here, and nothing of
the file but numbers, plain words and the names of operators reaches PyTorch."""

import importlib
import math
import operator
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from layerwalk_protocol import Refusal
from pt2_archive import dtype_of

ON_NUMBERS: dict[str, Callable[..., Any]] = {
    f"{prefix}.{name}": getattr(module, name)
    for prefix, module, names in [
        ("_operator", operator, "add sub mul truediv floordiv mod pow neg and_ or_"),
        ("_operator", operator, "eq ne lt le gt ge"),
        ("math", math, "trunc floor ceil"),
        ("torch", torch, "sym_max sym_min sym_float sym_int sym_not sym_ite _sym_sqrt"),
    ]
    for name in names.split()
}
# The sets of operators that may be called, each with the module that registers it.
OPERATOR_SETS = {
    "aten": "torch",
    "prims": "torch",
    "quantized_decomposed": "torch.ao.quantization.fx._decomposed",
    "torchvision": "torchvision",
    "transformers": "transformers.integrations.moe",
}
REACHES_OUT = re.compile(r"file|path|url|key_?name", re.IGNORECASE)
# These take strides or indices on trust, and so could write anywhere in memory.
UNCHECKED = re.compile(r"_reshape_alias\w*|_unsafe_(masked_)?index_put\w*|\w+_unsafe|set_?")
PLAIN_WORDS = re.compile(r"[\w ,.>-]*", re.ASCII)
CHECKS = re.compile(r"torch\.ops\.aten\.(_assert_\w+|sym_constrain_range\w*)\.\w+")
# Their memory holds anything. Zeros make a run repeatable, and are what the reference gives.
UNINITIALISED = re.compile(r"torch\.ops\.aten\.(new_)?empty\w*\.\w+")
WEIGHT_PATHS = {
    "parameter": "parameter_name",
    "buffer": "buffer_name",
    "tensor_constant": "tensor_constant_name",
}
MEMORY_FORMATS = {
    1: torch.contiguous_format,
    2: torch.channels_last,
    3: torch.channels_last_3d,
    4: torch.preserve_format,
}
STRIDED = 7


@dataclass(frozen=True)
class Slot:
    """The place of a value among those of a run."""

    index: int


@dataclass
class Call:
    function: Any
    arguments: list[Any]
    keywords: dict[str, Any]
    results: list[Slot | None]
    autocast: torch.dtype | None
    branches: list["Block"] = field(default_factory=list)
    """Of a cond, whose only argument is its condition."""
    released: list[Slot] = field(default_factory=list)
    """What no later call needs."""


@dataclass
class Block:
    calls: list[Call]
    outputs: list[Any]


@dataclass
class Scope:
    """Results are named as in lib/formats/pytorch/graph.c."""

    prefix: str
    autocast: torch.dtype | None
    values: dict[str, Any] = field(default_factory=dict)
    renamed: dict[str, str] = field(default_factory=dict)

    def name(self, key: str) -> str:
        return self.renamed.get(key, self.prefix + key)


def find_operator(target: str) -> Any:
    if target in ON_NUMBERS:
        return ON_NUMBERS[target]
    parts = re.fullmatch(r"torch\.ops\.(\w+)\.(\w+)\.(\w+)", target, re.ASCII)
    if parts is None or parts[1] not in OPERATOR_SETS:
        raise Refusal(f'"{target}" is not one of the operators that it lets a file call')
    importlib.import_module(OPERATOR_SETS[parts[1]])
    found = getattr(getattr(getattr(torch.ops, parts[1]), parts[2], None), parts[3], None)
    if not isinstance(found, torch._ops.OpOverload):
        raise Refusal(f'PyTorch {torch.__version__} has no operator "{target}"')
    overload = "" if parts[3] == "default" else f".{parts[3]}"
    # TorchScript adds operators outside the dispatcher, such as aten.save.
    is_dispatched = torch._C._dispatch_has_kernel(f"{parts[1]}::{parts[2]}{overload}")
    is_dispatched |= parts[2].startswith("sym_")
    texts = [item.name for item in found._schema.arguments if "str" in str(item.type)]
    if not is_dispatched or parts[2] == "_print" or any(map(REACHES_OUT.search, texts)):
        raise Refusal(f'"{target}" does more than compute, and could reach a file')
    if UNCHECKED.fullmatch(parts[2]):
        raise Refusal(f'"{target}" does not check its bounds')
    return found


def keys_of(argument: Any) -> list[str | None]:
    """The names in an argument that is one value or a list. A literal has none."""
    ((_, content),) = argument.items()
    keys = []
    for member in content if isinstance(content, list) else [argument]:
        while isinstance(member, dict) and not {"name", "as_name"} & member.keys():
            member = next(iter(member.values()), None)
        keys.append(member.get("name", member.get("as_name")) if isinstance(member, dict) else None)
    return keys


def read_literal(tag: str, content: Any) -> Any:
    if tag in ("as_int", "as_ints", "as_int_lists"):
        return operator.index(content)
    if tag in ("as_float", "as_floats", "as_float_lists"):
        return float(content)
    if tag in ("as_bool", "as_bools"):
        return bool(content)
    if tag in ("as_string", "as_strings") and PLAIN_WORDS.fullmatch(content):
        return content
    if tag == "as_none":
        return None
    if tag == "as_scalar_type":
        return dtype_of(content)
    if tag == "as_memory_format":
        return MEMORY_FORMATS[content]
    if tag == "as_layout" and content == STRIDED:
        return torch.strided
    if tag == "as_device":
        return torch.device("cpu")
    if tag == "as_complex":
        return complex(float(content["real"]), float(content["imag"]))
    raise Refusal(f"an argument {tag} of {content!r:.80} cannot be passed on")


def read_argument(content: Any, scope: Scope, tag: str = "") -> Any:
    if isinstance(content, list):
        return [read_argument(member, scope, tag) for member in content]
    if not isinstance(content, dict) or tag in ("as_device", "as_complex", "as_graph"):
        return read_literal(tag, content)
    ((tag, inner),) = content.items()
    return scope.values[inner] if tag in ("name", "as_name") else read_argument(inner, scope, tag)


def slots_in(argument: Any) -> Iterator[Slot]:
    if isinstance(argument, Slot):
        yield argument
    elif isinstance(argument, list):
        for member in argument:
            yield from slots_in(member)


def needed_by(call: Call) -> Iterator[Slot]:
    yield from slots_in([call.arguments, list(call.keywords.values())])
    for branch in call.branches:
        yield from slots_in(branch.outputs)
        for inner in branch.calls:
            yield from needed_by(inner)


def zeroed(function: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    return lambda *arguments, **keywords: function(*arguments, **keywords).zero_()


class Program:
    def __init__(self, document: Any) -> None:
        module = document["graph_module"]
        self.names: list[str] = []
        """By slot. The weights and the inputs come first."""
        self.weights: dict[str, Slot] = {}
        self.inputs: dict[str, Slot] = {}
        self.numbers: set[str] = set()
        """The inputs that are no tensors."""
        scope = Scope("", None)
        for spec in module["signature"]["input_specs"]:
            self.read_input(spec, scope)
        calls = self.read_graph(module["graph"], scope)
        given = [
            spec[kind]["arg"]
            for spec in module["signature"]["output_specs"]
            for kind in spec.keys() & {"user_output", "loss_output"}
        ]
        outputs = [scope.values[key] for item in given if (key := keys_of(item)[0]) is not None]
        self.main = Block(calls, outputs)
        self.plan_releases()

    def add_slot(self, name: str) -> Slot:
        self.names.append(name)
        return Slot(len(self.names) - 1)

    def read_input(self, source: Any, scope: Scope) -> None:
        ((kind, spec),) = source.items()
        key = keys_of(spec["arg"])[0] if "arg" in spec else None
        if key is None:
            return
        scope.values[key] = self.add_slot(key)
        if kind in WEIGHT_PATHS:
            self.weights[spec[WEIGHT_PATHS[kind]]] = scope.values[key]
        elif kind == "user_input":
            self.inputs[key] = scope.values[key]
            self.numbers |= set() if "as_tensor" in spec["arg"] else {key}
        else:
            raise Refusal(f'input "{key}" is a {kind}')

    def read_graph(self, graph: Any, scope: Scope) -> list[Call]:
        calls = []
        for node in graph["nodes"]:
            target = node["target"]
            results = [key for output in node["outputs"] for key in keys_of(output)]
            if target.startswith("torch.ops.higher_order.wrap_with_"):
                calls += self.read_wrapper(node, results, scope)
            elif not CHECKS.fullmatch(target):
                is_branch = target == "torch.ops.higher_order.cond"
                call = self.read_cond(node, results, scope) if is_branch else read_call(node, scope)
                for key in results:
                    call.results.append(self.add_slot(scope.name(key)) if key else None)
                    scope.values[key or ""] = call.results[-1]
                calls.append(call)
        return calls

    def read_inner(self, graph: Any, operands: list[Any], inner: Scope) -> Block:
        for port, operand in zip(graph["inputs"], operands, strict=True):
            inner.values[keys_of(port)[0] or ""] = operand
        calls = self.read_graph(graph, inner)
        return Block(calls, [read_argument(port, inner) for port in graph["outputs"]])

    def read_wrapper(self, node: Any, results: list[str | None], scope: Scope) -> list[Call]:
        arguments = [item["arg"] for item in node["inputs"]]
        place = next(index for index, item in enumerate(arguments) if "as_graph" in item)
        graph = arguments[place]["as_graph"]["graph"]
        first = results[0] if results and results[0] else None
        stem = scope.name(first) if first else scope.prefix + node["name"]
        inner = Scope(f"{stem}/", scope.autocast)
        if node["target"].endswith(".wrap_with_autocast"):
            _, dtype, is_enabled, _ = (read_argument(item, scope) for item in arguments[:place])
            inner.autocast = (dtype or torch.bfloat16) if is_enabled else None
        elif not node["target"].endswith(".wrap_with_set_grad_enabled"):
            find_operator(node["target"])
        for port, key in zip(graph["outputs"], results, strict=False):
            if key:
                inner.renamed.setdefault(keys_of(port)[0] or "", scope.name(key))
        operands = [read_argument(item, scope) for item in arguments[place + 1 :]]
        block = self.read_inner(graph, operands, inner)
        scope.values.update(zip((key or "" for key in results), block.outputs, strict=False))
        return block.calls

    def read_cond(self, node: Any, results: list[str | None], scope: Scope) -> Call:
        condition, *graphs, operands = (item["arg"] for item in node["inputs"])
        call = Call(None, [read_argument(condition, scope)], {}, [], None)
        for role, graph in zip(("then", "else"), graphs, strict=True):
            inner = Scope(f"{scope.name(results[0] or '')}/{role}/", scope.autocast)
            given = read_argument(operands, scope)
            call.branches.append(self.read_inner(graph["as_graph"]["graph"], given, inner))
        return call

    def plan_releases(self) -> None:
        uses = Counter(slots_in(self.main.outputs))
        for call in reversed(self.main.calls):
            touched = [*slots_in(call.results), *needed_by(call)]
            call.released = [slot for slot in dict.fromkeys(touched) if not uses[slot]]
            uses.update(touched)


def read_call(node: Any, scope: Scope) -> Call:
    function = find_operator(node["target"])
    call = Call(function, [], {}, [], scope.autocast)
    is_operator = isinstance(function, torch._ops.OpOverload)
    stated = function._schema.arguments if is_operator else []
    for item in node["inputs"]:
        value = read_argument(item["arg"], scope)
        place = len(call.arguments)
        is_next = place < len(stated) and stated[place].name == item["name"]
        if not is_operator or (is_next and not stated[place].kwarg_only):
            call.arguments.append(value)
        elif any(item["name"] == known.name for known in stated):
            call.keywords[item["name"]] = value
        else:
            raise Refusal(f'"{node["target"]}" has no argument "{item["name"]}"')
    call.keywords.pop("pin_memory", None)
    if UNINITIALISED.fullmatch(node["target"]):
        call.function = zeroed(function)
    return call


def resolve(argument: Any, values: list[Any]) -> Any:
    if isinstance(argument, list):
        return [resolve(member, values) for member in argument]
    return values[argument.index] if isinstance(argument, Slot) else argument


def flatten(result: Any) -> list[Any]:
    if isinstance(result, list | tuple):
        return [item for member in result for item in flatten(member)]
    return [result]


def take_branch(condition: Any, branches: list[Block], values: list[Any]) -> Any:
    def as_function(branch: Block) -> Callable[[], tuple[Any, ...]]:
        return lambda: tuple(execute(branch, list(values), lambda slot, value: None))

    then, otherwise = map(as_function, branches)
    if torch.compiler.is_compiling():
        return torch.cond(condition, then, otherwise)
    return then() if condition else otherwise()


def execute(block: Block, values: list[Any], observe: Callable[[int, Any], None]) -> list[Any]:
    """`values` has a place for each slot. `observe` sees a result before anything can change it."""
    for call in block.calls:
        arguments = resolve(call.arguments, values)
        keywords = {name: resolve(value, values) for name, value in call.keywords.items()}
        if call.branches:
            result = take_branch(arguments[0], call.branches, values)
        elif call.autocast is None:
            result = call.function(*arguments, **keywords)
        else:
            with torch.autocast("cpu", call.autocast):
                result = call.function(*arguments, **keywords)
        for slot, item in zip(call.results, flatten(result), strict=False):
            if slot is not None:
                values[slot.index] = item
                observe(slot.index, item)
        for slot in call.released:
            values[slot.index] = None
    outputs: list[Any] = resolve(block.outputs, values)
    return outputs
