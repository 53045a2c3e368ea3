"""A check that is fed while the program runs."""

import enum
import json
import logging
import threading
from datetime import datetime, timedelta, timezone
from typing import TypeAlias

from ._native import Task
from ._options import Option, Path, command_line, spelled
from ._report import Error, Report, Violation, raise_unless_judged, violations_in

Field: TypeAlias = bool | int | float | str | datetime | timedelta | enum.Enum | None


def _as_json(value: object) -> str:
    if isinstance(value, datetime):
        return value.astimezone(timezone.utc).isoformat()
    if isinstance(value, timedelta):
        return spelled(value)
    raise TypeError(f"a field cannot be a {type(value).__name__}")


class _CompleteRun(Report):
    """A run that is over will meet no deadline, though the clock has not passed it yet."""

    @property
    def ok(self) -> bool:
        return super().ok and not self._is_pending

    @property
    def text(self) -> str:
        note = "the run has ended while an event was still expected; `open_end=True` allows that\n"
        return super().text + (note if self._is_pending else "")

    @property
    def _is_pending(self) -> bool:
        return "pending" in self.verdicts.values()


class Monitor(logging.Handler):
    """Checks lines, typed events or `logging` records as they come. Threads may share one.

    `rules` and the options are as for `check`. `name` stands for the trace's file in the report.
    """

    def __init__(self, rules: Path, /, *, name: str = "log", open_end: bool = False, **options: Option) -> None:
        super().__init__()
        self._task = Task.monitor(command_line([rules, name], {"open_end": open_end, **options}))
        self._report_type = Report if open_end else _CompleteRun
        self._lock = threading.RLock()
        self._output = bytearray()
        self._messages = ""
        self._status: int | None = None
        self._kind: str | None = None
        self._lost: Exception | None = None
        self._wait()
        if self._status is not None:
            raise_unless_judged(self._report())
        described = json.loads(self._output)
        self._output.clear()
        self._event_key: str = described["key"]
        self._events: dict[str, dict[str, str]] = described["events"]

    def feed(self, lines: str | bytes) -> list[Violation]:
        """Judges one or more whole lines, and returns the violations that they have made certain."""
        data = lines.encode(errors="backslashreplace") if isinstance(lines, str) else lines
        return self._feed("lines", data if data.endswith(b"\n") else data + b"\n")

    def event(self, name: str, /, **fields: Field) -> list[Violation]:
        """Judges one event, whatever its shape in a log, and returns the violations that it has made certain."""
        if (declared := self._events.get(name)) is None:
            raise Error(f"there is no event `{name}`; there are {', '.join(self._events)}")
        if unknown := [field for field in fields if field not in declared]:
            raise Error(f"`{name}` has no field `{unknown[0]}`; it has {', '.join(declared) or 'none'}")
        for field, need in declared.items():
            if need == "list":
                raise Error(f"`{name}` has the list `{field}`, so it can be fed only as a line")
            if need == "required" and fields.get(field) is None:
                raise Error(f"`{name}` needs the field `{field}`")
        values = {field: value.name if isinstance(value, enum.Enum) else value for field, value in fields.items()}
        record = json.dumps({self._event_key: name, **values}, default=_as_json, allow_nan=False)
        return self._feed("events", f"{record}\n".encode())

    def emit(self, record: logging.LogRecord) -> None:
        """Feeds a record as the handler's formatter writes it. A failure is raised by `finish`, and not here."""
        try:
            with self._lock:
                if self._status is None:
                    self.feed(self.format(record))
        except Exception as error:  # noqa: BLE001 - a handler must not break the program that logs.
            self._lost = self._lost or error

    @property
    def violations(self) -> list[Violation]:
        """All that are certain so far."""
        with self._lock:
            return violations_in(bytes(self._output))

    def finish(self) -> Report:
        """Ends the trace, and returns the report. Raises `Error` if not everything could be judged.

        Without `open_end`, the report is not ok while an event is still expected, even one whose deadline has not come.
        """
        with self._lock:
            self._task.close()
            self._wait()
            if self._lost is not None:
                raise Error(f"a logging record could not be checked: {self._lost}") from self._lost
            return raise_unless_judged(self._report())

    def _feed(self, kind: str, data: bytes) -> list[Violation]:
        with self._lock:
            if self._status is not None:
                raise_unless_judged(self._report())
                raise Error("the monitor has finished")
            if self._kind is None:
                self._kind, data = kind, f"{kind}\n".encode() + data
            elif self._kind != kind:
                raise Error(f"this monitor has been fed {self._kind}, and cannot take {kind} too")
            self._task.give(data)
            output = self._wait()
            if self._status is not None:
                raise_unless_judged(self._report())
            return violations_in(output) if output else []

    def _wait(self) -> bytes:
        produced = self._task.wait()
        self._output += produced.output
        self._messages += produced.messages
        self._status = produced.status
        return produced.output

    def _report(self) -> Report:
        assert self._status is not None
        return self._report_type(self._status, bytes(self._output), self._messages)
