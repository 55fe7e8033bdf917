"""The graph and the weights of a .pt2 file. Only JSON and raw memory are read, never a pickle."""

import json
import mmap
import struct
import zipfile
from typing import Any

import torch
from layerwalk_protocol import Refusal

SCHEMA_VERSION = 8
# The fixed part of the header before an entry's data ends in the lengths of two fields that follow.
LOCAL_HEADER = struct.Struct("<26xHH")
DTYPES = {
    1: "uint8",
    2: "int8",
    3: "int16",
    4: "int32",
    5: "int64",
    6: "float16",
    7: "float32",
    8: "float64",
    9: "complex32",
    10: "complex64",
    11: "complex128",
    12: "bool",
    13: "bfloat16",
    28: "uint16",
    29: "float8_e4m3fn",
    30: "float8_e5m2",
    31: "float8_e4m3fnuz",
    32: "float8_e5m2fnuz",
    33: "float8_e8m0fnu",
    34: "uint32",
    35: "uint64",
}


def dtype_of(code: int) -> torch.dtype:
    dtype: torch.dtype = getattr(torch, DTYPES[code])
    return dtype


class Archive:
    def __init__(self, path: str) -> None:
        self.path = path
        self.zip = zipfile.ZipFile(path)
        parts = (name.split("/", 2) for name in self.zip.namelist() if name.endswith(".json"))
        ((self.folder, _, entry),) = (part for part in parts if part[1:2] == ["models"])
        self.program = self.read_json(f"models/{entry}")
        if self.program["schema_version"]["major"] != SCHEMA_VERSION:
            raise Refusal(f"its schema is not of version {SCHEMA_VERSION}")
        self.payloads: dict[str, tuple[str, Any]] = {}
        for kind in ("constants", "weights"):
            listing = self.read_json(
                f"data/{kind}/{entry.removesuffix('.json')}_{kind}_config.json"
            )
            for name, payload in listing["config"].items():
                if payload["use_pickle"]:
                    raise Refusal(f'weight "{name}" is a pickle, which could run code')
                self.payloads[name] = (
                    f"data/{kind}/{payload['path_name']}",
                    payload["tensor_meta"],
                )

    def read_json(self, name: str) -> Any:
        return json.loads(self.zip.read(f"{self.folder}/{name}"))

    def memory_of(self, name: str, file: mmap.mmap) -> memoryview:
        entry = self.zip.getinfo(f"{self.folder}/{name}")
        if entry.compress_type != zipfile.ZIP_STORED:
            return memoryview(bytearray(self.zip.read(entry)))
        lengths = LOCAL_HEADER.unpack_from(file, entry.header_offset)
        start = entry.header_offset + LOCAL_HEADER.size + sum(lengths)
        return memoryview(file)[start : start + entry.file_size]

    def load_weights(self, names: list[str]) -> list[torch.Tensor]:
        """They are mapped afresh, and privately, since a program may change its buffers."""
        with open(self.path, "rb") as opened:
            file = mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_COPY)
        entries: dict[str, torch.Tensor] = {}
        weights = []
        for name in names:
            entry, meta = self.payloads[name]
            sizes, strides = (
                [size["as_int"] for size in meta[key]] for key in ("sizes", "strides")
            )
            dtype = dtype_of(meta["dtype"])
            if 0 in sizes:
                weights.append(torch.empty(sizes, dtype=dtype))
                continue
            if entry not in entries:
                memory = self.memory_of(entry, file)
                if len(memory) == 0:
                    raise Refusal(f'the program was exported without weight "{name}"')
                mapped = torch.frombuffer(memory, dtype=torch.uint8)
                # PyTorch aligns its entries. An archive that was packed again may not.
                entries[entry] = mapped.clone() if mapped.data_ptr() % 16 else mapped
            offset = meta["storage_offset"]["as_int"]
            weights.append(entries[entry].view(dtype).as_strided(sizes, strides, offset))
        return weights
