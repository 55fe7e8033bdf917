"""Writes a folder of seeds for each fuzz target, from the project's own models.

Usage: seeds.py FOLDER [WRITTEN]

WRITTEN is where the tests have left the models that they wrote; the small ones are taken too.
"""

import hashlib
import importlib
import io
import json
import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import onnx

ROOT = Path(__file__).resolve().parents[2]
FORMATS = {
    ".onnx": "onnx",
    ".tflite": "tflite",
    ".xml": "openvino",
    ".pdmodel": "paddle",
    ".json": "paddle",
    ".pt2": "pytorch",
    ".mnn": "mnn",
    ".nn": "barracuda",
    ".armnn": "armnn",
}
TARGETS = [*dict.fromkeys(FORMATS.values()), "array", "stream", "trace"]
WEIGHTS = {"openvino": ".bin", "paddle": ".pdiparams"}
LARGEST = 100_000


def models_in(folder: Path) -> Iterator[tuple[str, bytes]]:
    for path in sorted(folder.rglob("*")):
        target = FORMATS.get(path.suffix)
        if target is None or not path.is_file() or not 0 < path.stat().st_size < LARGEST:
            continue
        data = path.read_bytes()
        if b"backend-test" in data:
            continue  # It derives from one of ONNX's own cases.
        if target in WEIGHTS:
            weights = path.with_suffix(WEIGHTS[target])
            if not weights.is_file() or weights.stat().st_size > LARGEST:
                continue
            data += b"\n--weights--\n" + weights.read_bytes()
        yield target, data


def arrays() -> Iterator[bytes]:
    values = np.arange(24).reshape(2, 3, 4)
    for array in (values.astype("f2"), np.asfortranarray(values.astype(">i4")), values > 3):
        for save in (np.save, np.savez, np.savez_compressed):
            stream = io.BytesIO()
            save(stream, array)
            yield stream.getvalue()
    for dtype in (onnx.TensorProto.FLOAT, onnx.TensorProto.INT4, onnx.TensorProto.UINT64):
        yield onnx.helper.make_tensor("x", dtype, [2, 3], list(range(6))).SerializeToString()
    yield onnx.numpy_helper.from_array(values, "x").SerializeToString()


def stream() -> bytes:
    """What a runner might say of fixtures/looped.onnx, with every kind of message."""

    def message(kind: str, size: int = 0, **fields: object) -> bytes:
        sized = {"bytes": size} if size else {}
        return json.dumps({"type": kind, **sized, **fields}).encode() + b"\n" + bytes(size)

    steps = {"scales": [0.05], "zero_points": [0], "axis": 1}
    shape = [1, 2, 2, 2]
    return b"".join(
        [
            message("hello", protocol=1),
            message("passes", names=["A", "B"], setting="off", separator=";"),
            message("node", name="n", op="Conv", inputs=["pool"], outputs=["stem"]),
            message("note", text="a\0ff"),
            message("prepared", version="1", options={"a": "b"}, method="m", precision="float16"),
            message("fetch", sample=0),
            message("begin_sample", sample=0),
            message("value", 16, tensor="stem", dtype="float16", shape=shape, seconds=0.5),
            message("value", 8, tensor="codes", dtype="uint8", shape=shape, quantisation=steps),
            message("value", 32, tensor="next", dtype="float32", shape=shape, iteration=[1]),
            message("output", 32, tensor="flat", dtype="float32", shape=[1, 8], executed_name="f"),
            message("end_sample", fidelity="changed"),
            message("end"),
        ]
    )


def edited_traces() -> Iterator[bytes]:
    """Each column of the trace in turn gets odd values, which changing bytes would seldom give."""
    edits = ["-1", "1 << 40", "NULL", "''", "'[99999, 2]'", "{column} + 1", "0"]
    whole = (ROOT / "fixtures" / "trace-v2.db").read_bytes()
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(whole)
        query = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
        columns = database.execute(query).fetchall()
        for table, column in columns:
            for edit in edits:
                database.deserialize(whole)
                value = edit.format(column=column)
                with suppress(sqlite3.IntegrityError), database:
                    rows = " WHERE run = 2" if (table, "run") in columns else ""
                    update = f"UPDATE OR REPLACE {table} SET {column} = {value}"
                    if database.execute(update + rows).rowcount:
                        database.commit()
                        yield database.serialize()


def seeds(target: str) -> list[bytes]:
    if target == "array":
        return list(arrays())
    if target == "stream":
        return [stream()]
    if target == "trace":
        return [path.read_bytes() for path in sorted((ROOT / "fixtures").glob("trace-v*.db"))]
    if target == "onnx":
        return [path.read_bytes() for path in sorted((ROOT / "fixtures").glob("*.onnx"))]
    with tempfile.TemporaryDirectory() as folder:
        importlib.import_module(f"{target}_models").write_common(Path(folder))
        return [data for kind, data in models_in(Path(folder)) if kind == target]


def store(folder: Path, data: bytes) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / hashlib.sha1(data).hexdigest()
    path.write_bytes(data)
    return path


def main(folder: Path, written: Path | None = None) -> None:
    sys.path.append(str(ROOT / "tests" / "cli"))
    for target in TARGETS:
        for data in seeds(target):
            store(folder / target, data)
    for data in edited_traces():
        store(folder / "trace", data)
    for test in written.rglob("test_*") if written else ():
        is_own = not any(word in test.name for word in ("public", "mutations", "node_cases"))
        for target, data in models_in(test) if is_own else ():
            store(folder / target, data)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
