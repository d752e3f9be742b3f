"""Figures, their targets, and the Markdown table that shows them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

HEADING = "| Name | Figure | convofs | Baseline | Ratio | Target | |\n" + "|---" * 7 + "|"


def seconds(value: float) -> str:
    return f"{value * 1000:.1f} ms" if value < 1 else f"{value:.2f} s"


def megabytes(value: float) -> str:
    return f"{value / 1e6:.1f} MB"


def percent(value: float) -> str:
    return f"{value:.2%}"


@dataclass
class Target:
    text: str
    limit: float
    is_ratio: bool = True


def faster(times: float) -> Target:
    return Target(f"{times}× faster", 1 / times)


def within(times: float) -> Target:
    return Target(f"within {times}×", times)


def at_most(limit: float, unit: Callable[[float], str]) -> Target:
    return Target(f"at most {unit(limit)}", limit, is_ratio=False)


@dataclass
class Figure:
    label: str
    ours: Sequence[float]
    baseline: Sequence[float] = ()
    against: str = ""  # what the baseline is, or why there is none
    target: Target | None = None
    unit: Callable[[float], str] = seconds

    def ratio(self) -> float | None:
        return median(self.ours) / median(self.baseline) if self.baseline else None

    def verdict(self) -> str:
        if not self.target:
            return ""
        value = self.ratio() if self.target.is_ratio else median(self.ours)
        if value is None:
            return "skipped"
        return "met" if value <= self.target.limit else "**missed**"

    def summary(self, samples: Sequence[float]) -> str:
        spread = f" ({self.unit(min(samples))} to {self.unit(max(samples))})"
        return self.unit(median(samples)) + (spread if len(samples) > 1 else "")


def row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


def describe_ratio(figure: Figure) -> str:
    ratio = figure.ratio()
    if ratio is None:
        return ""
    is_faster = figure.unit is seconds and ratio < 1
    return f"{ratio:.3g}×" + (f" ({1 / ratio:.1f}× faster)" if is_faster else "")


def figure_row(name: str, figure: Figure) -> str:
    baseline = figure.against + (f": {figure.summary(figure.baseline)}" if figure.baseline else "")
    target = figure.target.text if figure.target else ""
    measured = (figure.summary(figure.ours), baseline, describe_ratio(figure))
    return row(name, figure.label, *measured, target, figure.verdict())


def failure_row(name: str, error: Exception) -> str:
    return row(name, f"{type(error).__name__}: {error}", "", "", "", "", "**failed**")
