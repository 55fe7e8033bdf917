"""The runner's side of the runner protocol, for runtimes whose makers offer a Python package."""

import ctypes
import difflib
import json
import os
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]
else:
    Array = Any  # numpy may be absent, and a probe must still answer.

PROTOCOL_VERSION = 1
SOCKET = 3
# numpy lacks these types. An array of one holds its bits, in a lone field that has its name.
BITS = {"bfloat16": "<u2", "float8_e4m3fn": "u1", "float8_e5m2": "u1"}


class Refusal(Exception):
    """Ends the run with this message and no other detail."""


@dataclass(frozen=True)
class Request:
    model: str
    weights: list[str]
    format: str
    options: dict[str, str]
    inputs: list[str]
    outputs: list[str]
    tensors: list[str]
    """The results that are wanted. A runner exposes no others, so that fusions can survive."""
    scratch: str
    memory: int
    send: Callable[..., None]
    carries_state: bool = False
    """The model's own state is to go on from each sample to the next."""

    def note(self, text: str) -> None:
        self.send("note", text=text)

    def offer_cures(self, options: Mapping[str, str], cures: Mapping[str, str]) -> None:
        """Each cure is NAME=VALUE, with how a user's code does the same; narrowest first."""
        for option, setting in cures.items():
            name, _, value = option.partition("=")
            if options[name] != value:
                self.send("cure", option=option, setting=setting)

    def choose_options(self, defaults: Mapping[str, str]) -> dict[str, str]:
        for name in self.options:
            if name not in defaults:
                hint = "".join(
                    f'; did you mean "{near}"?'
                    for near in difflib.get_close_matches(name, defaults, 1)
                )
                raise Refusal(
                    f'there is no option "{name}"; there are: {", ".join(defaults)}{hint}'
                )
        return {**defaults, **self.options}


def require_choice(options: Mapping[str, str], name: str, choices: Collection[str]) -> None:
    if options[name] not in choices:
        allowed = " or ".join(choices) if len(choices) == 2 else f"one of: {', '.join(choices)}"
        raise Refusal(f'{name} is "{options[name]}"; it must be {allowed}')


def count_threads(options: Mapping[str, str]) -> int:
    threads = options["threads"]
    if not threads.isdecimal() or int(threads) < 1:
        raise Refusal(f'threads is "{threads}"; it must be a whole number from 1')
    return int(threads)


@dataclass(frozen=True)
class Value:
    """A result in the model's layout, under the model's name. `details` are optional fields."""

    tensor: str
    array: Array
    details: dict[str, Any] = field(default_factory=dict)


class Runtime(ABC):
    """A loaded model. `options` are all that took effect."""

    options: dict[str, str]
    method: str
    numerics: str | None = None
    can_carry_state = False
    """Otherwise each run is from a fresh state."""

    @abstractmethod
    def run_untouched(self, inputs: dict[str, Array]) -> dict[str, Array]:
        """The outputs as the runtime's own users get them."""

    @abstractmethod
    def run_traced(self, inputs: dict[str, Array]) -> Iterator[Value]:
        """The wanted results and the outputs, each once and in order."""


def numpy_type(name: str) -> Any:
    return [(name, BITS[name])] if name in BITS else name


def name_of_type(array: Array) -> str:
    return array.dtype.names[0] if array.dtype.names else array.dtype.name


def is_sendable(array: Array) -> bool:
    return array.dtype.kind in "biuf" or name_of_type(array) in BITS


class Channel:
    def __init__(self) -> None:
        incoming = outgoing = SOCKET
        if os.environ.get("LAYERWALK_STDIO"):
            # Behind ssh or adb. What the runtime prints goes to standard error.
            incoming, outgoing = 0, os.dup(1)
            os.dup2(2, 1)
        self.incoming = open(incoming, "rb")  # noqa: SIM115 - it lasts as long as the process.
        self.outgoing = open(outgoing, "wb", closefd=False)  # noqa: SIM115

    def send(self, kind: str, payload: bytes = b"", **fields: Any) -> None:
        self.outgoing.write(json.dumps({"type": kind, **fields}).encode() + b"\n")
        self.outgoing.write(payload)
        self.outgoing.flush()

    def send_array(self, kind: str, value: Value) -> None:
        array = value.array
        header = {"tensor": value.tensor, "dtype": name_of_type(array), "shape": array.shape}
        self.send(kind, array.tobytes(), bytes=array.nbytes, **header, **value.details)

    def receive(self) -> Any:
        line = self.incoming.readline()
        if not line:
            sys.exit(1)
        return json.loads(line)

    def receive_array(self) -> Array:
        import numpy

        header = self.receive()
        if header["dtype"] == "string":
            return numpy.array([text.encode() for text in header["strings"]]).reshape(
                header["shape"]
            )
        data = bytearray(self.incoming.read(header["bytes"]))
        return numpy.frombuffer(data, numpy_type(header["dtype"])).reshape(header["shape"])


