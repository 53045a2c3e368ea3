#!/usr/bin/env python3
"""Times the paths beside a plain check, and the growth of rules that could be quadratic. It prints the tables
under "Beside a plain check" in docs/performance.md.

    benches/paths.py [--runs N] [--binary PATH] [NAME...]
"""

import argparse
import random
import re
import subprocess
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from pathlib import Path

from run import HERE, WORK, Command, binary_or_build, run_once, table, trace_of

FOLDER = WORK / "paths"
SAMPLES = HERE.parent / "monitors/samples"
EVENTS = 1_000_000


def written(name: str, lines: Callable[[], Iterable[str]]) -> Path:
    path = FOLDER / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(line + "\n" for line in lines()))
    return path


def dealt(whole: Path, count: int) -> list[Path]:
    """Its lines, dealt out in turn to so many files."""
    lines = whole.read_text().splitlines()

    def part(number: int) -> Path:
        return written(f"{whole.name}-{count}/part{number:04}x{whole.suffix}", lambda: lines[number::count])

    return [part(number) for number in range(count)]


def selects() -> Iterable[str]:
    rng = random.Random(1)
    for number in range(200_000):
        columns = ", ".join(f"o.column_{rng.randrange(99)}" for _ in range(6))
        query = f"SELECT {columns} FROM orders o WHERE o.name = 'n{number}' AND o.id > {number} LIMIT 10"
        yield f"2026-03-01 10:00:00.000 UTC [{100 + number % 20}] LOG:  statement: {query}"


