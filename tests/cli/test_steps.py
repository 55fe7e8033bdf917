"""Decoders with a cache, and streaming models: generated inputs, and running in a loop."""

import graphs
import numpy as np
import pytest
from graphs import node, value
from operators import MICROSOFT, normal, plain_session

VOCABULARY, WIDTH = 50, 8
KEYS, VALUES = "past_key_values.0.key", "past_key_values.0.value"
OWN, CROSS = "past_key_values.0.decoder.key", "past_key_values.0.encoder.key"


def decoder(path, positions=64, bent_position=None, uses_mask=True, tokens="new"):
    """One attention layer. `bent_position` gets another row in the table of positions."""
    rng = np.random.default_rng(0)
    weights = {
        "words": normal(rng, VOCABULARY, WIDTH),
        "places": normal(rng, positions, WIDTH),
        "to_keys": normal(rng, WIDTH, WIDTH) / 4,
        "to_values": normal(rng, WIDTH, WIDTH),
        "head": normal(rng, WIDTH, VOCABULARY),
        "one": np.float32(1),
        "penalty": np.float32(1e4 if uses_mask else 0),
        "axis": [1],
    }
    if bent_position is not None:
        weights["places"][bent_position] *= -9
    nodes = [
        node("Gather", "words input_ids", "word"),
        node("Gather", "places position_ids", "place", name="position"),
        node("Add", "word place", "x"),
        node("MatMul", "x to_keys", "k"),
        node("MatMul", "x to_values", "v"),
        node("Concat", f"{KEYS} k", "present.0.key", axis=1),
        node("Concat", f"{VALUES} v", "present.0.value", axis=1),
        node("Transpose", "present.0.key", "keys", perm=[0, 2, 1]),
        node("MatMul", "x keys", "scores"),
        node("Cast", "attention_mask", "kept", to=1),
        node("Sub", "kept one", "dropped"),
        node("Mul", "dropped penalty", "bias", name="mask"),
        node("Unsqueeze", "bias axis", "biases"),
        node("Add", "scores biases", "masked"),
        node("Softmax", "masked", "shares"),
        node("MatMul", "shares present.0.value", "mixed"),
        node("Add", "x mixed", "y"),
        node("MatMul", "y head", "logits"),
    ]
    inputs = [
        value("input_ids", ["batch", tokens], np.int64),
        value("attention_mask", ["batch", "total"], np.int64),
        value("position_ids", ["batch", tokens], np.int64),
        *(value(name, ["batch", "past", WIDTH]) for name in (KEYS, VALUES)),
    ]
    return graphs.save(path, nodes, inputs, ["logits", "present.0.key", "present.0.value"], weights)


def fused_decoder(path):
    """As onnxruntime-genai builds one: 4-bit embeddings, and lengths from the mask."""
    rng = np.random.default_rng(0)
    angles = np.outer(np.arange(64), 0.3 ** np.arange(8)).astype(np.float32)
    weights = {
        "words": rng.integers(0, 256, (VOCABULARY, 16)).astype(np.uint8),
        "scales": normal(rng, VOCABULARY, 1) / 4,
        "to_qkv": normal(rng, 32, 64) / 4,
        "cos": np.cos(angles),
        "sin": np.sin(angles),
        "head": normal(rng, 32, VOCABULARY),
        "axis": [1],
        "one": np.int64(1),
    }
    nodes = [
        node(
            "GatherBlockQuantized", "words input_ids scales", "x", domain=MICROSOFT, block_size=32
        ),
        node("MatMul", "x to_qkv", "qkv"),
        node("ReduceSum", "attention_mask axis", "count"),
        node("Sub", "count one", "last"),
        node("Cast", "last", "last32", to=6),
        node("Shape", "attention_mask", "shape"),
        node("Gather", "shape one", "total"),
        node("Cast", "total", "total32", to=6),
        node(
            "GroupQueryAttention",
            f"qkv - - {KEYS} {VALUES} last32 total32 cos sin",
            "y present.0.key present.0.value",
            domain=MICROSOFT,
            num_heads=2,
            kv_num_heads=1,
            do_rotary=1,
        ),
        node("MatMul", "y head", "logits"),
    ]
    inputs = [
        value("input_ids", ["batch", "new"], np.int64),
        value("attention_mask", ["batch", "total"], np.int64),
        *(value(name, ["batch", 1, "past", 16]) for name in (KEYS, VALUES)),
    ]
    outputs = ["logits", "present.0.key", "present.0.value"]
    return graphs.save(path, nodes, inputs, outputs, weights, domains=[MICROSOFT])


