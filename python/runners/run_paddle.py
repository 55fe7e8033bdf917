#!/usr/bin/env -S python3 -B
"""The `paddle` backend: both forms of Paddle program on Paddle Inference, on the CPU."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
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

CURES = {
    "threads=1": "call set_cpu_math_library_num_threads(1)",
    "onednn=off": "call disable_onednn()",
    "opt=off": "call switch_ir_optim(False)",
}
SWITCHES = {"on": True, "off": False}
KEEP_THEIR_INPUT = {"1.batch_norm_", "1.sync_batch_norm_"}
# The optimiser moves these, or what follows them, into the convolutions that feed them.
ABSORBED = {"batch_norm", "affine_channel", "concat"}
REACHES_OUT = re.compile(r"(^|_)(path|file|filename|dir|endpoints?|epmap)(_|$)")


def keep_inside(operator: str, attribute: str, text: object) -> None:
    """Paddle has operators that read and write files, and others that open connections."""
    if text and isinstance(text, str | list) and REACHES_OUT.search(attribute):
        raise Refusal(f"operator {operator} names a file or an address in {attribute}: {text}")


def all_operators(block: Any) -> Iterator[Any]:
    for op in block["ops"]:
        yield op
        for region in op.get("regions", []):
            for inner in region["blocks"]:
                yield from all_operators(inner)


def name_values(block: Any) -> dict[str, Any]:
    """The tensors of a JSON program's main block that nothing overwrites, by Layerwalk's names."""
    names: dict[int, str] = {}
    values = {}
    overwritten = set()
    for op in all_operators(block):
        if op["#"] == "1.while" or (op["#"].endswith("_") and op["#"] not in KEEP_THEIR_INPUT):
            overwritten |= {operand["%"] for operand in op["I"]}
    for op in block["ops"]:
        for index, result in enumerate(op["O"] if op["#"] != "p" else []):
            name = f"{op['#'].partition('.')[2]}_{result['%']}"
            if op["#"] == "0.split":
                name = f"{names.get(op['I'][0]['%'])}.{index}"
            names[result["%"]] = name
            if result["TT"]["#"] == "0.t_dtensor" and result["%"] not in overwritten:
                values[name] = result
    return values


def add_fetches(block: Any, wanted: list[str]) -> dict[str, str]:
    """Gives the output that holds each tensor. Paddle loses one that is fetched under two names."""
    values = name_values(block)
    results = (op["O"] if op["#"] != "p" else [op["O"]] for op in all_operators(block))
    number = max((result["%"] for group in results for result in group), default=0)
    fetches = [op for op in block["ops"] if op["#"] == "1.fetch"]
    if not fetches:
        raise Refusal("the model has no outputs")
    fetched = {
        op["I"][0]["%"]: next(entry["AT"]["D"] for entry in op["A"] if entry["N"] == "name")
        for op in fetches
    }
    holders = {name: fetched.get(values[name]["%"], name) for name in wanted if name in values}
    for index, name in enumerate(name for name in holders if values[name]["%"] not in fetched):
        attributes = [
            {"N": "name", "AT": {"#": "0.a_str", "D": name}},
            {"N": "col", "AT": {"#": "0.a_i32", "D": len(fetches) + index}},
        ]
        result = {**values[name], "%": number + 1 + index}
        operand = {"%": values[name]["%"]}
        block["ops"].append({**fetches[0], "A": attributes, "I": [operand], "O": [result]})
    return holders


def variables(slots: Any) -> list[str]:
    return [name for slot in slots for name in slot.arguments]


def find_misnamed(operators: Any, executed: set[tuple[str, str]]) -> set[str]:
    """Results that kept their names while a later operator was folded into their convolution.
    `executed` has the type and each result of the operators that ran."""
    makers = {name: op for op in operators for name in variables(op.outputs)}
    pending = [
        name
        for op in operators
        if op.type in ABSORBED
        and not any((op.type, name) in executed for name in variables(op.outputs))
        for name in variables(op.inputs)
    ]
    misnamed = set()
    while pending:
        name = pending.pop()
        kind = makers[name].type if name in makers and name not in misnamed else ""
        if "conv" in kind or kind == "elementwise_add":
            misnamed.add(name)
            pending += variables(makers[name].inputs) if kind == "elementwise_add" else []
    return misnamed


class Paddle(Runtime):
    def __init__(self, request: Request) -> None:
        self.request = request
        self.options = request.choose_options({"opt": "on", "onednn": "on", "threads": "1"})
        require_choice(self.options, "opt", SWITCHES)
        require_choice(self.options, "onednn", SWITCHES)
        self.threads = count_threads(self.options)
        request.offer_cures(self.options, CURES)
        self.seen: dict[str, Array] = {}
        self.holders: dict[str, str] = {}
        self.operators: list[Any] = []
        self.executed: set[tuple[str, str]] = set()
        self.lists_of_one: set[str] = set()
        content = Path(request.model).read_bytes()
        if content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
            self.load_json(json.loads(content))
        else:
            self.load_program_desc(content)

    def load_json(self, program: Any) -> None:
        """Its values have no names that a hook could report."""
        self.method = "the wanted tensors as further outputs"
        block = program["program"]["regions"][0]["blocks"][0]
        for op in all_operators(block):
            for entry in op["A"] if op["#"] != "p" else []:
                keep_inside(op["#"], entry["N"], entry["AT"].get("D"))
        weights = self.request.weights[0] if self.request.weights else ""
        path = Path(self.request.scratch, "untouched.json")
        path.write_text(json.dumps(program))
        self.untouched = self.predictor(str(path), weights)
        self.holders = add_fetches(block, self.request.tensors)
        path = path.with_stem("traced")
        path.write_text(json.dumps(program))
        # With oneDNN, Paddle would overwrite some of those outputs with later results.
        self.traced = self.predictor(str(path), weights, in_place=False)

    def load_program_desc(self, content: bytes) -> None:
        from paddle.base.proto import framework_pb2

        self.method = "a hook after each operator that is executed"
        blocks = framework_pb2.ProgramDesc.FromString(content).blocks
        for op in (op for block in blocks for op in block.ops):
            for attribute in op.attrs:
                keep_inside(op.type, attribute.name, attribute.s or list(attribute.strings))
        self.operators = [op for block in blocks for op in block.ops]
        writes = Counter(name for op in self.operators for name in variables(op.outputs))
        self.certain = {name for name in self.request.tensors if writes[name] == 1}
        self.lists_of_one = {
            v.name for v in blocks[0].vars if v.type.dense_tensor.tensor.dims == [1]
        }
        weights = self.request.weights
        declared = {variable.name for block in blocks for variable in block.vars}
        if weights and Path(weights[0]).name not in declared:
            source = [self.request.model, weights[0]]
        else:
            for variable in (each for block in blocks for each in block.vars if each.persistable):
                if "/" in variable.name:
                    raise Refusal(f'weight "{variable.name}" would be read from another folder')
            folder = Path(self.request.scratch, "model")
            folder.mkdir()
            (folder / "__model__").write_bytes(content)
            for weight in map(Path, weights):
                (folder / weight.name).symlink_to(weight.resolve())
            source = [str(folder)]
        self.untouched = self.predictor(*source)
        self.traced = self.predictor(*source)
        self.traced.register_output_hook(self.observe)

    def predictor(self, *source: str, in_place: bool = True) -> Any:
        from paddle import inference

        config = inference.Config(*source)
        config.disable_glog_info()
        config.disable_gpu()
        config.switch_ir_optim(SWITCHES[self.options["opt"]])
        config.set_cpu_math_library_num_threads(self.threads)
        if not SWITCHES[self.options["onednn"]]:
            config.disable_onednn()
        if not in_place:
            config.delete_pass("inplace_pass")
        return inference.create_predictor(config)

    def observe(self, operator: str, name: str, _tensor: Any) -> None:
        self.executed.add((operator, name))
        if name in self.certain:
            self.seen[name] = self.read(self.traced, name, name)

    def read(self, predictor: Any, name: str, variable: str) -> Array:
        """Paddle now gives a scalar where an old program declares a list of one."""
        array: Array = predictor.get_output_handle(variable).copy_to_cpu()
        return array.reshape(1) if array.ndim == 0 and name in self.lists_of_one else array

    def invoke(self, predictor: Any, inputs: dict[str, Array]) -> dict[str, str]:
        """Gives the variable that holds each output. The optimiser may have renamed it."""
        for name in predictor.get_input_names():
            predictor.get_input_handle(name).copy_from_cpu(inputs[name])
        try:
            predictor.run()
        except Exception as error:
            # The cause follows the stack of the program that once built the model.
            cause = re.split(r"\n\s*(?=\w+Error: )", str(error))[-1].strip()
            raise Refusal(cause) from None
        held = predictor.get_output_names()
        names = [*self.request.outputs, *held[len(self.request.outputs) :]]
        return dict(zip(names, held, strict=True))

    def run_untouched(self, inputs: dict[str, Array]) -> dict[str, Array]:
        outputs = self.invoke(self.untouched, inputs)
        return {name: self.read(self.untouched, name, held) for name, held in outputs.items()}

    def run_traced(self, inputs: dict[str, Array]) -> Iterator[Value]:
        self.seen = {}
        outputs = self.invoke(self.traced, inputs)
        for name in find_misnamed(self.operators, self.executed):
            self.seen.pop(name, None)
        for name, held in outputs.items():
            # Of two outputs that Paddle finds to be the same, only one keeps its name.
            with suppress(RuntimeError):
                self.seen[name] = self.read(self.traced, name, held)
        for name in dict.fromkeys([*self.request.tensors, *self.request.outputs]):
            if (holder := self.holders.get(name, name)) in self.seen:
                yield Value(name, self.seen[holder])


if __name__ == "__main__":
    Runner("paddlepaddle", ("paddle",), Paddle).serve()
