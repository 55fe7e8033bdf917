"""Runners that are a few lines of Python, written for one test."""

import sys

PRELUDE = f"""#!{sys.executable}
import json, os, signal, subprocess, sys, time
incoming, outgoing = open(3, "rb"), open(3, "wb", buffering=0, closefd=False)
def send(type, payload=b"", **fields):
    outgoing.write(json.dumps(dict(type=type, **fields)).encode() + b"\\n" + payload)
def hello():
    send("hello", protocol=1)
def begin():
    hello()
    send("prepared", version="1", options=dict(), method="none")
    send("begin_sample", sample=0)
def value(tensor="y", type="value", payload=bytes(8), **fields):
    send(type, payload, **dict(tensor=tensor, dtype="float32", shape=[2], bytes=8) | fields)
def finish():
    send("end_sample", fidelity="unknown")
    send("end")
request = json.loads(incoming.readline())
"""


def install(tmp_path, text, name="fake"):
    path = tmp_path / "runners" / f"layerwalk-runner-{name}"
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path
