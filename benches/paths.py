#!/usr/bin/env python3
"""Times the paths beside a plain check, and the growth of rules that could be quadratic. It prints two tables of
docs/performance.md.

    benches/paths.py [--runs N] [--binary PATH] [NAME...]
"""

import argparse
import random
from collections.abc import Callable, Iterable
from pathlib import Path

from run import HERE, TRACEMON, WORK, Command, build, run_once, table, trace_of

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
        return written(f"{whole.name}-{count}/part{number:04}x.csv", lambda: lines[number::count])

    return [part(number) for number in range(count)]


def selects() -> Iterable[str]:
    rng = random.Random(1)
    for number in range(200_000):
        columns = ", ".join(f"o.column_{rng.randrange(99)}" for _ in range(6))
        query = f"SELECT {columns} FROM orders o WHERE o.name = 'n{number}' AND o.id > {number} LIMIT 10"
        yield f"2026-03-01 10:00:00.000 UTC [{100 + number % 20}] LOG:  statement: {query}"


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

    def merged(count: int) -> tuple[Command, Command]:
        whole = trace_of("response.csv", EVENTS)
        return check("response", "--merge", *dealt(whole, count)), check("response", whole)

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
        own, sample = written("selects.log", selects), min((SAMPLES / "sshd").iterdir()).read_text().splitlines()
        times = own.stat().st_size // sum(len(line) + 1 for line in sample)
        return check("postgres", own), check("sshd", written("sshd.log", lambda: sample * times))

    def near_misses() -> list[Path]:
        return [written(f"noise/part{seed}x.log", noise(seed).__iter__) for seed in range(20)]

    chat = trace_of("chat.log", EVENTS)
    return {
        "`events`, chat": lambda: events("chat"),
        "`events`, syslog": lambda: events("syslog"),
        "`--merge`, 2 files": lambda: merged(2),
        "`--merge`, 20 files": lambda: merged(20),
        "`--merge`, 200 files": lambda: merged(200),
        "`--report`, chat": lambda: beside_plain("chat", chat, check("chat", chat, "--report", FOLDER / "page.html")),
        "JSON, a million violations": lambda: as_json(
            ["file", written("closes.csv", lambda: (f"close,{number}" for number in range(EVENTS)))], True
        ),
        "1,000 small traces": small,
        "Near misses, 20 small files": lambda: as_json(["syslog", *near_misses()], False),
        "`postgres` on SELECTs, beside `sshd`": postgres,
    }


def redis(count: int) -> Iterable[str]:
    yield from (f'1.0 [0 a:1] "SET" "lock:{number}" "t"' for number in range(count))
    yield from (f'2.0 [0 a:1] "DEL" "lock:{number}" "other"' for number in range(count))


def pairs(count: int) -> Iterable[str]:
    return (f"{name},{number}" for name in ("a", "b") for number in range(count))


EVENTS_AB = "event a(x: int)\nevent b(y: int)\n"
# Each has its rules, and its trace for a number of keys.
GROWTH: dict[str, tuple[str, Callable[[int], Iterable[str]]]] = {
    "`min` and `max` of a set": (
        EVENTS_AB + "rule r { var s: set<int>; on a(x) { s += x; assert min(s) <= max(s) } }",
        pairs,
    ),
    "`never a(x), any*, a(x)`": (EVENTS_AB + "rule r { never a(x), any*, a(x) }", pairs),
    "`expect` with `>=`": (EVENTS_AB + "rule r { after a(x) expect b(y) if y >= x }", pairs),
    "`redis`, `DEL` of several keys": ("", redis),
}


def least(commands: Iterable[Command], runs: int) -> list[float]:
    """The least wall time of each. They take turns, so that a busy moment hits them all."""
    all_commands = list(commands)
    rounds = [[run_once(command)[0].wall for command in all_commands] for _ in range(runs)]
    return [min(times) for times in zip(*rounds, strict=True)]


def growth(binary: Path, number: int, name: str, runs: int) -> list[str]:
    text, lines = GROWTH[name]
    rules = written(f"growth{number}.mon", lambda: [text]) if text else "redis"
    traces = [written(f"growth{number}-{count}.csv", lines(count).__iter__) for count in (500, 5000)]
    small, large = least(([binary, "check", rules, trace] for trace in traces), runs)
    return [name, f"{small:.3f}", f"{large:.3f}", f"{large / small:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--binary", type=Path)
    parser.add_argument("names", nargs="*")
    given = parser.parse_args()
    if not given.binary:
        build()
    binary, rows = (given.binary or TRACEMON).resolve(), []

    def is_chosen(name: str) -> bool:
        return not given.names or any(part in name for part in given.names)

    for name, commands in paths(binary).items():
        if is_chosen(name):
            own, plain = least(commands(), given.runs)
            rows.append([name, f"{own:.3f}", f"{plain:.3f}", f"{own / plain:.1f}"])
    table(["Path", "Its time, s", "The plain one's, s", "Ratio"], rows)
    rows = [growth(binary, number, name, given.runs) for number, name in enumerate(GROWTH) if is_chosen(name)]
    table(["Rule", "500 keys, s", "5,000 keys, s", "Ratio"], rows)


if __name__ == "__main__":
    main()
