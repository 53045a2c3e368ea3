#!/usr/bin/env python3
"""Times `--state`, and watches the memory of a long `--follow`. It prints a table of docs/performance.md.

benches/state.py [--runs N] [--events N] [--followed N] [--binary PATH]
"""

import argparse
import re
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

from run import Command, binary_or_build, run_once, table, trace_of

KEYS = 1_000_000


def least_walls(commands: list[Command], state: Path, start: bytes | None, runs: int) -> list[float]:
    """Each run begins with the state `start`, or with none."""

    def wall(command: Command) -> float:
        state.unlink(missing_ok=True)
        if start:
            state.write_bytes(start)
        return run_once(command)[0].wall

    return [min(times) for times in zip(*([wall(command) for command in commands] for _ in range(runs)), strict=True)]


def slowdown(binary: Path, rules: str, log: Path, state: Path, runs: int) -> list[str]:
    plain = [binary, "check", rules, log, "--output", "json"]
    with_state, without = least_walls([[*plain, "--state", state], plain], state, None, runs)
    return [f"`--state` on {log.stem}", f"{with_state:.2f} s, or {with_state / without:.2f} times the plain check"]


def many_keys(binary: Path, rules: str, line: str, folder: Path, runs: int) -> list[str]:
    log, state = folder / f"{rules}.csv", folder / "state"
    log.write_text("".join(line.format(key) for key in range(KEYS)))
    plain = [binary, "check", rules, log, "--output", "json"]
    saving, without = least_walls([plain, [*plain, "--state", state]], state, None, runs)[::-1]
    saved = state.read_bytes()
    (both,) = least_walls([[*plain, "--state", state]], state, saved, runs)
    figures = f"saved in {saving - without:.2f} s; restored and saved again in {both:.2f} s; {len(saved) / 1e6:.0f} MB"
    return [f"A million live keys of {rules}", figures]


def followed(binary: Path, events: int, folder: Path) -> list[str]:
    """Every key is new, and a thousand are live at a time. The log is rotated after each million events."""
    log, block = folder / "live.log", 1_000_000
    command = [binary, "check", "file", log, "--follow", "--state", folder / "followed", "--metrics", "0"]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as own:
        assert own.stderr
        address, sizes = own.stderr.readline().split()[-1], []
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        groups = (range(start, start + 1000) for start in range(0, block // 2, 1000))
        text = "".join(f"{verb},@{key:06}\n" for keys in groups for verb in ("open", "close") for key in keys)
        for number in range(1, events // block + 1):
            log.write_text(text.replace("@", str(number)))
            while f"events_total {number * block}\n" not in direct.open(f"http://{address}/metrics").read().decode():
                time.sleep(0.02)
            log.rename(folder / "live.log.1")
            sizes.append(int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{own.pid}/status").read_text())[0]) / 1e3)
        own.terminate()
    assert own.returncode == 0
    tenth = len(sizes) // 10
    figures = f"{max(sizes[:tenth]):.0f} MB in the first tenth, and {max(sizes[-tenth:]):.0f} MB in the last"
    return [f"{events:,} followed events", figures]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--followed", type=int, default=100_000_000)
    parser.add_argument("--binary", type=Path)
    given = parser.parse_args()
    binary = binary_or_build(given.binary)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        workloads = [("file", "file100.csv"), ("response", "response.csv"), ("chat", "chat.log")]
        logs = [(rules, trace_of(file, given.events)) for rules, file in workloads]
        rows = [slowdown(binary, rules, log, folder / "state", given.runs) for rules, log in logs]
        rows += [
            many_keys(binary, *each, folder, given.runs) for each in [("file", "open,{}\n"), ("response", "req,{},1\n")]
        ]
        rows += [followed(binary, given.followed, folder)] if given.followed else []
    table(["What", "Figures"], rows)


if __name__ == "__main__":
    main()
