"""How soon each long call stops when it is cancelled."""

import random
import time
from collections.abc import Iterator

import psycopg

from bench.database import database
from bench.options import ROOT, options
from bench.report import Result, Within, benchmark

LATEST_SECONDS = 3.0
TRIES_PER_REPEAT = 3


def delay_of_cancel(query: str, seconds: float) -> float:
    """A timeout is a cancel whose moment is known. 0 if the call ends first."""
    db = database()
    with db.connection.transaction(force_rollback=True):
        db.run(f"SET LOCAL statement_timeout = {1 + int(1000 * seconds)}")
        start = time.perf_counter()
        try:
            db.run(query)
        except psycopg.errors.QueryCanceled:
            return time.perf_counter() - start - seconds
    return 0


@benchmark("cancel", "the longest wait after a cancel at a random moment", ["call"])
def cancelling(_: str) -> Iterator[Result]:
    db = database()
    db.run("CREATE SCHEMA cancelling; SET search_path = cancelling, public")
    db.run((ROOT / "test/server/long_calls.sql").read_text())
    for name, query in db.run("TABLE long_calls"):
        tries = TRIES_PER_REPEAT * options.repeats
        moments = [LATEST_SECONDS * random.random() ** 2 for _ in range(tries)]
        longest = max(delay_of_cancel(query, moment) for moment in moments)
        yield Result(1000 * longest, "the promise", 200, Within(1), name, unit="ms")
    db.reconnect()
