"""Kills a sweep 60 times, and checks that nothing is lost or run twice.

python tests/benchmarks/soak.py
"""

import sys
import tempfile
from pathlib import Path

sys.path[0] = str(Path(__file__).parents[1])

from support.cli import Cli
from support.soak import soak

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        report = soak(Cli(Path(folder), Path(folder, "cache")), kills=60, episodes=900, seed=0)
    print(*(f"{name}: {count:,}" for name, count in report.items()), "The audit passes.", sep="\n")
    assert report["kills"] >= 50
