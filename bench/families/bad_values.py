"""Whether a few bad values in one column change the segments of the other rows."""

import csv
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import adjusted_rand_score

from bench.data import Matrix
from bench.database import database
from bench.options import options
from bench.report import Result, Share, benchmark

SPOILT_SHARE = 0.002
SAME_SEGMENTS = 0.9  # adjusted Rand index
KS = (3, 4, 5)


@dataclass(frozen=True)
class PublicTable:
    """NAME.csv has a header. The features are these of its columns, from 0."""

    name: str
    columns: tuple[int, ...]
    delimiter: str = ","

    def read(self) -> Matrix:
        assert options.sets is not None
        with (options.sets / f"{self.name}.csv").open(newline="") as file:
            lines = list(csv.reader(file, delimiter=self.delimiter))[1:]
        return np.array([[float(line[j] or "nan") for j in self.columns] for line in lines])


PUBLIC_TABLES = (
    PublicTable("wholesale_customers", tuple(range(2, 8))),
    PublicTable("CC_GENERAL", tuple(range(1, 18))),
    PublicTable("Mall_Customers", (2, 3, 4)),
    PublicTable("bank", (0, 5, 9, 11, 12, 13, 14), ";"),
    PublicTable("countries", tuple(range(1, 10))),
    PublicTable("iris", tuple(range(4))),
    PublicTable("USArrests", tuple(range(1, 5))),
)


def customers(count: int) -> Matrix:
    """Five overlapping kinds of customer: amounts, counts, an age, a flag and a rare count."""
    random = np.random.default_rng(count)
    kinds = random.choice(5, count, p=(0.35, 0.25, 0.2, 0.12, 0.08))
    spend, visits, recency, age, member = random.random((5, 5))[:, kinds]
    return np.column_stack(
        [
            random.lognormal(3 + 4 * spend, 0.6),
            random.poisson(1 + 30 * visits**2),
            random.gamma(4, 2 + 80 * recency),
            random.normal(25 + 40 * age, 6).round(),
            random.random(count) < member,
            random.poisson(0.03, count),
        ]
    )


def segments(rows: Matrix, k: int) -> NDArray[np.int64]:
    names = ", ".join(f"x{j}" for j in range(rows.shape[1]))
    arrays = ", ".join(["%b::float8[]"] * rows.shape[1])
    query = f"""SELECT array_agg(label ORDER BY i)
        FROM (SELECT i, kmeans(ROW({names}), {k}) OVER () AS label
              FROM unnest({arrays}) WITH ORDINALITY t({names}, i)) labelled"""
    return np.array(database().run(query, *rows.T.tolist())[0][0])


def run_trials(rows: Matrix) -> Counter[str]:
    """Spoil each column in each way, at each k.

    As a control, the same values are also made missing. Where that too changes the segments,
    two clusterings are all but tied, and no scaling can help.
    """
    random = np.random.default_rng(len(rows))
    counts: Counter[str] = Counter()
    for k in KS:
        clean = segments(rows, k)
        for column in range(rows.shape[1]):
            for bad in (-0.01, 1000 * np.nanmax(rows[:, column]), -99999):
                spoilt = random.permutation(len(rows)) < max(round(SPOILT_SHARE * len(rows)), 1)
                for outcome, value in (("kept", bad), ("control", np.nan)):
                    dirty = rows.copy()
                    dirty[spoilt, column] = value
                    labels = segments(dirty, k)
                    agreement = adjusted_rand_score(clean[~spoilt], labels[~spoilt])
                    counts[outcome] += int(agreement >= SAME_SEGMENTS)
                    counts["alone"] += outcome == "kept" and len(set(labels[~spoilt])) < k
                counts["trials"] += 1
    return counts


def result(variant: str, counts: Counter[str], goal: float) -> Result:
    note = f"{counts['alone']} segments of spoilt rows alone; {counts['control']} kept with NULLs"
    kept, trials, holds = counts["kept"], counts["trials"], counts["alone"] == 0
    return Result(kept, "all", trials, Share(goal), variant, note, holds, "trials")


@benchmark(
    "bad_values",
    "trials in which bad values leave the other rows their segments",
    ["public" if options.sets else "generated"],
)
def robustness(source: str) -> Iterator[Result]:
    if source == "public":
        tables = {table.name: table.read() for table in PUBLIC_TABLES}
    else:
        tables = {f"{count:,} customers": customers(count) for count in (60, 200, 1000, 20_000)}
    total: Counter[str] = Counter()
    for name, rows in tables.items():
        counts = run_trials(rows)
        total += counts
        yield result(name, counts, 0)
    yield result("in all", total, 0.95)