def stream(path, limit=100.0):
    """Adds each chunk to its state. `limit` bounds what it gives out."""
    nodes = [node("Add", "chunk state", "next"), node("Min", "next limit", "y", name="bound")]
    inputs = [value("chunk", [1, 4]), value("state", [1, 4])]
    return graphs.save(path, nodes, inputs, ["y", "next"], {"limit": np.float32(limit)})


def recorded(layerwalk, *arguments, run="onnxruntime", status=0):
    """The result of a comparison, and the arrays of each sample of one run."""
    result = layerwalk.json("compare", *arguments, "-o", "t.db", status=status)
    samples = []
    for sample in range(result["samples"]):
        layerwalk("dump", f"t.db@{run}", "--sample", sample, "-o", "t.npz")
        samples.append(dict(np.load(layerwalk.folder / "t.npz")))
    return result, samples


def generate(model, prompt, steps):
    """The inputs of each step of greedy generation on ONNX Runtime, as its users write it."""
    session = plain_session(model)
    names = [item.name for item in session.get_inputs()]
    given = {name: prompt[name] for name in names}
    for _ in range(steps):
        yield given
        logits, keys, values = session.run(None, given)
        mask = np.pad(given["attention_mask"], [(0, 0), (0, 1)], constant_values=1)
        following = {
            "input_ids": logits[:, -1:].argmax(-1),
            "attention_mask": mask,
            "position_ids": mask.sum(1, keepdims=True) - 1,
            KEYS: keys,
            VALUES: values,
        }
        given = {name: following[name] for name in names}


def assert_consistent(arrays):
    new, past = arrays["input_ids"].shape[1], arrays[KEYS].shape[-2]
    mask = arrays["attention_mask"]
    assert mask.shape[1] == past + new
    assert mask[:, past:].all()
    np.testing.assert_array_equal(arrays["position_ids"], mask.cumsum(1)[:, past:] - 1)


def test_a_decoder_gets_a_prefill_and_a_padded_decode_step(layerwalk, tmp_path):
    _, (prefill, step) = recorded(layerwalk, decoder(tmp_path / "m.onnx"))
    assert_consistent(prefill)
    assert_consistent(step)
    assert prefill[KEYS].size == 0
    assert prefill["input_ids"].shape[1] > 1
    assert step["input_ids"].shape == (2, 1)
    assert step["attention_mask"][:, 0].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("options", "new", "past"),
    [
        (["--shape", "input_ids=1x5"], 5, 0),
        (["--shape", f"{VALUES}=1x3x8"], 16, 3),
        (["--shape", "attention_mask=1x9"], 9, 0),
        (["--shape", "attention_mask=1x9", "--shape", "input_ids=1x2"], 2, 7),
        (["--input", "input_ids=prompt.npy"], 3, 0),
    ],
)
def test_sizes_that_are_given_settle_the_others(layerwalk, tmp_path, options, new, past):
    np.save(tmp_path / "prompt.npy", [[1, 2, 3]])
    _, samples = recorded(layerwalk, decoder(tmp_path / "m.onnx"), *options)
    assert (samples[0]["input_ids"].shape[1], samples[0][KEYS].shape[1]) == (new, past)
    for arrays in samples:
        assert_consistent(arrays)


def test_samples_are_prefills_and_decode_steps_in_turn(layerwalk, tmp_path):
    _, samples = recorded(layerwalk, decoder(tmp_path / "m.onnx"), "--samples", 4)
    assert [arrays[KEYS].size > 0 for arrays in samples] == [False, True, False, True]


def test_a_model_that_takes_one_token_gets_a_cache(layerwalk, tmp_path):
    _, samples = recorded(layerwalk, decoder(tmp_path / "m.onnx", tokens=1))
    for arrays in samples:
        assert_consistent(arrays)
        assert arrays[KEYS].size > 0


def test_a_text_is_no_longer_than_the_table_of_positions(layerwalk, tmp_path):
    _, samples = recorded(layerwalk, decoder(tmp_path / "m.onnx", positions=6))
    assert [arrays["position_ids"].max() for arrays in samples] == [5, 5]


def test_lengths_and_flags_agree_with_the_cache(layerwalk, tmp_path):
    inputs = [
        value("input_ids", ["batch", "new"], np.int64),
        value("token_type_ids", ["batch", "new"], np.int64),
        value("past_0", [2, "batch", 3, "past", 4]),
        value("cache_position", ["new"], np.int64),
        value("past_seq_len", ["batch", 1], np.int32),
        value("total_seq_len", [], np.int32),
        value("seqlens_k", ["batch"], np.int32),
        value("use_cache_branch", [1], bool),
    ]
    nodes = [node("Identity", [item.name], [f"{item.name}_copy"]) for item in inputs]
    model = graphs.save(tmp_path / "m.onnx", nodes, inputs, [item.output[0] for item in nodes])
    _, samples = recorded(layerwalk, model)
    assert len(samples) == 2
    for arrays in samples:
        new, past = arrays["input_ids"].shape[1], arrays["past_0"].shape[3]
        assert arrays["token_type_ids"].shape == arrays["input_ids"].shape
        assert arrays["cache_position"].tolist() == list(range(past, past + new))
        assert (arrays["past_seq_len"] == past).all()
        assert arrays["total_seq_len"] == past + new
        assert (arrays["seqlens_k"] == past + new - 1).all()
        assert arrays["use_cache_branch"].tolist() == [past > 0]


