"""The reference, and the torch backend, against PyTorch's own results for each operator."""

import functools
import inspect

import numpy as np
import pytest

pytestmark = [pytest.mark.large, pytest.mark.filterwarnings("ignore")]
FAMILIES = [
    *("elementwise", "activations", "generators", "matrices", "normalisations", "windows"),
    *("movement", "indexing", "reductions"),
]
EXPORTED_BATCH = 3


def make_module(cases):
    import torch

    class Cases(torch.nn.Module):
        def forward(self, **inputs):
            return {
                name: case(*(inputs[key] for key in inspect.signature(case).parameters))
                for name, case in cases.items()
            }

    return Cases()


@functools.cache
def export(family, is_open):
    import torch
    from torch_operators import FAMILIES, make_inputs

    inputs = make_inputs(EXPORTED_BATCH)
    shapes = torch.export.ShapesCollection()
    for name in "xyim" if is_open else "":
        shapes[inputs[name]] = {0: torch.export.Dim("batch", min=3, max=9)}
    module = make_module(FAMILIES[family])
    return module, torch.export.export(module, (), inputs, dynamic_shapes=shapes)


def find_wrong(layerwalk, expected, backend):
    """The results of the cases that a backend does not give as PyTorch's module does."""
    from torch.utils import _pytree

    layerwalk("trace", "m.pt2", "-b", backend, "--inputs", "in.npz", "-o", f"{backend}.db")
    layerwalk("dump", f"{backend}.db", "-o", "out.npz")
    found = dict(np.load(layerwalk.folder / "out.npz"))
    names = [output["name"] for output in layerwalk.json("show", "m.pt2")["outputs"]]
    wrong = []
    for name, (path, tensor) in zip(names, _pytree.tree_leaves_with_path(expected), strict=True):
        is_narrow = tensor.is_floating_point() and tensor.itemsize == 2
        right = (tensor.float() if "bfloat" in str(tensor.dtype) else tensor).detach().numpy()
        given = found[name]
        if (given.dtype, given.shape) != (right.dtype, right.shape) or not np.allclose(
            given, right, rtol=1e-3 if is_narrow else 2e-5, atol=2e-5, equal_nan=True
        ):
            wrong.append(f"{_pytree.keystr(path)}, which is {name}")
    return wrong


def save(layerwalk, module, program, batch):
    import torch
    from torch_operators import make_inputs

    inputs = make_inputs(batch)
    torch.export.save(program, layerwalk.folder / "m.pt2")
    np.savez(layerwalk.folder / "in.npz", **{name: item.numpy() for name, item in inputs.items()})
    return module(**inputs)


@pytest.mark.parametrize("form", ["exported", "open", "core"])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_reference_gives_what_pytorch_does(layerwalk, family, form):
    module, program = export(family, form == "open")
    program = program.run_decompositions() if form == "core" else program
    expected = save(layerwalk, module, program, 5 if form == "open" else EXPORTED_BATCH)
    layers = layerwalk.json("show", "m.pt2")["layers"]
    assert [layer["descriptor"] for layer in layers if layer["kind"] == "opaque"] == []
    assert find_wrong(layerwalk, expected, "reference") == []


@pytest.mark.parametrize("family", FAMILIES)
def test_the_backend_gives_it_too_and_agrees_at_each_layer(layerwalk, family):
    expected = save(layerwalk, *export(family, True), 5)
    assert find_wrong(layerwalk, expected, "torch") == []
    layerwalk("trace", "m.pt2", "--inputs", "in.npz", "-o", "reference.db")
    layerwalk("diff", "reference.db", "torch.db")
