"""Checks logs on a Spark cluster. It needs the extra `tracemon[spark]`, on the driver and on each executor.

The native driver plans the job and writes the report. This module does what that asks: it lists files, and runs each
stage as a DataFrame.
"""

import json
import logging
import threading
from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow  # type: ignore[import-untyped]
from pyspark import StorageLevel
from pyspark.errors import PythonException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from . import _executor, _report
from ._executor import LOCAL, PIECE
from ._hadoop import File, Hadoop
from ._native import Task
from ._options import Option, Path, command_line
from ._report import Error, Violation, raise_unless_judged

__all__ = ["Report", "check"]

_log = logging.getLogger(__name__)

# The first number of the label on a block from the reduce step.
_TOTALS, _FINDINGS = 0, 1

_VIOLATION = (
    "rule string, file string, line long, since long, since_file string, key map<string, string>, message string"
)

# With a piece of a file in each row, Spark's batches of 10,000 would not fit an executor's memory.
_SETTINGS = {
    "spark.sql.execution.arrow.maxBytesPerBatch": str(2 * PIECE),
    "spark.sql.inMemoryColumnarStorage.batchSize": "16",
}


_this_thread = threading.local()


def _own_session(spark: SparkSession) -> SparkSession:
    """One with those settings, so that the user's keeps its own. It is kept, since each session starts new workers."""
    session: SparkSession | None = getattr(_this_thread, "session", None)
    if session is None or session.sparkContext is not spark.sparkContext:
        session = _this_thread.session = spark.newSession()
        for name, value in _SETTINGS.items():
            session.conf.set(name, value)
    return session


class Report(_report.Report):
    """The report of `tracemon.check`, whose violations are also a DataFrame."""

    def __init__(self, status: int, output: bytes, messages: str, spark: SparkSession, rows: DataFrame | None) -> None:
        super().__init__(status, output, messages)
        self._spark, self._rows = spark, rows

    @property
    def dataframe(self) -> DataFrame:
        """All violations, in no order: `rule`, `file`, `line`, `since`, `since_file`, `key` and `message`."""
        rows = self._rows
        if rows is None:
            rows = self._spark.createDataFrame(pyarrow.table({"block": self._output.splitlines()}))
        lines = rows.select(sql.explode(sql.split(sql.col("block").cast("string"), "\n")).alias("text"))
        violations = lines.where(sql.col("text").startswith(_report.VIOLATION.decode()))
        return violations.select(sql.from_json("text", _VIOLATION).alias("it")).select("it.*")

    @property
    def violations(self) -> list[Violation]:
        self._refuse_if_partial()
        return super().violations

    @property
    def json(self) -> str:
        self._refuse_if_partial()
        return super().json

    @property
    def text(self) -> str:
        note = "there are too many violations for the driver, so the lists above cover only the first of each shard\n"
        return super().text + ("" if self._rows is None else note)

    def _refuse_if_partial(self) -> None:
        if self._rows is not None:
            raise Error("there are more violations than `max_violations`; raise that, or use `report.dataframe`")