def repeated(sample: Path, size: int = 20_000_000) -> Path:
    """The sample again and again, to about this many bytes. A capture keeps its one header."""
    path, text = FOLDER / f"samples{size}" / sample.relative_to(SAMPLES), sample.read_bytes()
    header = 24 if sample.suffix == ".pcap" else 0
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        rounds = [text[header:]] * (size // len(text))
        if sample.parent.name == "sshd":
            # An hour passes each time. Otherwise its limits on failed logins would slow the yardstick with violations.
            hours = (datetime(2026, 1, 1) + timedelta(hours=number) for number in range(len(rounds)))
            rounds = [text.replace(b"Dec 31 20:", f"{hour:%b} {hour.day:2} {hour:%H}:".encode()) for hour in hours]
        path.write_bytes(text[:header] + b"".join(rounds))
    return path


def expressions() -> list[str]:
    """The templates of rules/expressions.mon as ripgrep's arguments, which are not anchored at the start."""
    templates = re.findall(r"^event .* = '(.*)'$", (HERE / "rules/expressions.mon").read_text(), re.MULTILINE)
    pieces = (re.split(r"\{\w+:/(.*?)/\}", template) for template in templates)
    return [
        "-e" + "".join(f"(?:{it})" if at % 2 else re.escape(it).replace(r"\ ", " ") for at, it in enumerate(each)) + "$"
        for each in pieces
    ]


def noise(seed: int) -> Iterable[str]:
    """Lines that are no event of the syslog rules, and that differ in more than their numbers."""
    rng, words = random.Random(seed), ["cache", "worker", "disk", "slow", "peer", "retry", "queue", "ready", "lost"]
    start = trace_of("syslog.log", EVENTS).open().readline().partition(": ")[0]
    return (f"{start}: {' '.join(rng.choices(words, k=8))}" for _ in range(2000))


def paths(binary: Path) -> dict[str, Callable[[], tuple[Command, Command]]]:
    """For each path, its command and the one that it is compared with."""

    def check(*arguments: object) -> Command:
        return [binary, "check", *arguments]

    def beside_plain(rules: str, trace: Path, command: Command) -> tuple[Command, Command]:
        return command, check(rules, trace)

    def merged(count: int, file: str = "response.csv") -> tuple[Command, Command]:
        whole = trace_of(file, EVENTS)
        # Text would also look for the late answers.
        json = ["--output", "json"]
        return check(whole.stem, "--merge", *dealt(whole, count), *json), check(whole.stem, whole, *json)

    def events(name: str) -> tuple[Command, Command]:
        return beside_plain(
            name, trace_of(f"{name}.log", EVENTS), [binary, "events", name, trace_of(f"{name}.log", EVENTS)]
        )

    def as_json(arguments: Command, is_first: bool) -> tuple[Command, Command]:
        text, json = check(*arguments), check(*arguments, "--output", "json")
        return (json, text) if is_first else (text, json)

    def small() -> tuple[Command, Command]:
        lines = [f"{verb},{number}" for number in range(500) for verb in ("open", "close")]
        files = [written(f"small/part{number:04}x.csv", lambda: lines) for number in range(1000)]
        return check("file", *files), check("file", written("small.csv", lambda: lines * 1000))

    def postgres() -> tuple[Command, Command]:
        own = written("selects.log", selects)
        return check("postgres", own), check("sshd", repeated(SAMPLES / "sshd/clean.log", own.stat().st_size))

    def beside_ripgrep() -> tuple[Command, Command]:
        trace = trace_of("syslog.log", EVENTS)
        return check("expressions", trace, "--threads", 1), ["rg", "-c", *expressions(), trace]

    def near_misses() -> list[Path]:
        return [written(f"noise/part{seed}x.log", noise(seed).__iter__) for seed in range(20)]

    chat, files = trace_of("chat.log", EVENTS), trace_of("file100.csv", EVENTS)
    return {
        "`events`, chat": lambda: events("chat"),
        "`events`, syslog": lambda: events("syslog"),
        "`--merge`, 2 files": lambda: merged(2),
        "`--merge`, 20 files": lambda: merged(20),
        "`--merge`, 200 files": lambda: merged(200),
        "`--merge`, 1,000 files": lambda: merged(1000),
        "`--merge`, 2 files of service": lambda: merged(2, "service.jsonl"),
        "`--merge`, 20 files of service": lambda: merged(20, "service.jsonl"),
        "`--merge`, 200 files of service": lambda: merged(200, "service.jsonl"),
        "`--report`, chat": lambda: beside_plain("chat", chat, check("chat", chat, "--report", FOLDER / "page.html")),
        "`--report`, file100": lambda: beside_plain(
            "file", files, check("file", files, "--report", FOLDER / "page.html")
        ),
        "JSON, a million violations": lambda: as_json(
            ["file", written("closes.csv", lambda: (f"close,{number}" for number in range(EVENTS)))], True
        ),
        "1,000 small traces": small,
        "Near misses, 20 small files": lambda: as_json(["syslog", *near_misses()], False),
        "`postgres` on SELECTs, beside `sshd`": postgres,
        "Regular expressions on one thread, beside `rg -c`": beside_ripgrep,
    }


def redis(count: int) -> Iterable[str]:
    yield from (f'1.0 [0 a:1] "SET" "lock:{number}" "t"' for number in range(count))
    yield from (f'2.0 [0 a:1] "DEL" "lock:{number}" "other"' for number in range(count))


def pairs(count: int) -> Iterable[str]:
    return (f"{name},{number}" for name in ("a", "b") for number in range(count))


def shuffled(count: int) -> Iterable[str]:
    rng = random.Random(1)
    return (f"{name},{number}" for name in ("a", "b") for number in rng.sample(range(count), count))


EVENTS_AB = "event a(x: int)\nevent b(y: int)\n"
# Each has its rules, and its trace for a number of keys.
GROWTH: dict[str, tuple[str, Callable[[int], Iterable[str]]]] = {
    "`min` and `max` of a set": (
        EVENTS_AB + "rule r { var s: set<int>; on a(x) { s += x; assert min(s) <= max(s) } }",
        pairs,
    ),
    "`never a(x), any*, a(x)`": (EVENTS_AB + "rule r { never a(x), any*, a(x) }", pairs),
    "`expect` with `>=`": (EVENTS_AB + "rule r { after a(x) expect b(y) if y >= x }", pairs),
    "`never a(x), any*, b(y)` with `<`": (EVENTS_AB + "rule r { never a(x), any*, b(y) if y < x - 100000 }", pairs),
    "`expect` between two bounds": (EVENTS_AB + "rule r { after a(x) expect b(y) if y >= x and y < x + 2 }", shuffled),
    "`forbid` with `<`": (EVENTS_AB + "rule r { after a(x) forbid b(y) if y < x - 100000 }", pairs),
    "`require` with `<=`": (EVENTS_AB + "rule r { before b(y) require a(x) if x <= y }", pairs),
    "`redis`, `DEL` of several keys": ("", redis),
}


def least(commands: Iterable[Command], runs: int) -> list[float]:
    """The least wall time of each. They take turns, so that a busy moment hits them all."""
    all_commands = list(commands)
    rounds = [[run_once(command)[0].wall for command in all_commands] for _ in range(runs)]
    return [min(times) for times in zip(*rounds, strict=True)]


def growth(binary: Path, name: str, runs: int) -> list[str]:
    text, lines = GROWTH[name]
    stem = "growth/" + "-".join(re.findall(r"\w+", name))
    rules = written(f"{stem}.mon", lambda: [text]) if text else "redis"
    traces = [written(f"{stem}-{count}.csv", lines(count).__iter__) for count in (10_000, 100_000)]
    small, large = least(([binary, "check", rules, trace] for trace in traces), runs)
    return [name, f"{small:.3f}", f"{large:.3f}", f"{large / small:.1f}"]


def monitors(binary: Path, runs: int) -> list[list[str]]:
    """How fast each shipped monitor reads its clean sample, on one thread. For a capture that includes tshark."""
    samples = {folder.name: folder for folder in SAMPLES.iterdir()} | {"smtp-protocol": SAMPLES / "smtp"}
    commands, sizes = {}, {}
    for name, folder in sorted(samples.items()):
        traces = [repeated(each) for each in [*folder.glob("clean.*"), *sorted(folder.glob("clean/*"))]]
        if name == "chat":
            # Its sample breaks the rules when it is repeated.
            traces = [trace_of("chat.log", EVENTS)]
        logs = [f"{each.stem}={each}" for each in traces] if len(traces) > 1 else traces
        commands[name] = [binary, "check", name, *logs, "--timezone", "UTC", "--threads", 1]
        sizes[name] = sum(each.stat().st_size for each in traces)
        if subprocess.run(list(map(str, commands[name])), check=False, capture_output=True).returncode > 1:
            raise SystemExit(f"{name} does not read its sample to the end")
    rounds = [{name: run_once(command)[0].cpu for name, command in commands.items()} for _ in range(runs)]
    speeds = {name: sizes[name] / min(each[name] for each in rounds) / 1e6 for name in commands}
    return [[f"`{name}`", f"{speed:.0f}", f"{speed / speeds['sshd']:.2f}"] for name, speed in speeds.items()]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--binary", type=Path)
    parser.add_argument("names", nargs="*")
    given = parser.parse_args()
    binary, rows = binary_or_build(given.binary), []

    def is_chosen(name: str) -> bool:
        return not given.names or any(part in name for part in given.names)

    for name, commands in paths(binary).items():
        if is_chosen(name):
            own, plain = least(commands(), given.runs)
            megabytes = run_once(commands()[0])[0].megabytes
            rows.append([name, f"{own:.3f}", f"{plain:.3f}", f"{own / plain:.1f}", f"{megabytes:.0f}"])
    table(["Path", "Its time, s", "The plain one's, s", "Ratio", "Its peak MB"], rows)
    rows = [growth(binary, name, given.runs) for name in GROWTH if is_chosen(name)]
    table(["Rule", "10,000 keys, s", "100,000 keys, s", "Ratio"], rows)
    if is_chosen("monitors"):
        table(["Monitor", "MB for a CPU second", "Beside `sshd`"], monitors(binary, given.runs))
    if is_chosen("interactions"):
        cost = run_once([binary, "interactions", "email", "--for-any", "User"])[0]
        row = ["`interactions email --for-any User`", f"{cost.wall:.1f}", f"{cost.cpu:.1f}"]
        table(["Command", "Wall, s", "CPU, s"], [row])


if __name__ == "__main__":
    main()
