"""How often a fit finds the best known clustering of a public set. Needs SETS=folder."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans

from bench.data import sse
from bench.database import database
from bench.options import options
from bench.report import Faster, Result, benchmark
from bench.timing import measure

SEEDS = 20
RESTARTS = 10


@dataclass(frozen=True)
class PublicSet:
    """NAME.csv has a header, the features, and last a label that is not used."""

    name: str
    k: int
    best_sse: float
    effort: str = "normal"
    slack: float = 1e-3

    def __str__(self) -> str:
        return self.name


SETS = (
    PublicSet("s1", 15, 8.917616e12),
    PublicSet("s2", 15, 1.327919e13),
    PublicSet("a1", 20, 1.214626e10),
    PublicSet("a3", 50, 2.893742e10),
    PublicSet("unbalance", 8, 2.144921e11),
    PublicSet("birch1", 100, 9.277286e13),
    PublicSet("iris", 3, 78.851441),
    PublicSet("iris", 10, 25.834055, "best", slack=1e-7),
)


@benchmark("quality", "seeds that reach the best known SSE", SETS if options.sets else ())
def quality(public: PublicSet) -> Iterator[Result]:
    assert options.sets is not None
    rows = np.genfromtxt(options.sets / f"{public}.csv", delimiter=",", skip_header=1)[:, :-1]
    rows = np.ascontiguousarray(rows)
    columns = {f"x{j}": column for j, column in enumerate(rows.T)}
    db, table, k = database(), f"{public}_{public.k}", public.k
    db.create(table, columns)

    ours = measure(
        lambda seed: db.centroids(
            table, k, list(columns), seed=seed, scale="none", effort=public.effort
        ),
        SEEDS,
    )
    peer = measure(lambda seed: KMeans(k, n_init=RESTARTS, random_state=seed).fit(rows))
    excesses = [sse(rows, centres) / public.best_sse - 1 for centres in ours.values[:SEEDS]]
    hits = sum(excess <= public.slack for excess in excesses)
    yield Result(
        ours.seconds,
        f"{RESTARTS} scikit-learn restarts",
        peer.seconds,
        # "best" may take as long as it needs.
        Faster(1 if public.effort == "normal" else 0),
        f"k = {k}, {public.effort}",
        f"{hits} of {SEEDS} seeds; the worst is {max(excesses):+.3%}",
        hits >= SEEDS - 1,
    )
