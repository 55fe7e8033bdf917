#!/usr/bin/env -S python3 -B
"""The `litert` backend: TFLite models on LiteRT's interpreter, with one of its sets of kernels."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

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

if TYPE_CHECKING:
    from litert_model import Place

RESOLVERS = {
    "xnnpack": "AUTO",
    "builtin": "BUILTIN_WITHOUT_DEFAULT_DELEGATES",
    "reference": "BUILTIN_REF",
}
CURES = {
    "threads=1": "set num_threads to 1",
    "kernels=builtin": "set experimental_op_resolver_type to BUILTIN_WITHOUT_DEFAULT_DELEGATES",
    "kernels=reference": "set experimental_op_resolver_type to BUILTIN_REF",
}
LARGEST_FLATBUFFER = 2**31 - 2**20


def read(interpreter: Any, place: "Place") -> Array:
    """The interpreter refuses to give a tensor that has no elements."""
    import numpy

    try:
        array: Array = interpreter.get_tensor(place.tensor, place.graph)
    except ValueError:
        details = interpreter.get_tensor_details(place.graph)
        port = next(port for port in details if port["index"] == place.tensor)
        if 0 not in port["shape"]:
            raise
        array = numpy.empty(port["shape"], port["dtype"])
    return array


class LiteRT(Runtime):
    can_carry_state = True

    def __init__(self, request: Request) -> None:
        from litert_model import ModelFile

        self.options = request.choose_options({"kernels": "xnnpack", "threads": "1"})
        require_choice(self.options, "kernels", RESOLVERS)
        self.threads = count_threads(self.options)
        request.offer_cures(self.options, CURES)
        self.file = ModelFile(Path(request.model).read_bytes())
        self.carries_state = request.carries_state
        self.kept: dict[bool, Any] = {}
        self.places = self.file.name_tensors()
        self.outputs = dict(zip(request.outputs, self.file.outputs(), strict=True))
        # XNNPACK keeps its own copy of the weights that it unpacks, and leaves the tensors blank.
        unpacks = self.options["kernels"] != "xnnpack"
        certain = set(self.file.certain_results(with_unpacked_weights=unpacks))
        wanted = (name for name in request.tensors if self.places.get(name) in certain)
        self.exposed = {name: self.places[name] for name in wanted} | self.outputs

        self.untouched: dict[str, Any] = {"model_path": request.model}
        if self.file.mend_bias_axes():
            request.note(
                "LiteRT refuses this file as it is: biases of rank 1 are quantised along an axis "
                "that they lack. It was run with axis 0 for them."
            )
            self.untouched = {"model_content": self.file.content}
        if len(self.file.content) < LARGEST_FLATBUFFER:
            self.method = "the wanted tensors as further outputs"
            self.traced: dict[str, Any] = {
                "model_content": self.file.with_further_outputs(self.exposed.values())
            }
        else:
            self.method = "every tensor preserved"
            self.traced = {**self.untouched, "experimental_preserve_all_tensors": True}

    def invoke_first_graph(self, interpreter: Any, inputs: dict[int, Array]) -> None:
        for port in interpreter.get_input_details():
            if tuple(port["shape"]) != inputs[port["index"]].shape:
                interpreter.resize_tensor_input(port["index"], inputs[port["index"]].shape)
        interpreter.allocate_tensors()
        for index, array in inputs.items():
            interpreter.set_tensor(index, array)
        interpreter.invoke()

    def invoke_signature(self, interpreter: Any, graph: int, inputs: dict[int, Array]) -> None:
        signature = self.file.signatures[graph]
        ports = map(signature.Inputs, range(signature.InputsLength()))
        arguments = {port.Name().decode(): inputs[port.TensorIndex()] for port in ports}
        interpreter.get_signature_runner(signature.SignatureKey().decode())(**arguments)

    def invoke(self, source: dict[str, Any], inputs: dict[str, Array]) -> Any:
        try:
            return self.interpret(source, inputs)
        except (RuntimeError, ValueError) as error:
            raise Refusal(f"{type(error).__name__}: {self.name_layers(str(error))}") from None

    def name_layers(self, message: str) -> str:
        """LiteRT counts the nodes of each graph, and runs its lines together."""
        message = re.sub(r"(?<=\S)(?=Node number)", "\n", message)
        if self.file.root.SubgraphsLength() > 1:
            return message
        from litert_model import listed

        operators = listed(self.file.entries[0], "Operators")
        names = {place.tensor: name for name, place in self.places.items()}

        def name_node(match: re.Match[str]) -> str:
            number = int(match[1])
            if number >= len(operators) or operators[number].OutputsLength() == 0:
                return match[0]
            return f'layer "{names[operators[number].Outputs(0)]}"'

        return re.sub(r"(?:[Nn]ode (?:number |#))(\d+)", name_node, message)

    def interpret(self, source: dict[str, Any], inputs: dict[str, Array]) -> Any:
        """Variables keep their values in an interpreter, so a fresh state needs a new one."""
        from ai_edge_litert.interpreter import Interpreter, OpResolverType

        is_traced = source is self.traced
        interpreter = self.kept.get(is_traced) or Interpreter(
            **source,
            num_threads=self.threads,
            experimental_op_resolver_type=OpResolverType[RESOLVERS[self.options["kernels"]]],
        )
        if self.carries_state:
            self.kept[is_traced] = interpreter
        placed = {self.places[name]: array for name, array in inputs.items()}
        for graph in self.file.entries:
            own = {place.tensor: array for place, array in placed.items() if place.graph == graph}
            if graph == 0:
                self.invoke_first_graph(interpreter, own)
            else:
                self.invoke_signature(interpreter, graph, own)
        return interpreter

    def run_untouched(self, inputs: dict[str, Array]) -> dict[str, Array]:
        interpreter = self.invoke(self.untouched, inputs)
        return {name: read(interpreter, place) for name, place in self.outputs.items()}

    def run_traced(self, inputs: dict[str, Array]) -> Iterator[Value]:
        interpreter = self.invoke(self.traced, inputs)
        for name, place in self.exposed.items():
            yield Value(name, read(interpreter, place))


if __name__ == "__main__":
    Runner("ai-edge-litert", ("tflite",), LiteRT).serve()
