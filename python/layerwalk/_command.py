"""Calling one of the library's commands, with keywords for its options."""

from __future__ import annotations

import html
import json
import logging
import os
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from . import _native
from ._arrays import Path, as_file, as_files
from ._errors import Error
from ._models import Model, Source, source_of

Option = tuple[str, str | None]
Outcome = tuple[bool, str, str, str, "_native.VerdictHandle | None"]
Kind = TypeVar("Kind", bound="Report")

ALIASES = {"backends": "backend", "models": "model", "shapes": "shape"}
# These take one list, where the others are given again for each item.
SEPARATORS = {"mean": ",", "scale": ",", "shard": "/"}
SECONDS_TO_STOP = 2.0

logger = logging.getLogger("layerwalk")


class Report:
    """str() gives what the command prints, and `report` what it prints with --json."""

    def __init__(self, differs: bool, text: str, data: str | _native.VerdictHandle) -> None:
        self._differs = differs
        self._data = data
        self.text = text

    @classmethod
    def of(cls: type[Kind], other: Report) -> Kind:
        return cls(other._differs, other.text, other._data)

    def _json(self) -> str:
        return self._data if isinstance(self._data, str) else _native.verdict_json(self._data)

    @cached_property
    def report(self) -> Any:
        return json.loads(self._json())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._differs, self.text, self._json())

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.text.partition(chr(10))[0]}>"

    def _repr_html_(self) -> str:
        headline, _, rest = html.escape(self.text).partition("\n")
        return f"<pre><b>{headline}</b>\n{rest}</pre>"


class Verdict(Report):
    @property
    def agree(self) -> bool:
        return not self._differs

    def assert_agree(self) -> None:
        """Raises AssertionError with the whole report, unless all is well."""
        __tracebackhide__ = True  # pytest then reports the caller's line.
        if not self.agree:
            raise AssertionError(self.text)

    def __bool__(self) -> bool:
        raise TypeError(f"a {type(self).__name__} is neither true nor false; test its `agree`")


def trace_file(address: Path) -> str:
    encoded = os.fsencode(address)
    return os.fsdecode(encoded[: _native.path_length(encoded)])


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def word(value: Any, separator: str = ",") -> str:
    if is_path(value):
        return os.fsdecode(value)
    return separator.join(str(number) for number in np.ravel(value).tolist())


def spell(keyword: str, value: Any) -> Iterator[Option]:
    name = ALIASES.get(keyword, keyword).rstrip("_").replace("_", "-")
    if value is None or isinstance(value, bool):
        yield from [(name, None)] if value else []
    elif isinstance(value, Mapping):
        yield from ((name, f"{key}={word(item)}") for key, item in value.items())
    elif name in SEPARATORS or is_path(value) or not np.iterable(value):
        yield name, word(value, SEPARATORS.get(name, ","))
    else:
        for item in value:
            yield from spell(keyword, item)


def sample_files(samples: Any, scratch: ExitStack) -> list[str]:
    """For one sample or several, each a path or a mapping of arrays."""
    files: list[str] = []
    for sample in [samples] if is_path(samples) or isinstance(samples, Mapping) else samples:
        files += [word(sample)] if is_path(sample) else scratch.enter_context(as_files(sample))
    return files


def put_inputs_in_files(options: dict[str, Any], scratch: ExitStack) -> None:
    """An array without a name is for a model that has one input."""

    def file_of(value: Any) -> Any:
        return value if is_path(value) else scratch.enter_context(as_file(value))

    samples = options.pop("inputs", None)
    if hasattr(samples, "__array__"):
        options["input"] = samples
    elif samples is not None:
        options["inputs"] = sample_files(samples, scratch)
    single = options.get("input")
    if isinstance(single, Mapping):
        options["input"] = {name: file_of(value) for name, value in single.items()}
    elif single is not None:
        options["input"] = [file_of(x) for x in (single if isinstance(single, list) else [single])]


def tokenise(options: dict[str, Any], model: str) -> None:
    """The tokenizer is by default the one beside the model."""
    prompt, tokenizer = options.pop("prompt", None), options.pop("tokenizer", None)
    if prompt is None:
        return
    if tokenizer is None or is_path(tokenizer):
        try:
            from tokenizers import Tokenizer
        except ImportError as error:
            raise Error("a prompt needs the package tokenizers") from error
        place = tokenizer or (model if os.path.isdir(model) else os.path.dirname(model) or ".")
        path = os.path.join(place, "tokenizer.json") if os.path.isdir(place) else os.fspath(place)
        if not os.path.isfile(path):
            raise Error(f"there is no {path}; give the prompt's tokenizer")
        tokenizer = Tokenizer.from_file(path)
    tokens = np.array([tokenizer.encode(prompt).ids], np.int64)
    options["input"] = {**(options.get("input") or {}), "input_ids": tokens}


def add_what_networks_know(options: dict[str, Any], sources: Sequence[Source]) -> None:
    weights = [source.weights for source in sources]
    if any(weights) and options.get("weights") is None:
        if weights[0] is None:
            raise Error("give the model that has a weights file first, or `weights` for both")
        options["weights"] = weights
    if not options.get("inputs") and not options.get("input"):
        shapes = {name: shape for source in sources for name, shape in source.shapes.items()}
        options["shape"] = shapes | dict(options.get("shape") or {})


def call(command: str, operands: list[str], options: list[Option], with_json: bool) -> Outcome:
    """The library works in another thread, so that this one can take a Ctrl-C."""
    stop = bytearray(1)
    future: Future[Outcome] = Future()

    def work() -> None:
        try:
            future.set_result(
                _native.run(command, operands, options, with_json, sys.executable, stop)
            )
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    try:
        # A signal that goes to the other thread ends no wait of this one.
        while not wait([future], timeout=0.1).done:
            pass
    except BaseException:
        stop[0] = 1
        wait([future], timeout=SECONDS_TO_STOP)
        raise
    failure = future.exception()
    if failure is not None:
        raise failure.with_traceback(None)
    return future.result()


def run(
    command: str,
    operands: Sequence[Model],
    keywords: Mapping[str, Any],
    *,
    keeps_in: Path | None = None,
    arrays: Any = None,
    with_json: bool = True,
) -> Report:
    """`keeps_in` is the trace that gets the runs, and `arrays` are the operands of `import`."""
    options = dict(keywords)
    is_import = arrays is not None
    sources = [source_of(model) for model in ([options["model"]] if is_import else operands)]
    paths = [x.path if keeps_in is None else x.lasting_path(trace_file(keeps_in)) for x in sources]
    with ExitStack() as scratch:
        tokenise(options, paths[0] if paths else "")
        put_inputs_in_files(options, scratch)
        add_what_networks_know(options, sources)
        if is_import:
            options |= {"model": paths[0], "shape": None}
            paths = sample_files(arrays, scratch)
        spelt = [option for keyword, value in options.items() for option in spell(keyword, value)]
        differs, text, data, remarks, verdict = call(command, paths, spelt, with_json)
    for remark in remarks.split("\0")[:-1]:
        logger.info("%s", remark)
    return Report(differs, text, data if verdict is None else verdict)
