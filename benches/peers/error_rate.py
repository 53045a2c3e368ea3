"""The rule error_rate of rules/windows.mon, on one thread: error_rate.py duckdb|polars TRACE.

Prints how often the condition turns false, then the CPU seconds of the query alone.
"""

import os
import sys
import time

os.environ["POLARS_MAX_THREADS"] = "1"
import duckdb
import polars as pl

SQL = """
SELECT count(*) FROM (
  SELECT bad, lag(bad, 1, false) OVER (PARTITION BY route ORDER BY ms) AS was FROM (
    SELECT route, ms, count(*) OVER w >= 20 AND sum((status >= 500)::INT) OVER w * 100 > count(*) OVER w * 5 AS bad
    FROM (SELECT round(time * 1000)::BIGINT AS ms, route, status FROM read_csv(?, header = false,
      columns = {event: 'TEXT', time: 'DOUBLE', route: 'INT', status: 'INT', took: 'DOUBLE'}))
    WINDOW w AS (PARTITION BY route ORDER BY ms RANGE 59999 PRECEDING)))
WHERE bad AND NOT was
"""


def with_duckdb(path: str) -> int:
    return int(duckdb.connect(config={"threads": 1}).execute(SQL, [path]).fetchall()[0][0])


def with_polars(path: str) -> int:
    rows = pl.scan_csv(path, has_header=False, new_columns=["event", "time", "route", "status", "took"])
    rows = rows.select("route", ms=(pl.col("time") * 1000).round().cast(pl.Int64), bad=pl.col("status") >= 500)
    count, failed = (each.cast(pl.Int32).rolling_sum_by("ms", "60000i") for each in (pl.col("ms") >= 0, pl.col("bad")))
    bad = (count >= 20) & (failed * 100 > count * 5)
    turns = (bad.cast(pl.Int8).diff() == 1).sum()
    return int(rows.group_by("route").agg(turns.alias("turns")).select(pl.col("turns").sum()).collect().item())


start = time.process_time()
print({"duckdb": with_duckdb, "polars": with_polars}[sys.argv[1]](sys.argv[2]), time.process_time() - start)
