"""Runs a command and measures what it uses, its child processes included."""

import os
import resource
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Usage:
    wall: float
    cpu: float
    mebibytes: float
    unmapped_mebibytes: float  # Without the pages of mapped files, which the kernel can drop.


def resident_bytes(process: int) -> tuple[int, int]:
    """In all, and unmapped, of a process and its descendants together; 0 once it has gone."""
    total = unmapped = 0
    with suppress(OSError):
        folder = Path(f"/proc/{process}")
        sizes = (folder / "statm").read_text().split()[1:3]
        total, mapped = (int(pages) * resource.getpagesize() for pages in sizes)
        unmapped = total - mapped
        children = (folder / "task" / str(process) / "children").read_text().split()
        for child in children:
            more, more_unmapped = resident_bytes(int(child))
            total, unmapped = total + more, unmapped + more_unmapped
    return total, unmapped


def measure(command: Command, status: int = 0) -> Usage:
    """The peak is that of the sum over all processes, sampled every 5 ms, and at least the peak
    that the kernel saw in any one of them."""
    peak = unmapped_peak = 0
    ended = threading.Event()

    def watch(process: int) -> None:
        nonlocal peak, unmapped_peak
        while not ended.wait(0.005):
            total, unmapped = resident_bytes(process)
            peak, unmapped_peak = max(peak, total), max(unmapped_peak, unmapped)

    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=output, stderr=output)
        watcher = threading.Thread(target=watch, args=[child.pid])
        watcher.start()
        _, outcome, used = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        ended.set()
        watcher.join()
        child.returncode = os.waitstatus_to_exitcode(outcome)
        if child.returncode != status:
            output.seek(0)
            words = " ".join(map(str, command))
            raise SystemExit(f"{words}\nexited with {child.returncode}:\n{output.read()[-2000:]}")
    peak = max(peak, used.ru_maxrss * 1024)
    return Usage(wall, used.ru_utime + used.ru_stime, peak / 2**20, unmapped_peak / 2**20)


def least(usages: Sequence[Usage]) -> Usage:
    """Other work on the machine only adds time, but the largest peak is the one that counts."""
    return Usage(
        min(usage.wall for usage in usages),
        min(usage.cpu for usage in usages),
        max(usage.mebibytes for usage in usages),
        max(usage.unmapped_mebibytes for usage in usages),
    )