class _Job:
    """Answers the driver's requests. `Request` in driver.rs says what each means."""

    def __init__(self, spark: SparkSession, shards: int) -> None:
        self._hadoop, self._shards = Hadoop(spark), shards
        self._spark = _own_session(spark)
        self._hadoop.register_reader(self._spark, "read_bytes")
        self._files: list[File] = []
        self._kept: DataFrame | None = None
        self.rows: DataFrame | None = None

    def answer(self, request: dict[str, Any]) -> list[bytes] | None:
        match request["do"]:
            case "list":
                return [file for path in request["paths"] for file in self._list(path, request["sources"])]
            case "read":
                return _collect(self._read(request))
            case "check":
                self.release()
                routed = self._read(request["map"]).repartitionById(self._shards, sql.col("first").cast("int"))
                blocks = routed.sortWithinPartitions("first", "second", "third").select("block")
                self._kept = _run(request["reduce"], blocks).persist(StorageLevel.DISK_ONLY)
                return _collect(self._results(_TOTALS))
            case "fetch":
                findings, below = self._results(_FINDINGS), request["below"]
                return _collect(findings if below is None else findings.where(sql.col("second") < below))
            case "keep":
                self.rows = _run(request["rows"], self._results(_FINDINGS).select("block"))
            case "warn":
                _log.warning("tracemon: %s", request["text"])
        return None

    def release(self) -> None:
        if self._kept is not None and self.rows is None:
            self._kept.unpersist()

    def _results(self, kind: int) -> DataFrame:
        assert self._kept is not None
        return self._kept.where(sql.col("first") == kind)

    def _list(self, given: str, sources: list[str]) -> Iterator[bytes]:
        name, _, path = given.partition("=")
        source = name if path and name in sources else None
        for file in self._hadoop.files(given if source is None else path):
            self._files.append(file)
            yield json.dumps({"name": file.name, "source": source, "len": file.len, "written": file.written}).encode()

    def _read(self, reading: dict[str, Any]) -> DataFrame:
        """Each task gets some consecutive units. It sees each unit's work, and then the bytes of its reads in order."""
        read = pyarrow.struct([("uri", "string"), ("offset", "int64"), ("length", "int64")])
        units = reading["units"]
        reads = [[(self._files[file].uri, offset, length) for file, offset, length in it["reads"]] for it in units]
        table = {"work": [it["work"].encode() for it in units], "reads": pyarrow.array(reads, pyarrow.list_(read))}
        tasks = max(reading["tasks"], self._spark.sparkContext.defaultParallelism)
        self._spark.conf.set("spark.sql.leafNodeDefaultParallelism", str(tasks))
        rows = self._spark.createDataFrame(pyarrow.table(table))
        if all(file.uri.startswith(LOCAL) and not file.uri.startswith(LOCAL + "//") for file in self._files):
            # Mounted files need not pass through the JVM.
            return _run(reading["setup"], rows, _executor.with_local_reads)
        rows = rows.select("work", sql.posexplode_outer("reads").alias("number", "read"))
        start, end = sql.col("read.offset"), sql.col("read.offset") + sql.col("read.length")
        rows = rows.withColumn("at", sql.explode_outer(sql.sequence(start, end - 1, sql.lit(PIECE))))
        at, has_no_reads = sql.col("at"), sql.col("read").isNull()
        work = sql.when(has_no_reads | (sql.col("number") == 0) & (at == start), sql.col("work"))
        content = sql.when(
            ~has_no_reads, sql.call_udf("read_bytes", "read.uri", at, sql.least(end - at, sql.lit(PIECE)))
        )
        return _run(reading["setup"], rows.select(work.alias("work"), content.alias("content")))


def _run(setup: str, inputs: DataFrame, unpack: _executor.Inputs = _executor.cells) -> DataFrame:
    return inputs.mapInArrow(partial(_executor.work, setup, unpack), _executor.BLOCKS)


def _collect(blocks: DataFrame) -> list[bytes]:
    try:
        return [bytes(row[0]) for row in blocks.select("block").collect()]
    except PythonException as error:
        message, found, _ = str(error).rpartition(_executor.MESSAGE_START)[2].partition(_executor.MESSAGE_END)
        if not found:
            raise
        raise Error(message.strip().removeprefix("error: ")) from None


def check(
    spark: SparkSession,
    rules: Path,
    path: Path,
    /,
    *paths: Path,
    shards: int | None = None,
    range_size: int = 8 << 20,
    max_violations: int = 1_000_000,
    **options: Option,
) -> Report:
    """Checks files, folders and globs on the cluster, and returns the report that `tracemon.check` would.

    `rules` is a file on the driver, or a shipped monitor. The keys are divided among `shards`, by default one for each
    core of the cluster, and files are cut about every `range_size` bytes; neither changes the result. With more than
    `max_violations`, the violations stay on the cluster, as `report.dataframe`.
    """
    if not hasattr(spark, "_jsparkSession"):
        raise Error("a check needs a classic SparkSession; Spark Connect cannot list and read files through Hadoop")
    shards = spark.sparkContext.defaultParallelism if shards is None else shards
    if shards < 1 or range_size < 1 or max_violations < 0:
        raise Error("`shards` and `range_size` must be positive, and `max_violations` must not be negative")
    driver = Task.driver(command_line([rules, path, *paths], options), shards, range_size, max_violations)
    job, output, messages = _Job(spark, shards), bytearray(), ""
    try:
        produced = driver.wait()
        while True:
            output += produced.output
            messages += produced.messages
            # Only the last request can need an answer, since the driver waits for that.
            answers = [job.answer(json.loads(request)) for *_, request in produced.blocks]
            if produced.status is not None:
                return raise_unless_judged(Report(produced.status, bytes(output), messages, spark, job.rows))
            for part in answers[-1] or []:
                driver.give(part)
                driver.wait()
            driver.give(b"")
            produced = driver.wait()
    finally:
        job.release()