def test_a_dropped_mask_is_found(layerwalk, tmp_path):
    models = decoder(tmp_path / "a.onnx"), decoder(tmp_path / "b.onnx", uses_mask=False)
    (culprit,) = layerwalk.json("compare", *models, status=1)["culprits"]
    assert "mask" in culprit["layers"]


@pytest.mark.parametrize("options", [[], ["--shape", "input_ids=2x5"], ["--samples", 2]])
def test_a_fused_decoder_agrees(layerwalk, tmp_path, options):
    layerwalk("compare", fused_decoder(tmp_path / "m.onnx"), *options)


@pytest.mark.parametrize("write", [decoder, fused_decoder])
@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--shape", "input_ids=2x3"],
        ["-b", "onnxruntime", "-b", "reference"],
        ["-b", "onnxruntime", "-b", "reference", "--memory", "1K"],
    ],
)
def test_steps_are_those_of_greedy_generation(layerwalk, tmp_path, write, options):
    model = write(tmp_path / "m.onnx")
    result, steps = recorded(layerwalk, model, "--steps", 6, *options)
    assert result["steps"] == {"count": 6, "same_choices": 6, "divergence": None}
    for arrays, expected in zip(steps, generate(model, steps[0], 6), strict=True):
        for name, array in expected.items():
            np.testing.assert_allclose(arrays[name], array, atol=1e-4, strict=True)


def translator(path):
    """A merged decoder, as Optimum exports one: the first step computes the encoder's keys, and the
    others take them from the cache and give an empty stand-in."""
    rng = np.random.default_rng(0)
    weights = {name: normal(rng, WIDTH, WIDTH) / 2 for name in ("to_keys", "to_cross")}
    weights |= {"words": normal(rng, VOCABULARY, WIDTH), "head": normal(rng, WIDTH, VOCABULARY)}
    weights |= {"nothing": np.zeros((0, 1, WIDTH), "f4")}
    cached = [node("Identity", CROSS, "old"), node("Identity", "nothing", "empty")]
    fresh = [node("MatMul", "encoder_hidden_states to_cross", "new"), node("Neg", "new", "minus")]
    fresh += [node("Neg", "minus", "again")]
    nodes = [
        node("Gather", "words input_ids", "x"),
        node("MatMul", "x to_keys", "k"),
        node("Concat", f"{OWN} k", "present.0.decoder.key", axis=1),
        node("ReduceMean", "present.0.decoder.key", "memory", axes=[1]),
        node(
            "If",
            "use_cache_branch",
            "keys present.0.encoder.key",
            then_branch=graphs.graph(cached, [], [value("old", None), value("empty", None)]),
            else_branch=graphs.graph(fresh, [], [value("new", None), value("again", None)]),
        ),
        node("Einsum", "x keys keys", "context", equation="btf,bsf,bsg->btg"),
        node("Sum", "x memory context", "y"),
        node("MatMul", "y head", "logits"),
    ]
    inputs = [
        value("input_ids", ["batch", "decoder_length"], np.int64),
        value("encoder_hidden_states", ["batch", "encoder_length", WIDTH]),
        value(OWN, ["batch", "past_decoder_length", WIDTH]),
        value(CROSS, ["batch", "encoder_length_out", WIDTH]),
        value("use_cache_branch", [1], bool),
    ]
    outputs = ["logits", "present.0.decoder.key", "present.0.encoder.key"]
    return graphs.save(path, nodes, inputs, outputs, weights)


def test_an_encoders_cache_is_computed_once_and_then_kept(layerwalk, tmp_path):
    model = translator(tmp_path / "m.onnx")
    result, steps = recorded(layerwalk, model, "--shape", "input_ids=1x1", "--steps", 4)
    assert result["steps"]["same_choices"] == 4
    session = plain_session(model)
    given = {item.name: steps[0][item.name] for item in session.get_inputs()}
    assert (given["use_cache_branch"].tolist(), given[OWN].size) == ([False], 0)
    for index, arrays in enumerate(steps):
        for name, array in given.items():
            np.testing.assert_allclose(arrays[name], array, atol=1e-4, strict=True)
        logits, own, cross = session.run(None, given)
        given |= {"input_ids": logits[:, -1:].argmax(-1), OWN: own}
        given |= {CROSS: cross, "use_cache_branch": np.array([True])} if index == 0 else {}


