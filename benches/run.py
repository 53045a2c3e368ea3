#!/usr/bin/env python3
"""Runs tracemon beside its peers, and prints the tables of docs/performance.md.

    benches/run.py [--events N] [--runs N] [WORKLOAD...]

Traces and builds are kept in target/bench. It fails if tracemon does not find exactly the planted faults. Peers that
are not installed are left out.
"""

import argparse
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import workloads

HERE = Path(__file__).resolve().parent
WORK = HERE.parent / "target/bench"
TRACEMON, BY_HAND = WORK / "build/release/tracemon", WORK / "by_hand"
RULES = {"file100": "file", "file100k": "file", "reused": "file", "live": "file"}
HAND_WRITTEN = ("file100", "file100k", "access", "response", "chat")
SLOW_PEER_EVENTS = 50_000  # SEC and Reelay would need minutes for the whole trace.

Command = Sequence[object]


@dataclass
class Cost:
    cpu: float
    wall: float
    megabytes: float


def run_once(command: Command) -> tuple[Cost, str]:
    """GNU time measures the memory: a child of this process would count the interpreter's."""
    with tempfile.NamedTemporaryFile("r") as memory, tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        child = subprocess.Popen(["time", "-qf%M", "-o", memory.name, *map(str, command)], stdout=output)
        usage = os.wait4(child.pid, 0)[2]
        wall, child.returncode = time.perf_counter() - start, 0
        output.seek(0)
        return Cost(usage.ru_utime + usage.ru_stime, wall, int(memory.read()) * 1024 / 1e6), output.read(1 << 20)


def least(costs: Sequence[Cost]) -> Cost:
    """The least times, and the most memory."""
    return Cost(min(c.cpu for c in costs), min(c.wall for c in costs), max(c.megabytes for c in costs))


def measure(commands: dict[str, Command], runs: int, expected: list[int]) -> dict[str, Cost]:
    """The least cost of each command. They take turns, so that a busy moment hits them all."""
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    for round_number in range(runs):
        for name, command in commands.items():
            if round_number > 0 and costs[name][0].wall > 10:
                continue
            cost, output = run_once(command)
            costs[name].append(cost)
            if command[0] == TRACEMON and faults(output) != expected:
                sys.exit(f"{' '.join(map(str, command))} found {faults(output)}, not {expected}")
    return {name: least(each) for name, each in costs.items()}


def faults(output: str) -> list[int]:
    """The lines of the violations; for a missed deadline, the line that set it."""
    found = [each for each in map(json.loads, output.splitlines()) if each["type"] == "violation"]
    return sorted(each["since" if each["rule"].startswith("answered") else "line"] for each in found)


def build() -> None:
    rules = WORK / "rules"
    rules.mkdir(parents=True, exist_ok=True)
    for name, source in [("rules", "file"), ("timed", "response")]:
        one = (HERE / f"rules/{source}.mon").read_text()
        names = "|".join(re.findall(r"^(?:event|rule) (\w+)", one, re.MULTILINE))
        for kinds in (2, 200):
            text = "".join(re.sub(rf"\b({names})\b", rf"\g<1>{kind}", one) for kind in range(kinds))
            if not (path := rules / f"{name}{kinds}.mon").exists() or path.read_text() != text:
                path.write_text(text)
    folders = {"TRACEMON_MONITORS": os.pathsep.join([str(HERE / "rules"), str(rules)])}
    cargo = ["cargo", "build", "--quiet", "--release", "--bin", "tracemon", "--target-dir", str(WORK / "build")]
    subprocess.run(cargo, cwd=HERE.parent, env=os.environ | folders, check=True)
    subprocess.run(["rustc", "-O", HERE / "peers/by_hand.rs", "-o", BY_HAND], check=True)


def binary_or_build(given: Path | None) -> Path:
    if not given:
        build()
    return (given or TRACEMON).resolve()


def trace_of(file: str, events: int, lines: Callable[[int], Iterator[workloads.Line]] | None = None) -> Path:
    """Writes the trace unless it is there already. Without `lines`, it is the workload of that name."""
    path = WORK / str(events) / file
    if not path.with_suffix(".expected").exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        workloads.write(path, (lines or workloads.WORKLOADS[file])(events))
    return path


def syslog_patterns() -> list[str]:
    """The 30 templates as ripgrep's arguments. They are not anchored at the start, which is ripgrep's best case."""
    patterns = [re.escape(each).replace(r"\ ", " ") + "$" for each in workloads.syslog_templates()]
    return ["-e" + each.replace(r"\{id\}", "[0-9]+").replace(r"\{_\}", ".*") for each in patterns]


def commands_for(trace: Path) -> dict[str, Command]:
    name = trace.stem
    check = [TRACEMON, "check", RULES.get(name, name), trace, "--output", "json", "--engine"]
    commands: dict[str, Command] = {
        "one": [*check, "compiled", "--threads", 1],
        "two": [*check, "compiled", "--threads", 2],
        "interpreter": [*check, "interpreted", "--threads", 1],
        "wc -l": ["wc", "-l", trace],
    }
    if name == "rules2":
        commands["idle"] = [*check[:2], "rules200", *check[3:], "compiled", "--threads", 1]
    peers: dict[str, tuple[bool, Command]] = {
        "by_hand.rs": (name in HAND_WRITTEN, [BY_HAND, trace]),
        "rg -P, use case 7": (name == "chat", ["rg", "-c", "-P", r"^\(CL (\d+)\) RM \1:", trace]),
        "rg, 30 patterns": (name == "syslog", ["rg", "-c", *syslog_patterns(), trace]),
        "jq, one field": (name == "service", ["jq", ".http.request_id", trace]),
    }
    return commands | {peer: line for peer, (fits, line) in peers.items() if fits and shutil.which(str(line[0]))}


