"""A second runtime's opinion of a culprit. ONNX Runtime's average pool of opset 18 is wrong."""

import numpy as np
import pytest


@pytest.fixture
def witness(layerwalk, shared, tmp_path):
    """Records the case in t.db, and gives a function that imports a device's output."""
    case = shared / "cases" / "avgpool_ceil_18"
    layerwalk("compare", case / "model.onnx", "--inputs", case, "-o", "t.db", status=1)

    def record(*y, factor=1):
        shape = np.load(case / "expected_y.npy").shape
        x = np.load(case / "input_x.npy") * factor
        np.savez(tmp_path / "w.npz", x=x, y=np.array(y, "f4").reshape(shape))
        layerwalk("import", "w.npz", "--model", case / "model.onnx", "-o", "w.db")

    return record


@pytest.mark.parametrize(("last", "shares"), [(4, True), (4.001, True), (6, False), (1, False)])
def test_two_runtimes_that_agree_against_the_reference(layerwalk, witness, last, shares):
    witness(6, last)
    for command in (["audit", "t.db@onnxruntime"], ["diff", "t.db@reference", "t.db@onnxruntime"]):
        [culprit] = layerwalk.json(*command, "--witness", "w.db", status=1)["culprits"]
        assert ("agree against the reference" in culprit["detail"]) == shares
        assert ("does not share" in culprit["detail"]) != shares


def test_a_witness_that_proves_nothing_is_refused(layerwalk, witness, fixtures):
    witness(6, 4, factor=2)
    layerwalk("trace", fixtures / "tiny-cnn.onnx", "-b", "onnxruntime", "-o", "other.db")
    for run, cause in [
        ("t.db@reference", "not independent"),
        ("t.db@onnxruntime", "not independent"),
        ("w.db", "different inputs"),
        ("other.db", "another model"),
    ]:
        assert cause in layerwalk("audit", "t.db@onnxruntime", "--witness", run, status=2).stderr