def test_padding_in_a_prompt_stays_masked(layerwalk, tmp_path):
    np.save(tmp_path / "mask.npy", [[0, 0, 1], [1, 1, 1]])
    arguments = decoder(tmp_path / "m.onnx"), "--input", "attention_mask=mask.npy", "--steps", 3
    _, (*_, last) = recorded(layerwalk, *arguments)
    assert last["attention_mask"].tolist() == [[0, 0, 1, 1, 1], [1, 1, 1, 1, 1]]
    assert last["position_ids"].tolist() == [[2], [4]]


def test_the_first_step_with_another_token_is_named(layerwalk, tmp_path):
    a, b = decoder(tmp_path / "a.onnx"), decoder(tmp_path / "b.onnx", bent_position=7)
    arguments = a, b, "--shape", "input_ids=1x4", "--steps", 8
    result, steps = recorded(layerwalk, *arguments, run="reference", status=1)
    fourth = list(generate(a, steps[0], 5))[4]
    assert fourth["position_ids"] == 7
    best = [int(plain_session(path).run(["logits"], fourth)[0].argmax()) for path in (a, b)]
    expected = {"step": 4, "a": best[0], "b": best[1], "layer": "position"}
    assert result["steps"]["divergence"] == expected
    printed = layerwalk("compare", *arguments, status=1).stdout
    assert f"at step 4 (of 0 to 7): a would choose {best[0]}, and b {best[1]}" in printed


def test_a_stream_takes_a_chunk_in_each_step_and_keeps_its_state(layerwalk, tmp_path):
    chunks = normal(np.random.default_rng(0), 4, 1, 4)
    (tmp_path / "chunks").mkdir()
    for index, chunk in enumerate(chunks):
        np.save(tmp_path / "chunks" / f"{index}.npy", chunk)
    arguments = stream(tmp_path / "m.onnx"), "--input", "chunk=chunks", "--value", "state=0"
    result, steps = recorded(layerwalk, *arguments, "--steps", 4, "--feedback", "next=state")
    np.testing.assert_allclose([arrays["next"] for arrays in steps], chunks.cumsum(0), atol=1e-6)
    assert result["steps"] == {"count": 4, "same_choices": 0, "divergence": None}


def test_a_fault_that_needs_a_grown_state_shows_at_its_step(layerwalk, tmp_path):
    models = stream(tmp_path / "a.onnx"), stream(tmp_path / "b.onnx", limit=3.5)
    options = "--value", "chunk=1", "--value", "state=0", "--steps", 6, "--feedback", "next=state"
    result = layerwalk.json("compare", *models, *options, status=1)
    assert [culprit["layers"] for culprit in result["culprits"]] == [["bound"]]
    errors = [item["error"]["max_error"] for item in result["comparisons"] if item["tensor"] == "y"]
    assert errors == [0, 0, 0, 0.5, 1.5, 2.5]


@pytest.mark.parametrize(
    ("write", "options", "cause"),
    [
        (stream, "--steps 2", "no output is known to feed the next step"),
        (stream, "--feedback next=state", "--feedback needs --steps"),
        (stream, "--steps 2 --feedback next", "it must look like OUTPUT=INPUT"),
        (stream, "--steps 2 --feedback nest=state", 'no output "nest"'),
        (stream, "--steps 2 --feedback next=stat", 'no input "stat"'),
        (stream, "--steps 2 --feedback next=state --feedback y=state", "fed twice"),
        (stream, "--steps 2 --feedback next=state --samples 2", "neither --samples nor --shard"),
        (stream, "--steps 0", "--steps"),
        (decoder, f"--steps 2 --feedback logits={KEYS}", "would be [1, 16, 50]"),
    ],
)
def test_a_loop_that_cannot_be_made_is_refused(layerwalk, tmp_path, write, options, cause):
    assert (
        cause in layerwalk("compare", write(tmp_path / "m.onnx"), *options.split(), status=2).stderr
    )


def test_public_models_in_a_loop(layerwalk, shared):
    models = shared / "models" / "onnx"
    result = layerwalk.json("compare", models / "tiny-gpt2-fp32.onnx", "--steps", 4)
    assert result["steps"]["same_choices"] == 4
    options = "--steps", 4, "--feedback", "stateN=state"
    assert layerwalk.json("compare", models / "silero-vad.onnx", *options)["samples"] == 4
