#!/usr/bin/env -S python3 -B
"""The `torch` backend: exported programs on PyTorch's CPU kernels, or compiled by Inductor."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

from layerwalk_protocol import (
    BITS,
    Array,
    Request,
    Runner,
    Runtime,
    Value,
    count_threads,
    name_of_type,
    numpy_type,
    require_choice,
)

CURES = {
    "threads=1": "call torch.set_num_threads(1)",
    "onednn=off": "set torch.backends.mkldnn.enabled to False",
    "compile=off": "run the module without torch.compile",
}

Traced = tuple[list[Any], list[tuple[int, Any]]]
"""The outputs, and the wanted results with their slots."""


def to_tensor(array: Array) -> Any:
    import torch

    name = name_of_type(array)
    if name not in BITS:
        return torch.from_numpy(array.copy())
    return torch.from_numpy(array[name].copy()).view(getattr(torch, name))


def to_array(value: Any) -> Array:
    import numpy
    import torch

    if not isinstance(value, torch.Tensor):
        return numpy.array(value)
    name = str(value.dtype).removeprefix("torch.")
    if name not in BITS:
        return value.numpy(force=True)
    bits = value.view(torch.uint16 if value.itemsize == 2 else torch.uint8)
    return numpy.asarray(bits.numpy(force=True).view(numpy_type(name)))


class Torch(Runtime):
    def __init__(self, request: Request) -> None:
        import torch
        from pt2_archive import Archive
        from pt2_program import Program

        threads = str(torch.get_num_threads())
        self.options = request.choose_options(
            {"compile": "off", "onednn": "on", "threads": threads}
        )
        require_choice(self.options, "compile", ("off", "inductor"))
        require_choice(self.options, "onednn", ("on", "off"))
        torch.set_num_threads(count_threads(self.options))
        torch._C._set_mkldnn_enabled(self.options["onednn"] == "on")
        torch.set_grad_enabled(False)
        request.offer_cures(self.options, CURES)
        self.request = request
        self.archive = Archive(request.model)
        self.program = Program(self.archive.program)
        self.method = "each operator in turn"
        if self.options["compile"] == "inductor":
            self.method = "the wanted tensors as further outputs of the compiled program"
            self.numerics = "skipped-roundings"
            torch._dynamo.config.recompile_limit = sys.maxsize
            torch._dynamo.config.accumulated_recompile_limit = sys.maxsize
        wanted = set(request.tensors)
        slots = {slot for slot, name in enumerate(self.program.names) if name in wanted}
        self.untouched = self.prepare(set())
        self.traced = self.prepare(slots)

    def prepare(self, wanted: set[int]) -> Callable[[list[Any]], Traced]:
        import torch
        from pt2_program import execute

        main = self.program.main
        unset = len(self.program.names) - len(self.program.weights) - len(self.program.inputs)

        def run(given: list[Any]) -> Traced:
            seen = []

            def observe(slot: int, value: Any) -> None:
                if slot in wanted:
                    seen.append((slot, value.clone() if isinstance(value, torch.Tensor) else value))

            return execute(main, [*given, *[None] * unset], observe), seen

        if self.options["compile"] == "off":
            return run
        # Without fullgraph, what cannot be compiled would silently run as it does without it.
        return torch.compile(run, fullgraph=True, dynamic=False)

    def fresh_state(self, inputs: dict[str, Array]) -> list[Any]:
        import torch

        torch.manual_seed(0)
        program = self.program
        weights = self.archive.load_weights(list(program.weights))
        given = dict(zip(program.weights.values(), weights, strict=True))
        for name, slot in program.inputs.items():
            given[slot] = (
                inputs[name].item() if name in program.numbers else to_tensor(inputs[name])
            )
        return [given[slot] for slot in sorted(given, key=lambda slot: slot.index)]

    def run_untouched(self, inputs: dict[str, Array]) -> dict[str, Array]:
        outputs, _ = self.untouched(self.fresh_state(inputs))
        return dict(zip(self.request.outputs, map(to_array, outputs), strict=True))

    def run_traced(self, inputs: dict[str, Array]) -> Iterator[Value]:
        outputs, seen = self.traced(self.fresh_state(inputs))
        values = {self.program.names[slot]: value for slot, value in seen}
        values.update(zip(self.request.outputs, outputs, strict=True))
        del seen
        for name in dict.fromkeys([*self.request.tensors, *self.request.outputs]):
            if (value := values.pop(name, None)) is not None:
                yield Value(name, to_array(value))


if __name__ == "__main__":
    Runner("torch", ("pytorch",), Torch).serve()
