"""Records a PyTorch model as a run, so that it can be diffed against its export."""

import inspect
import itertools
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from . import _native
from ._arrays import Array, Path, as_files
from ._errors import Error
from ._network import load
from ._runs import trace

__all__ = ["record"]

# Masks add -10,000 or less to a score.
FAINTEST_MASK = -9e3


def tensors_in(value: object) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(item)


def to_numpy(value: Any) -> Array:
    """A copy, since the next layer may work in place."""
    plain = torch.as_tensor(value).detach().cpu()
    plain = plain.float() if plain.dtype == torch.bfloat16 else plain
    return (plain.dequantize() if plain.is_quantized else plain).numpy().copy()


def masks_whole_rows(kind: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    """Whether this call of a function is an attention in which some query may see no key."""
    if kind == "softmax" and args:
        scores, axis = args[0], args[1] if len(args) > 1 else kwargs.get("dim")
    elif kind == "scaled_dot_product_attention":
        scores, axis = args[3] if len(args) > 3 else kwargs.get("attn_mask"), -1
    else:
        return False
    if scores is None or not isinstance(axis, int) or scores.numel() == 0:
        return False
    is_masked = ~scores if scores.dtype == torch.bool else scores <= FAINTEST_MASK
    return bool(is_masked.all(axis).any())


class Recorder(TorchFunctionMode):
    """Hooks make a layer of each module that has no children. Functions that are called between
    those, such as a residual sum, become layers too, so that the graph is whole."""

    def __init__(self) -> None:
        super().__init__()
        self.arrays: dict[str, Array] = {}
        self.layers: list[tuple[str, str, str, list[str], list[str]]] = []
        # A tensor is kept alive with its name, so that no other can take its id.
        self.names: dict[int, tuple[str, torch.Tensor]] = {}
        self.uses: Counter[str] = Counter()
        self.scopes: list[str] = []
        self.reads: list[str] = []
        self.quiet = 0
        self.precision = "model"
        self.note: str | None = None

    def known(self, value: object) -> list[str]:
        return [self.names[id(item)][0] for item in tensors_in(value) if id(item) in self.names]

    def unique(self, name: str) -> str:
        self.uses[name] += 1
        return name if self.uses[name] == 1 else f"{name}#{self.uses[name]}"

    def keep(self, name: str, tensor: torch.Tensor) -> None:
        self.quiet += 1
        self.names[id(tensor)] = (name, tensor)
        if tensor.dtype == torch.bfloat16:
            self.precision = "bf16"
        self.arrays[name] = to_numpy(tensor)
        self.quiet -= 1

    def add(
        self, name: str, kind: str, description: str, inputs: list[str], result: object
    ) -> None:
        self.quiet += 1
        results = [item for item in tensors_in(result) if not (item.is_complex() or item.is_sparse)]
        self.quiet -= 1
        if inputs and results:
            name = self.unique(name)
            outputs = [name, *(f"{name}:{index}" for index in range(1, len(results)))]
            self.layers.append((name, kind, description, inputs, outputs))
            for output, tensor in zip(outputs, results, strict=True):
                self.keep(output, tensor)

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        inputs = self.known((args, kwargs))
        result = function(*args, **(kwargs or {}))
        kind = getattr(function, "__name__", "function").strip("_")
        name = ".".join(filter(None, [*self.scopes[-1:], kind]))
        if self.note is None and masks_whole_rows(kind, args, kwargs or {}):
            self.note = (
                f'some rows of attention are fully masked, first in "{name}". They have no right '
                "result, so PyTorch and its export may differ for those tokens."
            )
        if self.quiet:
            self.reads += inputs
            return result
        written = args[0] if kind == "setitem" else result
        self.add(name, kind, "", inputs, written)
        return result

    def watch(self, name: str, module: torch.nn.Module, hooks: ExitStack) -> None:
        is_leaf = next(module.children(), None) is None
        given: list[str] = []

        def before(_: object, arguments: object) -> None:
            self.scopes.append(name)
            self.quiet += is_leaf
            given[:], self.reads = self.known(arguments), []

        def after(_: object, _arguments: object, result: object) -> None:
            self.scopes.pop()
            self.quiet -= is_leaf
            if is_leaf:
                kind = type(module).__name__
                inputs = list(dict.fromkeys(given + self.reads))
                self.add(name or kind, kind, module.extra_repr(), inputs, result)

        hooks.enter_context(module.register_forward_pre_hook(before))
        hooks.enter_context(module.register_forward_hook(after))


def save_beside(program: ExportedProgram, address: Path) -> str:
    """Under a name that no file has, since an earlier run may still need its own program."""
    folder, name = os.path.split(os.fspath(address))
    stem = os.path.join(folder, os.path.splitext(name.partition("@")[0])[0])
    paths = (f"{stem}-{number}.pt2" for number in itertools.count(1))
    path = next(path for path in paths if not os.path.lexists(path))
    with open(path, "xb") as file:
        torch.export.save(program, file)
    return path


def record_program(
    program: ExportedProgram, arguments: tuple[Any, ...], keywords: dict[str, Any], path: Path
) -> str:
    by_position, by_name = program.call_spec.in_spec.children()
    if len(arguments) != by_position.num_children or set(keywords) != set(by_name.context):
        raise Error("the program takes its inputs as it was exported: by position, or by name")
    given = tree_leaves((arguments, [keywords[name] for name in by_name.context]))
    values = dict(zip(program.graph_signature.user_inputs, given, strict=True))
    file = save_beside(program, path)
    try:
        arrays = {port.name: to_numpy(values[port.name]) for port in load(file).inputs}
        return trace(file, path, arrays, backend="torch")
    except BaseException:
        os.remove(file)
        raise


def record(
    module: torch.nn.Module | ExportedProgram,
    inputs: torch.Tensor | Sequence[Any] | Mapping[str, Any],
    path: Path,
) -> str:
    """Runs `module` once in evaluation mode, adds the run to the trace at `path`, and returns its
    address. `inputs` are the arguments of `forward`: one tensor, several, or several by name.

    An exported program is saved beside the trace, which lets its layers be replayed."""
    if isinstance(module, torch.jit.ScriptModule):
        raise Error("a TorchScript module calls no hooks; record the module that it was made from")
    keywords = dict(inputs) if isinstance(inputs, Mapping) else {}
    listed = (inputs,) if isinstance(inputs, torch.Tensor) else inputs
    arguments = () if keywords else tuple(listed)
    # The module of an exported program has no layers left to hook, and no mode to set.
    if isinstance(module, torch.fx.GraphModule) and hasattr(module, "range_constraints"):
        module = torch.export.export(module, arguments, keywords)
    if isinstance(module, ExportedProgram):
        return record_program(module, arguments, keywords, path)
    return record_module(module, arguments, keywords, path)


def record_module(
    module: torch.nn.Module, arguments: tuple[Any, ...], keywords: dict[str, Any], path: Path
) -> str:
    bound = inspect.signature(module.forward).bind(*arguments, **keywords)
    recorder = Recorder()
    for name, value in bound.arguments.items():
        for tensor in tensors_in(value):
            recorder.keep(recorder.unique(name), tensor)
    given = set(recorder.arrays)
    with ExitStack() as stack:
        for name, part in module.named_modules():
            stack.callback(setattr, part, "training", part.training)
            recorder.watch(name, part, stack)
        module.eval()
        with torch.no_grad(), recorder:
            result = module(*arguments, **keywords)
    tensors: list[tuple[str, str, Sequence[int], bool]] = [
        (name, array.dtype.name, array.shape, name in given)
        for name, array in recorder.arrays.items()
    ]
    network = _native.build(recorder.layers, tensors, recorder.known(result))
    with as_files(recorder.arrays) as sets:
        return _native.record(
            network,
            os.fspath(path),
            sets,
            recorder.precision,
            "torch",
            torch.__version__,
            recorder.note,
        )