def reach(path: str, link: str) -> str:
    """Runtimes take only paths that are text. Any other is reached by links that start so."""
    if "\0" not in path:
        return path
    raw = re.sub(rb"\0(..)", lambda code: bytes([int(code[1], 16)]), path.encode())
    folder, name = os.path.split(os.path.abspath(raw))
    os.symlink(folder, link)
    if name.isascii():
        return os.path.join(link, name.decode())
    renamed = f"{link}-{name.decode('ascii', 'ignore')}"
    os.symlink(os.path.join(folder, name), renamed)
    return renamed


def same_bits(a: Array, b: Array) -> bool:
    return bool(a.dtype == b.dtype and a.shape == b.shape and a.tobytes() == b.tobytes())


def run_sample(channel: Channel, request: Request, runtime: Runtime, sample: int) -> None:
    channel.send("fetch", sample=sample)
    inputs = {name: channel.receive_array() for name in request.inputs}
    outputs = runtime.run_untouched(inputs)
    wanted = set(request.tensors)
    verdicts = []
    channel.send("begin_sample", sample=sample)
    for value in runtime.run_traced(inputs):
        if value.tensor in outputs:
            verdicts.append(same_bits(value.array, outputs[value.tensor]))
        if value.tensor in wanted and is_sendable(value.array):
            channel.send_array("value", value)
    for name, array in outputs.items():
        channel.send_array("output", Value(name, array))
    fidelity = "unknown" if not verdicts else "exact" if all(verdicts) else "changed"
    channel.send("end_sample", fidelity=fidelity)


@dataclass(frozen=True)
class Runner:
    package: str
    """As pip knows it."""
    formats: tuple[str, ...]
    load: Callable[[Request], Runtime]
    """Imports the runtime, so that a probe need not."""

    def find(self) -> tuple[str, str]:
        from importlib import metadata

        try:
            found = metadata.distribution(self.package)
        except metadata.PackageNotFoundError:
            raise Refusal(
                f"{sys.executable or 'python3'} has no {self.package}; install it with:\n"
                f"python3 -m pip install {self.package}"
            ) from None
        return found.version, f"{self.package} in {found.locate_file('')}"

    def run(self, channel: Channel, message: dict[str, Any], version: str) -> None:
        if message["format"] not in self.formats:
            raise Refusal(
                f"it runs {' and '.join(self.formats)} models, "
                f"and the format of this one is {message['format']}"
            )
        message["model"], *message["weights"] = (
            reach(path, f"{message['scratch']}/file{place}")
            for place, path in enumerate([message["model"], *message["weights"]])
        )
        names = [name for name in Request.__dataclass_fields__ if name in message]
        request = Request(**{name: message[name] for name in names}, send=channel.send)
        runtime = self.load(request)
        channel.send(
            "prepared",
            version=version,
            options=runtime.options,
            method=runtime.method,
            numerics=runtime.numerics,
            carries_state=runtime.can_carry_state,
        )
        for sample in range(message["samples"]):
            run_sample(channel, request, runtime, sample)

    def serve(self) -> None:
        channel = Channel()
        channel.send("hello", protocol=PROTOCOL_VERSION)
        message = channel.receive()
        try:
            version, detail = self.find()
            if message["type"] == "probe":
                channel.send("found", version=version, detail=detail)
            else:
                self.run(channel, message, version)
        except BrokenPipeError:
            sys.exit(1)
        except Exception as error:
            cause = "" if isinstance(error, Refusal) else f"{type(error).__name__}: "
            # The host quotes what the runtime printed, which C may still hold in a buffer.
            sys.stdout.flush()
            ctypes.CDLL(None).fflush(None)
            channel.send("error", message=f"{cause}{error}")
            sys.exit(1)
        channel.send("end")
