#!/usr/bin/env python3
"""Runs a check on Spark beside the same rule in Spark SQL, and prints the tables of docs/spark.md.

    benches/cluster.py [--events N]

It needs an installed `tracemon[spark]`, psutil and Linux. It fails if either side does not find the planted faults.
"""

import argparse
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
from pyspark.sql import SparkSession

import tracemon.spark
from local_cluster import local_cluster, processes
from run import HERE, expected_faults, trace_of

WARM_UP = 1_000_000

# rules/file.mon. It needs the order of the rows but gives no line numbers, which would take another pass.
QUERY = """
    SELECT key FROM (
      SELECT key, opens, lag(opens, 1, false) OVER (PARTITION BY key ORDER BY place) AS was_open
      FROM (SELECT key, event = 'open' AS opens, monotonically_increasing_id() AS place FROM {rows})
    ) WHERE opens = was_open
"""


def note_cpu(seconds: dict[int, float]) -> dict[int, float]:
    """Notes the CPU time so far of each process below this one: the driver's JVM, the executors and their workers."""
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            seconds[process.pid] = sum(process.cpu_times()[:2])
    return seconds


def cpu_seconds(job: Callable[[], None]) -> float:
    """Nobody is told the time of a Python worker that ends, so all processes are looked at while the job runs."""
    before, own_before, looking_before = note_cpu({}), time.process_time(), time.thread_time()
    after = dict(before)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(job)
        while wait([running], timeout=0.25).not_done:
            note_cpu(after)
        running.result()
    own = time.process_time() - own_before - (time.thread_time() - looking_before)
    return own + sum(note_cpu(after).values()) - sum(before.values())


def python_workers() -> list[Path]:
    return [Path(f"/proc/{it.pid}") for it in processes("pyspark.daemon")]


def peak_megabytes(process: Path) -> float:
    return int((process / "status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def cost(job: Callable[[], None]) -> tuple[float, float]:
    """The CPU seconds, and the peak memory of the largest Python worker."""
    for worker in python_workers():
        (worker / "clear_refs").write_text("5")  # Forgets the peak so far.
    return cpu_seconds(job), max(map(peak_megabytes, python_workers()), default=0)


def check(spark: SparkSession, rules: str, trace: Path) -> None:
    report = tracemon.spark.check(spark, HERE / f"rules/{rules}.mon", trace)
    found = sorted((it.since if rules == "response" else it.line) or 0 for it in report.violations)
    if found != expected_faults(trace):
        sys.exit(f"tracemon found {found} in {trace}, not {expected_faults(trace)}")


def query(spark: SparkSession, trace: Path, partitions: int) -> None:
    spark.conf.set("spark.sql.shuffle.partitions", str(partitions))
    found = spark.sql(QUERY, rows=spark.read.csv(str(trace), schema="event string, key long")).collect()
    if len(found) != len(expected_faults(trace)):
        sys.exit(f"the query found {len(found)} faults in {trace}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000_000)
    parser.add_argument("--partitions", type=int, nargs="+", default=[32, 200], help="for the query to try")
    arguments = parser.parse_args()
    events, tenth = arguments.events, arguments.events // 10
    ours = [("file", "file100", count) for count in (1000, tenth, events)]
    ours += [("response", "response", tenth), ("file", "live", tenth)]
    traces = [trace_of(f"{name}.csv", count) for _, name, count in ours]
    with local_cluster() as spark:
        # Both sides first get their code compiled by the JVM.
        for _ in range(3):
            check(spark, "file", trace_of("file100.csv", WARM_UP))
            query(spark, trace_of("file100.csv", WARM_UP), 32)
        print("| Job | Workload | Events | CPU seconds | ns an event | Python worker, MB |\n|---|---|---|---|---|---|")
        for (rules, name, count), trace in zip(ours, traces, strict=True):
            cpu, peak = cost(partial(check, spark, rules, trace))
            print(f"| tracemon | {name} | {count:,} | {cpu:.1f} | {cpu / count * 1e9:,.0f} | {peak:.0f} |", flush=True)
        for partitions in arguments.partitions:
            cpu, _ = cost(partial(query, spark, trace_of("file100.csv", events), partitions))
            job = f"SQL, {partitions} partitions"
            print(f"| {job} | file100 | {events:,} | {cpu:.1f} | {cpu / events * 1e9:,.0f} | |", flush=True)


if __name__ == "__main__":
    main()
