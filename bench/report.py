"""Benchmarks, their targets, and the tables that show them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial


@dataclass(frozen=True)
class Faster:
    """At least this many times faster than the other."""

    times: float

    def judge(self, ours: float, theirs: float) -> tuple[str, str, bool]:
        goal = f"≥ {self.times:g}×" if self.times else "none"
        ratio = f"{theirs / ours:.2f}× faster" if ours <= theirs else f"{ours / theirs:.2f}× slower"
        return ratio, goal, theirs >= self.times * ours


@dataclass(frozen=True)
class Within:
    """At most this multiple of the other."""

    times: float

    def judge(self, ours: float, theirs: float) -> tuple[str, str, bool]:
        return f"{ours / theirs:.2f}× of it", f"≤ {self.times:g}×", ours <= self.times * theirs


@dataclass(frozen=True)
class Share:
    """At least this share of the other."""

    least: float

    def judge(self, ours: float, theirs: float) -> tuple[str, str, bool]:
        goal = f"≥ {self.least:.0%}" if self.least else "none"
        return f"{ours / theirs:.0%}", goal, ours >= self.least * theirs


@dataclass(frozen=True)
class Result:
    """One line of a table."""

    ours: float
    against: str
    theirs: float
    goal: Faster | Within | Share
    variant: str = ""
    note: str = ""
    holds: bool = True  # the target's other conditions, such as on the SSE
    unit: str = "s"


@dataclass(frozen=True)
class Case:
    target: str
    title: str
    shape: str
    run: Callable[[], Iterator[Result]]


CASES: list[Case] = []


def benchmark[S](
    target: str, title: str, shapes: Iterable[S]
) -> Callable[[Callable[[S], Iterator[Result]]], None]:
    """Register a function to be run on each shape. `ONLY=target:str(shape)` selects one."""

    def register(run: Callable[[S], Iterator[Result]]) -> None:
        CASES.extend(Case(target, title, str(shape), partial(run, shape)) for shape in shapes)

    return register


def _print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def _print_result(shape: str, result: Result) -> bool:
    ratio, goal, reached = result.goal.judge(result.ours, result.theirs)
    met = reached and result.holds
    _print_row(
        f"{shape}, {result.variant}" if result.variant else shape,
        f"{result.ours:.3g} {result.unit}",
        result.against,
        f"{result.theirs:.3g} {result.unit}",
        ratio,
        goal,
        "yes" if met else "**no**",
        result.note,
    )
    return met


def run_table(cases: list[Case]) -> list[bool]:
    """Run one target's cases, print each line as it comes, and return which were met."""
    columns = ("Shape", "Ours", "Against", "Theirs", "Ratio", "Target", "Met", "Notes")
    print(f"\n### {cases[0].title} (`ONLY={cases[0].target}`)\n")
    _print_row(*columns)
    _print_row(*["---"] * len(columns))
    return [_print_result(case.shape, result) for case in cases for result in case.run()]
