"""Counts the tests in the folders that the steps of .ci/run left, and fails if any step did."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    marks = {child.tag for child in case}
    if marks & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in marks else "passed"


def count(step: Path) -> Counter[str]:
    """A step that failed with no test to blame, as a linter does, counts as one failure."""
    counts = Counter(
        outcome(case)
        for report in step.glob("*.xml")
        for case in ElementTree.parse(report).iter("testcase")
    )
    if int((step / "status").read_text()) and not counts["failed"]:
        counts["failed"] = 1
    return counts


def main(steps: list[Path]) -> int:
    total: Counter[str] = Counter()
    for step in steps:
        counts = count(step)
        if counts["failed"]:
            print(f"FAILED: {step.name}")
        total += counts
    skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
    print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main([Path(argument) for argument in sys.argv[1:]]))
