"""A throwaway server, started when a benchmark first needs it."""

import atexit
import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import psycopg
from numpy.typing import NDArray

from bench.data import Matrix, Shape, matrix
from bench.options import ROOT, options
from bench.timing import Timing, measure

# Tables stay in memory, and PostgreSQL's own plans get as many cores as everyone else.
SETTINGS = f"""
shared_buffers = 2GB
max_wal_size = 16GB
autovacuum = off
max_parallel_workers_per_gather = {options.threads - 1}
cluster.threads = {options.threads}
cluster.progress = off
"""
FLOAT4_OID = 700
COPY_HEADER = b"PGCOPY\n\xff\r\n" + bytes(9)
# libpq moves all that waits in its buffer at each send, so a COPY is kept short.
COPY_BYTES = 1 << 20


def _binary_rows(columns: Sequence[NDArray[Any]]) -> bytes:
    """Rows in COPY's binary format. A column with two dimensions is a real[]."""
    count = len(columns[0])
    parts: list[NDArray[Any]] = [np.full(count, len(columns), ">i2")]
    for column in columns:
        if column.ndim == 1:
            parts += [np.full(count, column.itemsize, ">i4"), column.byteswap()]
        else:
            width = column.shape[1]
            header = np.array([20 + 8 * width, 1, 0, FLOAT4_OID, width, 1], ">i4")
            items = np.full((count, width, 2), 4, ">i4")
            items[:, :, 1] = column.astype(">f4").view(">i4")
            parts += [np.tile(header, (count, 1)), items]
    return np.hstack([part.reshape(count, -1).view(np.uint8) for part in parts]).tobytes()


def _sql_type(column: NDArray[Any]) -> str:
    types = {"int32": "int", "int64": "bigint", "float64": "float8"}
    return "real[]" if column.ndim == 2 else types[column.dtype.name]


class Database:
    """A server of its own that has the extension. It is removed when Python exits."""

    def __init__(self, shards: int = 0) -> None:
        server = subprocess.Popen(
            [ROOT / "scripts/with-server", "sh", "-c", 'echo "$PGHOST"; echo "$TRAFFIC"; cat'],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, "SERVER_SETTINGS": SETTINGS, "SHARDS": str(shards)},
        )
        atexit.register(server.communicate)
        assert server.stdout is not None
        self.host = server.stdout.readline().strip()
        if not self.host:
            raise SystemExit("The server did not start.")
        self.traffic_command = server.stdout.readline().strip()
        self.connection = self._connect()
        self._loaded: set[Shape] = set()
        self.run("CREATE EXTENSION IF NOT EXISTS cluster")

    def _connect(self) -> psycopg.Connection[tuple[Any, ...]]:
        return psycopg.connect(
            host=self.host, user="postgres", autocommit=True, prepare_threshold=None
        )

    def reconnect(self) -> None:
        self.connection.close()
        self.connection = self._connect()

    def run(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        cursor = self.connection.execute(query.encode(), parameters or None)
        return cursor.fetchall() if cursor.description else []

    def time(self, query: str) -> Timing[list[tuple[Any, ...]]]:
        return measure(lambda _: self.run(query))

    def create(
        self, table: str, columns: Mapping[str, NDArray[Any]], compress: bool = True
    ) -> None:
        definitions = ", ".join(f"{name} {_sql_type(values)}" for name, values in columns.items())
        command = f"COPY {table} FROM STDIN (FORMAT binary, FREEZE)"
        step = max(COPY_BYTES // sum(values[:1].nbytes for values in columns.values()), 1)
        with self.connection.transaction():
            self.run(f"CREATE TABLE {table} ({definitions})")
            for name in [] if compress else columns:
                self.run(f"ALTER TABLE {table} ALTER {name} SET STORAGE EXTERNAL")
            for first in range(0, max(map(len, columns.values())), step):
                batch = [values[first : first + step] for values in columns.values()]
                with self.connection.cursor().copy(command.encode()) as copy:
                    copy.write(COPY_HEADER + _binary_rows(batch))
        self.run(f"VACUUM ANALYZE {table}")

    def load(self, shape: Shape) -> str:
        """The name of a table with an id from 0 and the shape's columns. Do not change it."""
        if shape not in self._loaded:
            rows = matrix(shape)
            features = zip(shape.columns, [rows] if shape.as_array else rows.T, strict=True)
            self.create(shape.name, {"id": np.arange(shape.rows, dtype=np.int32), **dict(features)})
            self._loaded.add(shape)
        return shape.name

    def centroids(self, table: str, k: int, columns: list[str], **settings: object) -> Matrix:
        """The centroids from kmeans_fit, with the settings as its options."""
        query = "SELECT centroid FROM kmeans_centroids(kmeans_fit(%s, %s, %s, %s::jsonb))"
        rows = self.run(query, table, k, columns, json.dumps(settings))
        return np.array([centroid for (centroid,) in rows])


@cache
def database() -> Database:
    """The server that benchmarks share."""
    return Database()
