"""Random layers on the reference backend: their distributions, their seeds, and `compare`."""

import graphs
import numpy as np
from graphs import node, value
from traced import rows

COUNT = 20000  # The limits below are about five standard errors.


def draw(layerwalk, path, backend="reference"):
    (layerwalk.folder / "drawn.db").unlink(missing_ok=True)
    layerwalk("trace", path, "-b", backend, "-o", "drawn.db", "--value", "x=0.25")
    layerwalk("dump", "drawn.db", "-o", "drawn.npz")
    return dict(np.load(layerwalk.folder / "drawn.npz"))


def model(tmp_path):
    nodes = [
        node("RandomNormalLike", "x", "normal", mean=2.0, scale=3.0),
        node("RandomUniform", "", "uniform", shape=[COUNT], low=-1.0, high=3.0),
        node("RandomUniform", "", "twin", shape=[COUNT], low=-1.0, high=3.0),
        node("Bernoulli", "x", "coin"),
        node("Multinomial", "logits", "classes", sample_size=COUNT),
        node("Dropout", "x ratio yes", "dropped mask"),
        node("Dropout", "x ratio no", "kept"),
    ]
    logits = np.float32([[np.log(0.2), -np.inf, np.log(0.8)]]) + 100
    weights = {"logits": logits, "ratio": np.float32(0.75), "yes": True, "no": False}
    outputs = [name for made in nodes for name in made.output]
    return graphs.save(tmp_path / "model.onnx", nodes, [value("x", [COUNT])], outputs, weights)


def test_draws_have_their_distributions(layerwalk, tmp_path):
    drawn = draw(layerwalk, model(tmp_path))
    assert abs(drawn["normal"].mean() - 2) < 0.11
    assert abs(drawn["normal"].std() - 3) < 0.08
    assert -1 <= drawn["uniform"].min() < -0.99
    assert 2.99 < drawn["uniform"].max() < 3
    assert abs(np.corrcoef(drawn["uniform"], drawn["twin"])[0, 1]) < 0.04
    assert abs(drawn["coin"].mean() - 0.25) < 0.016
    assert set(drawn["classes"].flat) == {0, 2}
    assert abs((drawn["classes"] == 2).mean() - 0.8) < 0.015
    assert abs(drawn["mask"].mean() - 0.25) < 0.016
    assert np.array_equal(drawn["dropped"], np.float32(drawn["mask"]))
    assert np.array_equal(drawn["kept"], drawn["x"])
    steady = rows(tmp_path / "drawn.db", "SELECT name FROM layers WHERE NOT is_random")
    assert steady == [{"name": "kept"}]


def test_the_seed_decides_the_draws(layerwalk, tmp_path):
    path = model(tmp_path)
    first = draw(layerwalk, path)["normal"]
    assert np.array_equal(first, draw(layerwalk, path)["normal"])
    assert not np.array_equal(first, draw(layerwalk, path, "reference:seed=1")["normal"])


def test_each_sample_and_iteration_draws_afresh(layerwalk, tmp_path):
    body = graphs.graph(
        [node("RandomNormal", "", "drawn", shape=[1]), node("Identity", "go", "on")],
        [value("number", [], np.int64), value("go", [], bool)],
        ["on", "drawn"],
    )
    nodes = [node("Loop", "trips -", "pile", body=body)]
    path = graphs.save(tmp_path / "loop.onnx", nodes, [value("x", [1])], ["pile"], {"trips": 3})
    layerwalk("trace", path, "--samples", 2, "-o", "drawn.db")
    query = """SELECT DISTINCT mean FROM tensor_values v JOIN tensors t ON t.id = v.tensor
               WHERE name = 'drawn'"""
    assert len(rows(tmp_path / "drawn.db", query)) == 6


def test_a_policy_that_samples_its_actions_agrees(layerwalk, shared):
    path = shared / "models" / "onnx" / "mlagents-maze-explorer.onnx"
    assert layerwalk.json("compare", path)["verdict"] == "agree"
