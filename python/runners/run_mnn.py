#!/usr/bin/env -S python3 -B
"""The `mnn` backend: MNN models on the CPU, through MNN's Module interface."""

from collections.abc import Iterator
from typing import Any

from layerwalk_protocol import (
    Array,
    Refusal,
    Request,
    Runner,
    Runtime,
    Value,
    count_threads,
    require_choice,
)
from mnn_model import ModelFile

PRECISIONS = {"normal": 0, "high": 1, "low": 2}
CPU = 0
CURES = {
    "threads=1": "set numThread to 1",
    "precision=high": "set the backend's precision to Precision_High",
}


class MNNRuntime(Runtime):
    method = "the wanted tensors as further outputs"
    numerics = "fast-convolution+floored-means"

    def __init__(self, request: Request) -> None:
        self.options = request.choose_options({"precision": "normal", "threads": "4"})
        require_choice(self.options, "precision", PRECISIONS)
        self.threads = count_threads(self.options)
        request.offer_cures(self.options, CURES)
        self.request = request
        file = ModelFile(request.model)
        if file.names_a_file():
            raise Refusal("an operator names a file in externalPath, which could be anywhere")
        asked = {*request.tensors, *request.outputs} - set(request.inputs)
        wanted = [name for name in file.certain_results() if name in asked]
        self.exposed = list(dict.fromkeys([*wanted, *request.outputs]))

    def load(self, outputs: list[str]) -> Any:
        from MNN import nn

        settings = {
            "backend": CPU,
            "precision": PRECISIONS[self.options["precision"]],
            "numThread": self.threads,
        }
        manager = nn.create_runtime_manager((settings,))
        for path in self.request.weights:
            manager.set_external(path)
        return nn.load_module_from_file(
            self.request.model, self.request.inputs, outputs, runtime_manager=manager
        )

    def run(self, inputs: dict[str, Array], outputs: list[str]) -> Iterator[Value]:
        import numpy
        from MNN import expr

        types = {"float32": expr.float, "int32": expr.int, "uint8": expr.uint8}
        module = self.load(outputs)
        arguments = []
        for name, port in zip(self.request.inputs, module.get_info()["inputs"], strict=True):
            array = inputs[name]
            if array.dtype.name not in types:
                raise Refusal(f'MNN\'s Python package cannot take "{name}", of {array.dtype}')
            plain = expr.NHWC if port.data_format == expr.NHWC else expr.NCHW
            given = expr.const(array, list(array.shape), plain, types[array.dtype.name])
            arguments.append(expr.convert(given, port.data_format))
        results = module.forward(arguments)
        if len(results) != len(outputs):
            raise Refusal("MNN could not run the model")
        for name, result in zip(outputs, results, strict=True):
            dtype = next((word for word in types if types[word] == result.dtype), None)
            if dtype is None:
                continue
            if result.size == 0:
                yield Value(name, numpy.empty(result.shape, dtype))
            elif result.data_format == expr.NC4HW4:
                # Converting a calibrated tensor would round it to its range. A product has none.
                bare = result * 1.0 if result.dtype == expr.float else result
                plain_result = expr.convert(bare, expr.NCHW)
                yield Value(name, plain_result.read().copy(), {"executed_layout": "nc4hw4"})
            else:
                yield Value(name, result.read().copy())

    def run_untouched(self, inputs: dict[str, Array]) -> dict[str, Array]:
        return {value.tensor: value.array for value in self.run(inputs, self.request.outputs)}

    def run_traced(self, inputs: dict[str, Array]) -> Iterator[Value]:
        return self.run(inputs, self.exposed)


if __name__ == "__main__":
    Runner("MNN", ("mnn",), MNNRuntime).serve()
