"""Long vectors that were not made to be clustered: pictures, and rows of full rank."""

import gzip
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from bench import peers
from bench.data import Matrix, median_sse
from bench.database import database
from bench.report import Faster, Result, benchmark
from bench.timing import measure

# From Debian's dataset-fashion-mnist (Xiao, Rasul and Vollgraf, 2017).
PICTURES = Path("/usr/share/datasets/fashion-mnist")
PICTURE_HEADER_BYTES = 16
FAISS_ITERATIONS = 10


@dataclass(frozen=True)
class Vectors:
    table: str
    k: int

    def __str__(self) -> str:
        return f"{self.table}_{self.k}"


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


@benchmark(
    "vectors",
    f"`kmeans_fit` on long vectors, against {FAISS_ITERATIONS} iterations of faiss in memory",
    [Vectors("fashion", 100), Vectors("fashion", 1000), Vectors("full_rank", 1000)],
)
def against_faiss(vectors: Vectors) -> Iterator[Result]:
    rows, db = load(vectors.table), database()
    peer = measure(peers.faiss_fit(rows, vectors.k, niter=FAISS_ITERATIONS))

    def race(effort: str, goal: Faster) -> Result:
        ours = measure(
            lambda seed: db.centroids(
                vectors.table, vectors.k, ["x"], seed=seed, effort=effort, scale="none"
            )
        )
        excess = median_sse(rows, ours.values) / median_sse(rows, peer.values) - 1
        note = f"SSE {excess:+.2%}"
        return Result(ours.seconds, "faiss", peer.seconds, goal, effort, note, excess <= 1e-3)

    yield race("fast", Faster(2))
    yield race("normal", Faster(0))