def slow_peers(file: str) -> dict[str, float]:
    """CPU seconds for each event, on a short trace of the same workload."""
    rules = RULES.get(Path(file).stem, Path(file).stem)
    commands: dict[str, Command] = {}
    if Path(file).stem in ("file100", "access", "response"):
        trace, conf = trace_of(file, SLOW_PEER_EVENTS), HERE / f"peers/{rules}.sec"
        if shutil.which("sec") and conf.exists():
            commands["SEC"] = ["sec", f"--conf={conf}", f"--input={trace}", "--notail", "--fromstart", "--nointevents"]
        if importlib.util.find_spec("reelay"):
            commands["Reelay"] = [sys.executable, HERE / "peers/reelay_check.py", rules, trace]
    return {name: cost.cpu / SLOW_PEER_EVENTS for name, cost in measure(commands, 1, []).items()}


def polars_seconds(trace: Path, runs: int) -> float:
    """The least CPU time of the query alone, without starting Python and loading Polars."""
    outputs = [run_once([sys.executable, HERE / "peers/polars_check.py", trace])[1].split() for _ in range(runs)]
    if any(int(found) != len(expected_faults(trace)) for found, _ in outputs):
        sys.exit(f"Polars found {outputs[0][0]} faults")
    return min(float(seconds) for _, seconds in outputs)


def table(title: list[str], rows: list[list[str]]) -> None:
    print("\n".join("| " + " | ".join(row) + " |" for row in [title, ["---"] * len(title), *rows]), end="\n\n")


def report(results: dict[str, dict[str, Cost]], slow: dict[str, dict[str, float]], events: int) -> None:
    ours = [
        [
            name,
            f"{cost['one'].cpu / events * 1e9:.1f}",
            f"{cost['one'].wall / cost['two'].wall:.2f}",
            f"{cost['interpreter'].cpu / cost['one'].cpu:.1f}",
            f"{cost['one'].megabytes:.0f}",
        ]
        for name, cost in results.items()
    ]
    table(["Workload", "CPU ns an event", "Speed-up, two threads", "Interpreter / generated", "Peak MB"], ours)
    peers = [
        [name, peer, f"{other.cpu / events * 1e9:.1f}", f"{cost['one'].cpu / other.cpu:.3f}"]
        + [f"{cost['two'].wall / other.wall:.3f}"]
        for name, cost in results.items()
        for peer, other in cost.items()
        if peer not in ("one", "two", "interpreter", "idle") and (peer != "wc -l" or name == "chat")
    ] + [
        [name, peer, f"{each * 1e9:.0f}", f"{results[name]['one'].cpu / events / each:.5f}", ""]
        for name, costs in slow.items()
        for peer, each in costs.items()
    ]
    table(["Workload", "Peer", "Its CPU ns an event", "Our CPU / its, one thread", "Our wall / its, two"], peers)
    for more, fewer in [("file100k", "file100"), ("rules200", "rules2"), ("timed200", "timed2"), ("exits", "file100k")]:
        if more in results and fewer in results:
            print(f"- {more} / {fewer}: {results[more]['one'].cpu / results[fewer]['one'].cpu:.2f}")
    if "rules2" in results:
        ratio = results["rules2"]["idle"].cpu / results["rules2"]["one"].cpu
        print(f"- 200 rules / 2 rules, both on the trace of rules2: {ratio:.2f}")
    if "live" in results:
        print(f"- live: {results['live']['one'].megabytes * 1e6 / events:.1f} bytes a key")


def expected_faults(trace: Path) -> list[int]:
    return [int(line) for line in trace.with_suffix(".expected").read_text().split()]


def growth(file: str, events: int, runs: int) -> None:
    traces = [trace_of(file, count) for count in (events // 10, events)]
    short, long = (measure({"": commands_for(each)["one"]}, runs, expected_faults(each))[""] for each in traces)
    print(
        f"- {Path(file).stem}, ten times the events: {long.cpu / short.cpu:.1f} times the CPU time,"
        f" {short.megabytes:.1f} MB and then {long.megabytes:.1f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("names", nargs="*")
    given = parser.parse_args()
    build()
    results, slow = {}, {}
    for file in workloads.WORKLOADS:
        if (name := Path(file).stem) in given.names or not given.names:
            print(f"measuring {name}", file=sys.stderr)
            trace = trace_of(file, given.events)
            results[name] = measure(commands_for(trace), given.runs, expected_faults(trace))
            slow[name] = slow_peers(file)
    report(results, slow, given.events)
    if "reused" in results and importlib.util.find_spec("polars"):
        polars, ours = polars_seconds(trace_of("reused.csv", given.events), given.runs), results["reused"]
        print(
            f"- reused: Polars takes {polars / given.events * 1e9:.1f} ns an event; generated code"
            f" {ours['one'].cpu / polars:.2f} of that, and the interpreter {ours['interpreter'].cpu / polars:.2f}"
        )
    for file in ("file100.csv", "response.csv", "chat.log"):
        if Path(file).stem in results:
            growth(file, given.events, given.runs)
    small = [TRACEMON, "check", "chat", HERE.parent / "monitors/samples/chat/clean.log", "--output", "json"]
    print(f"- a small chat trace, start to finish: {measure({'small': small}, 20, [])['small'].wall * 1e3:.1f} ms")


if __name__ == "__main__":
    main()
