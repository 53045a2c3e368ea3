#!/usr/bin/env python3
"""Measures windows of two sizes, and an error rate against DuckDB and Polars, which must be installed.

    benches/windows.py [--events N] [--runs N]

It fails unless all three find the condition to turn false equally often.
"""

import argparse
import json
import random
import sys
from collections.abc import Iterator

import run
import workloads


def requests(events: int) -> Iterator[workloads.Line]:
    """A thousand a second, on twenty routes. One in a hundred fails, and all do for five stretches of ten seconds."""
    rng, outages = random.Random(7), {position // 10_000 for position in workloads.fault_positions(events)}
    for n in range(events):
        status = 502 if n // 10_000 in outages or rng.random() < 0.01 else 200
        yield f"request,{n / 1000:.3f},{rng.randrange(20)},{status},{min(rng.expovariate(10), 5):.3f}", False


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    run.build()
    trace = run.trace_of("windows.csv", given.events, requests)

    def check(rule: str, engine: str = "compiled") -> tuple[float, int]:
        options = ["--rule", rule, "--engine", engine, "--threads", 1, "--output", "json"]
        runs = [run.run_once([run.TRACEMON, "check", "windows", trace, *options]) for _ in range(given.runs)]
        summary = json.loads(runs[0][1].splitlines()[-1])
        return min(cost.cpu for cost, _ in runs), summary["rules"][rule]["violations"]

    for name in ("sums", "ranks"):
        short, long = (check(f"{name}_{length}")[0] for length in ("short", "long"))
        print(
            f"- {name}: {short / given.events * 1e9:.0f} ns an event; the long window takes {long / short:.2f} times that"
        )
    (ours, found), interpreted = check("error_rate"), check("error_rate", "interpreted")[0]
    print(
        f"- error_rate: {ours / given.events * 1e9:.0f} ns an event, and {interpreted / ours:.1f} times that interpreted"
    )
    for peer in ("duckdb", "polars"):
        turns, seconds = run.run_once([sys.executable, run.HERE / "peers/error_rate.py", peer, trace])[1].split()
        if int(turns) != found:
            sys.exit(f"{peer} found {turns}, and tracemon {found}")
        print(f"- error_rate: {peer} takes {float(seconds) / ours:.1f} times as long")


if __name__ == "__main__":
    main()
