"""The commands that take files.

Each runs in a child process. One step of a rule can ask for any amount of memory, and a read can block for ever. Only
ending a process stops either. This way the caller is safe from both, and threads can run checks side by side.
"""

import os
import subprocess
import sys
from collections.abc import Mapping

from ._options import Option, Path, command_line
from ._report import Report, raise_unless_judged

# The child loads the native module alone, which takes a fraction of the time of importing this package.
_CHILD = "import sys; sys.path.append(sys.argv[1]); import _native; sys.exit(_native.main(sys.argv[2:]))"


def _run(command: str, operands: list[Path], options: Mapping[str, Option]) -> Report:
    child = [sys.executable, "-I", "-S", "-c", _CHILD, os.path.dirname(__file__)]
    ended = subprocess.run(
        [*child, command, *command_line(operands, options)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env={**os.environ, "NO_COLOR": "1"},
        check=False,
    )
    return raise_unless_judged(Report(ended.returncode, ended.stdout, ended.stderr.decode(errors="replace")))


def check(rules: Path, trace: Path, /, *traces: Path, **options: Option) -> Report:
    """Checks traces against a `.mon` file or a shipped monitor, with the options of `tracemon check`.

    Raises `Error` if not everything could be judged.
    """
    return _run("check", [rules, trace, *traces], options)


def explore(model: Path, /, **options: Option) -> Report:
    """Checks every run of a model, with the options of `tracemon explore`."""
    return _run("explore", [model], options)


def conform(model: Path, trace: Path, /, *traces: Path, **options: Option) -> Report:
    """Checks that some run of a model logs each trace, with the options of `tracemon conform`."""
    return _run("conform", [model, trace, *traces], options)
