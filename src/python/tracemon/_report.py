"""The command's output, as Python objects."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

# How each type of line starts. There may be millions of violations, so lines are parsed only when they are asked for.
_SUMMARY = b'{"type":"summary"'
_TEXT = b'{"type":"text"'
VIOLATION = b'{"type":"violation"'

# Of a rule's verdicts on several traces, the earliest here counts.
_WORST_FIRST = ["violated", "unknown", "incomplete", "pending", "holds", "unexercised"]


@dataclass(frozen=True)
class Violation:
    """One breach of a rule, or of a model's property."""

    rule: str
    line: int | None
    """The line of the record that made it certain. `None` at the end of the trace, and in a model."""
    since: int | None
    """The line that opened the obligation or entered the state."""
    key: dict[str, bool | int | float | str]
    message: str
    file: str | None
    details: dict[str, Any] = field(repr=False, compare=False)
    """The whole object of the JSON output, as with the `steps` of a counterexample."""


def _objects(output: bytes, start: bytes) -> Iterator[Any]:
    return (json.loads(line) for line in io.BytesIO(output) if line.startswith(start))


def violations_in(output: bytes) -> list[Violation]:
    return [
        Violation(
            it.get("rule") or it.get("name") or it["kind"],
            it.get("line"),
            it.get("since"),
            it.get("key", {}),
            it["message"],
            it.get("file"),
            it,
        )
        for it in _objects(output, VIOLATION)
    ]


class Report:
    """What a check has found. `str()` gives the text report."""

    def __init__(self, status: int, output: bytes, messages: str) -> None:
        self.status = status
        """The command's exit status."""
        self.messages = messages
        """The warnings and errors, which the command writes to standard error."""
        self._output = output

    @property
    def ok(self) -> bool:
        """Whether nothing is violated, and something was put to the test."""
        return self.status == 0

    @cached_property
    def verdicts(self) -> dict[str, str]:
        """Each rule's verdict, such as `holds` or `violated`. Over several traces, it is the worst."""
        each: dict[str, list[str]] = {}
        for summary in self.summaries:
            if "rules" in summary:
                own = {name: rule["verdict"] for name, rule in summary["rules"].items()}
            else:
                own = summary.get("checks", {"conforms": summary["verdict"]})
            for name, verdict in own.items():
                each.setdefault(name, []).append(verdict)
        return {name: min(all, key=_WORST_FIRST.index) if all[1:] else all[0] for name, all in each.items()}

    @property
    def violations(self) -> list[Violation]:
        return self._violations

    @cached_property
    def _violations(self) -> list[Violation]:
        return violations_in(self._output)

    @cached_property
    def summaries(self) -> list[dict[str, Any]]:
        """The summary of the JSON output for each trace, with its counts and its own verdicts."""
        return list(_objects(self._output, _SUMMARY))

    @property
    def text(self) -> str:
        """What the command prints."""
        return "\n".join(it["text"] for it in _objects(self._output, _TEXT))

    @property
    def json(self) -> str:
        """What the command prints with `--output json`."""
        return b"".join(line for line in io.BytesIO(self._output) if not line.startswith(_TEXT)).decode()

    def assert_ok(self) -> None:
        """Raises an `AssertionError` with the text report, unless the report is `ok`."""
        __tracebackhide__ = True  # pytest then shows the caller's line.
        if not self.ok:
            raise AssertionError(f"\n{self.messages}{self.text}")

    def __bool__(self) -> bool:
        """It is `ok`, so that `assert tracemon.check(...)` cannot pass by mistake."""
        return self.ok

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<tracemon.Report ok={self.ok} verdicts={self.verdicts}>"


class Error(Exception):
    """Nothing could be judged, or not everything: a wrong option, rule file or record, or a limit."""

    def __init__(self, message: str, report: Report | None = None) -> None:
        super().__init__(message)
        self.report = report
        """What was found in the traces that could be opened, if there were any."""


_Report = TypeVar("_Report", bound=Report)


def raise_unless_judged(report: _Report) -> _Report:
    """Returns the report, or raises `Error` if the command could not judge."""
    if report.status in (0, 1, 3) and report.summaries:
        return report
    message = report.messages.strip().removeprefix("error: ")
    if report.status != 2:
        message = f"the check has ended with status {report.status} and no result\n{message}".strip()
    raise Error(message, report if report.summaries else None)
