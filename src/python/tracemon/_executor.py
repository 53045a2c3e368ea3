"""What Spark runs on an executor: it hands each cell of its input to a worker, and passes on the blocks that come out."""

from collections.abc import Callable, Iterable, Iterator

import pyarrow  # type: ignore[import-untyped]

from ._native import Task

BLOCKS = "first long, second long, third long, block binary"
"""The columns of a block: the three numbers of its label, and its bytes."""

_SCHEMA = pyarrow.schema([("first", "int64"), ("second", "int64"), ("third", "int64"), ("block", "binary")])

# Spark hands the driver only the text of an executor's exception. These marks enclose the part that is for the user.
MESSAGE_START, MESSAGE_END = "<tracemon-error>", "</tracemon-error>"


# The bytes of a file are copied several times on their way to a worker. A piece of this size stays in the cache.
PIECE = 256 << 10

LOCAL = "file:"

Inputs = Callable[[Iterable[pyarrow.RecordBatch]], Iterator[bytes]]


def with_local_reads(batches: Iterable[pyarrow.RecordBatch]) -> Iterator[bytes]:
    """Each unit's work, and then the bytes of its reads from the executor's own file system."""
    for unit in (unit for batch in batches for unit in batch.to_pylist()):
        yield unit["work"]
        for read in unit["reads"]:
            with open(read["uri"].removeprefix(LOCAL), "rb") as file:
                file.seek(read["offset"])
                for left in range(read["length"], 0, -PIECE):
                    if len(piece := file.read(min(left, PIECE))) < min(left, PIECE):
                        raise RuntimeError(f"{MESSAGE_START}{file.name} has shrunk during the check{MESSAGE_END}")
                    yield piece


def cells(batches: Iterable[pyarrow.RecordBatch]) -> Iterator[bytes]:
    for batch in batches:
        for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
            yield from (cell for cell in row if cell is not None)


def work(setup: str, unpack: Inputs, batches: Iterable[pyarrow.RecordBatch]) -> Iterator[pyarrow.RecordBatch]:
    task, inputs, messages = Task.worker(setup), unpack(batches), ""
    while True:
        piece = next(inputs, None)
        if piece is None:
            task.close()
        else:
            task.give(piece)
        produced = task.wait()
        messages += produced.messages
        if produced.status is not None and (produced.status != 0 or piece is not None):
            raise RuntimeError(MESSAGE_START + messages + MESSAGE_END)
        if blocks := produced.blocks:
            yield pyarrow.record_batch(list(zip(*blocks, strict=True)), schema=_SCHEMA)
        if produced.status is not None:
            return
