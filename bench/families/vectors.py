"""Long vectors that were not made to be clustered: pictures, and rows of full rank."""

import gzip
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import peers
from bench.data import Matrix, sse
from bench.database import database
from bench.report import Faster, Result, Within, benchmark
from bench.timing import Timing, measure

# From Debian's dataset-fashion-mnist (Xiao, Rasul and Vollgraf, 2017).
PICTURES = Path("/usr/share/datasets/fashion-mnist")
PICTURE_HEADER_BYTES = 16
FAISS_ITERATIONS = 10
NORMAL_PASSES = 11
BLOCK_ROWS = 8192
TOPIC_ROWS = 1_000_000
TOPIC_K = 4096


@dataclass(frozen=True)
class Vectors:
    table: str
    k: int
    metric: str = "euclidean"
    passes: float = 0  # the target for the fast effort, or 0

    def __str__(self) -> str:
        return f"{self.table}_{self.k}" + ("_cosine" if self.metric == "cosine" else "")


def pictures() -> Matrix:
    files = sorted(PICTURES.glob("*-images-*.gz"))
    pixels = b"".join(gzip.decompress(file.read_bytes())[PICTURE_HEADER_BYTES:] for file in files)
    return np.frombuffer(pixels, np.uint8).reshape(-1, 784).astype(np.float64)


def full_rank() -> Matrix:
    return np.random.default_rng(0).standard_normal((50_000, 768), np.float32).astype(np.float64)


@cache
def load(table: str) -> Matrix:
    rows = {"fashion": pictures, "full_rank": full_rank}[table]()
    database().create(table, {"x": rows})
    return rows


def topics() -> NDArray[np.float32]:
    """12,000 groups of unequal size within 60 larger ones, under noise of full rank."""
    random = np.random.default_rng(0)
    broad, narrow = (random.standard_normal((count, 768), np.float32) / 2 for count in (60, 12_000))
    narrow += broad[random.integers(len(broad), size=len(narrow))]
    shares = 1 / np.arange(1, len(narrow) + 1) ** 0.7
    rows = random.standard_normal((TOPIC_ROWS, 768), np.float32)
    rows += narrow[random.choice(len(narrow), TOPIC_ROWS, p=shares / shares.sum())]
    return rows


def pass_seconds(rows: NDArray[np.floating], k: int) -> float:
    """The float32 product of every row and k centres, from the time of one block."""
    block = rows[:BLOCK_ROWS].astype(np.float32)
    products = np.empty((BLOCK_ROWS, k), np.float32)
    centres = block[-k:].T.copy()
    return measure(lambda _: np.matmul(block, centres, products)).seconds * len(rows) / BLOCK_ROWS


def scan_seconds(table: str) -> float:
    """With parallel workers where the table can have them, as our calls do."""
    db = database()
    db.run("SET parallel_setup_cost = 0")
    seconds = db.time(f"SELECT count(x[1]) FROM {table}").seconds
    db.run("RESET parallel_setup_cost")
    return seconds


def unit_length(rows: Matrix) -> Matrix:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


@benchmark(
    "vectors",
    f"`kmeans_fit` on long vectors, against {FAISS_ITERATIONS} iterations of faiss in memory",
    [
        Vectors("fashion", 100),
        Vectors("fashion", 1000, passes=2.8),
        Vectors("fashion", 4000, passes=2),
        Vectors("full_rank", 1000),
        Vectors("full_rank", 1000, "cosine"),
    ],
)
def against_faiss(vectors: Vectors) -> Iterator[Result]:
    table, k, is_cosine = vectors.table, vectors.k, vectors.metric == "cosine"
    place = unit_length if is_cosine else np.asarray
    rows, db, scan = place(load(table)), database(), scan_seconds(table)
    peer = measure(
        peers.faiss_fit(
            rows, k, niter=FAISS_ITERATIONS, spherical=is_cosine, min_points_per_centroid=1
        )
    )
    their_sse, one_pass = sse(rows, peer.values[0]), pass_seconds(rows, k)

    def race(effort: str, goal: Faster, passes: float) -> Iterator[Result]:
        settings = {"effort": effort, "metric": vectors.metric}
        fit = "SELECT k FROM kmeans_summary(kmeans_fit(%s, %s, '{x}', %s::jsonb))"
        ours = measure(lambda seed: db.run(fit, table, k, json.dumps({**settings, "seed": seed})))
        # Fetching millions of numbers as text is no part of the fit.
        our_sse = sse(rows, place(db.centroids(table, k, ["x"], seed=0, **settings)))
        note = f"SSE {our_sse:.4g}, {our_sse / their_sse - 1:+.2%}"
        yield Result(ours.seconds, "faiss", peer.seconds, goal, effort, note, our_sse <= their_sse)
        if passes:
            variant = f"{effort}, less a scan"
            yield Result(ours.seconds - scan, "a pass", one_pass, Within(passes), variant)

    yield from race("fast", Faster(5 if table == "full_rank" else 2), vectors.passes)
    yield from race("normal", Faster(0), NORMAL_PASSES if vectors.passes else 0)


@benchmark(
    "vectors_predict",
    "`kmeans_predict` over a table of long vectors, less a scan",
    [Vectors("fashion", 1000), Vectors("full_rank", 1000)],
)
def predict(vectors: Vectors) -> Iterator[Result]:
    rows, db = load(vectors.table), database()
    fit = f"""kmeans_fit('{vectors.table}', {vectors.k}, options => '{{"effort": "fast"}}')"""
    db.run(f"CREATE TABLE {vectors} AS SELECT {fit} AS model")
    ours = db.time(f"SELECT sum(kmeans_predict((TABLE {vectors}), x)) FROM {vectors.table}")
    seconds = ours.seconds - scan_seconds(vectors.table)
    yield Result(seconds, "a pass", pass_seconds(rows, vectors.k), Within(1.5))


@benchmark(
    "vectors_past_memory",
    f"`kmeans_fit` on {TOPIC_ROWS:,} x 768 with k = {TOPIC_K:,}, past the default memory limit",
    ["topics"],
)
def past_memory(table: str) -> Iterator[Result]:
    rows, db = topics(), database()
    db.create(table, {"x": rows}, compress=False)  # as pgvector stores its own
    allowed = 6 * pass_seconds(rows, TOPIC_K) + 4 * scan_seconds(table)
    del rows

    # One run is long enough, and the scans have warmed the cache.
    ours = Timing[list[tuple[Any, ...]]]("")
    ours.run(lambda _: db.run(f"SELECT sse FROM kmeans_summary(kmeans_fit('{table}', {TOPIC_K}))"))
    db.run(f"DROP TABLE {table}")
    note = f"SSE {ours.values[0][0][0]:.4g}"
    yield Result(ours.seconds, "6 passes and 4 scans", allowed, Within(1), note=note)
