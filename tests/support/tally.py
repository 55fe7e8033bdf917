"""Adds up JUnit reports into one closing line.

Usage: tally.py FOLDER [FAILED_STEP ...]

A step that failed counts as a failure even if no report shows one.
"""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "skipped" if case.find("skipped") is not None else "passed"


def main(folder: str, failed_steps: list[str]) -> int:
    counts = Counter(
        outcome(case)
        for report in Path(folder).glob("*.xml")
        for case in ElementTree.parse(report).iter("testcase")
    )
    for step in failed_steps:
        print(f"FAILED: {step}")
    failed = max(counts["failed"], len(failed_steps))
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {failed} failed{skipped}")
    return 1 if failed or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
