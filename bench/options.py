"""The settings of this run."""

import argparse
import os
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent


@dataclass(frozen=True)
class Options:
    only: str
    threads: int
    repeats: int
    sets: Path | None


def _parse() -> Options:
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("--only", default="", help="such as fit:customers,elbow or :narrow")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--repeats", type=int, default=3, help="timed runs, each with its seed")
    parser.add_argument("--sets", type=Path, help="the folder that holds s1.csv and its kin")
    return Options(**vars(parser.parse_args()))


options = _parse()
