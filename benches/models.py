#!/usr/bin/env python3
"""Runs `explore` and `interactions` beside SPIN and `conform` beside `check`, and prints the tables on models of docs/performance.md.

    benches/models.py [--runs N] [--binary PATH]

It needs spin, gcc and GNU time. It fails unless both find no fault, and without reduction count the same states.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from run import HERE, WORK, Command, Cost, binary_or_build, least, run_once, table

SCRATCH = WORK / "models"
PEERS = HERE / "peers"
EMAIL = PEERS / "email.mon"
# Our arguments; SPIN's model and its definitions; and the smallest depth and table with which it finishes.
MODELS = {
    "Two-phase commit, 9 managers": ("two_phase --set N=9", "twophase.pml -DN=9", "-m30 -w24"),
    "Demarcation, 3 sites, 15 tickets": (
        "demarcation --set SITES=3 --set TICKETS=15",
        "demarcation.pml -DSITES=3 -DN=15",
        "-m3897310 -w24",
    ),
}
# With the reductions of both on: our arguments; SPIN's model and its definitions; those of its verifier; and its options.
# They are its defaults, but for the sizes that it needs to finish and for fair liveness.
REDUCED = {
    "Ring, 250 nodes": (
        f"{PEERS}/ring.mon --set N=250 --rule at_most_one",
        "ring.pml -DN=250",
        "-DSAFETY -DVECTORSZ=260000",
        "",
    ),
    "Ring, 50 nodes, with `elects`": (
        f"{PEERS}/ring.mon --set N=50",
        "ring.pml -DN=50 -DLIVE",
        "-DNFAIR=14 -DVECTORSZ=12000",
        "-a -f",
    ),
    "Sieve, 50 stages": (f"{PEERS}/sieve.mon --set N=50 --set MAX=250", "sieve.pml -DN=50 -DMAX=250", "-DSAFETY", ""),
    "Paxos, 3 proposers": ("paxos --set P=3", "paxos.pml -DP=3", "-DSAFETY", ""),
    "Alternating bit, queues of 4, with liveness": (
        f"{PEERS}/abp.mon --set Q=4",
        "abp.pml -DQ=4 -DLIVE",
        "",
        "-a -f -m420000",
    ),
    "Demarcation, 3 sites, 15 tickets": (
        "demarcation --set SITES=3 --set TICKETS=15",
        "demarcation.pml -DSITES=3 -DN=15",
        "-DSAFETY",
        "-m3897310",
    ),
    "Two-phase commit, 9 managers": ("two_phase --set N=9", "twophase.pml -DN=9", "-DSAFETY", ""),
}
LINES = 1_000_000
PATIENCE = 20  # SPIN's matrix is stopped when it has had this many times our time.


def build_pan(model: str, definitions: Sequence[str]) -> None:
    subprocess.run(["spin", *definitions, "-o1", "-o2", "-o3", "-a", PEERS / model], check=True)
    subprocess.run(["gcc", "-w", "-O2", "-DSAFETY", "-DNOREDUCE", "pan.c", "-o", "pan"], check=True)


def ours(command: Command, verdict: str | None = None) -> tuple[Cost, int]:
    """Each run starts with an empty cache, so that it includes rustc."""
    shutil.rmtree(SCRATCH / "tracemon", ignore_errors=True)
    cost, output = run_once([*command, "--output", "json"])
    summary = json.loads(output.splitlines()[-1])
    if summary["verdict"] == "incomplete" or verdict not in (None, summary["verdict"]):
        sys.exit(f"{command} says {summary['verdict']}")
    return cost, summary["states"]


def compare(binary: Path, name: str, runs: int) -> list[str]:
    arguments, promela, options = (each.split() for each in MODELS[name])
    build_pan(promela[0], promela[1:])
    costs: list[list[Cost]] = [[], [], []]
    for _ in range(runs):
        cost, said = run_once(["./pan", "-c0", *options])
        costs[0].append(cost)
        for threads in (1, 2):
            cost, states = ours([binary, "explore", *arguments, "--no-reduce", "--threads", threads])
            costs[threads].append(cost)
            if f" {states} states, stored" not in said or "errors: 0" not in said:
                sys.exit(f"{name}: we count {states} states, but SPIN says\n{said}")
    spin, one, two = map(least, costs)
    memory = max(one.megabytes, two.megabytes)
    times = [f"{each.wall:.1f}" for each in (spin, one, two)]
    ratios = [f"{spin.wall / each.wall:.1f}" for each in (one, two)]
    return [
        name,
        f"{states:,}",
        *times,
        *ratios,
        f"{memory:.0f} / {spin.megabytes:.0f} = {memory / spin.megabytes:.2f}",
    ]


def compare_reduced(binary: Path, name: str, runs: int) -> list[str]:
    """Both sides' times and memory include their compilation."""
    arguments, promela, flags, options = REDUCED[name]
    model, *given = promela.split()
    spin = f"spin {' '.join(given)} -a {shlex.quote(str(PEERS / model))} && gcc -w -O2 {flags} pan.c -o pan && ./pan {options}"
    costs: list[list[Cost]] = [[], [], []]
    for _ in range(runs):
        cost, said = run_once(["sh", "-c", spin])
        costs[0].append(cost)
        stored = re.search(r"(\S+) states, stored", said)
        if not stored or "errors: 0" not in said or "too small" in said:
            sys.exit(f"{name}: SPIN says\n{said}")
        for threads in (1, 2):
            cost, states = ours([binary, "explore", *arguments.split(), "--threads", threads], "holds")
            costs[threads].append(cost)
    assert stored
    theirs, one, two = map(least, costs)
    return [
        name,
        f"{states:,} / {float(stored[1]):,.0f}",
        *(f"{each.wall:.2f}" for each in (theirs, one, two)),
        f"{theirs.wall / one.wall:.1f}",
        f"{one.megabytes:.0f} / {theirs.megabytes:.0f}",
    ]


def definitions(configuration: str) -> list[str]:
    """The macros of email.pml for features as `interactions` names them."""
    masks: dict[str, int] = {}
    found: list[str] = []
    halves = {"crypto": ["encrypt", "decrypt"], "attest": ["sign", "verify"]}
    for name, given in re.findall(r"(\w+)\((.*?)\)", configuration):
        arguments = [int(each) for each in re.findall(r"\d+", given)]
        if name in ("filter", "forward"):
            macro = name.upper() + ("2" if any(name.upper() in each for each in found) else "")
            found += [
                f"-D{macro}_AT={arguments[0]}",
                f"-D{macro}_{'FROM' if name == 'filter' else 'TO'}={arguments[1]}",
            ]
        else:
            for half, client in zip(halves.get(name, [name]), arguments or [0], strict=True):
                masks[half] = masks.get(half, 0) | 1 << client
    return found + [f"-D{name.upper()}={mask}" for name, mask in masks.items()]


def matrix(binary: Path) -> None:
    command = [binary, "interactions", EMAIL, "--set", "CLIENTS=4", "--threads", 1]
    cost = ours(command)[0]
    configurations = re.findall(r'<testcase name="(.*?)"', run_once([*command, "--output", "junit"])[1])
    start, done, searching = time.perf_counter(), 0, 0.0
    while done < len(configurations) and time.perf_counter() - start < PATIENCE * cost.wall:
        build_pan("email.pml", ["-DNC=4", *definitions(configurations[done])])
        searching += run_once(["./pan", "-c0", "-m100000", "-w20"])[0].wall
        done += 1
    print(
        f"- the email matrix for 4 clients, {len(configurations)} configurations: {cost.wall:.1f} s on one thread."
        f" SPIN did {done} of them in {time.perf_counter() - start:.0f} s, of which {searching:.1f} s were its searches"
    )


def conformance(binary: Path, model: str, rules: str, steps: int) -> list[str]:
    """`conform` beside `check` on the model's own log: its first million lines, and its first tenth of those."""
    lines = subprocess.run(
        [binary, "run", model, "--seed", "1", "--steps", str(steps)], capture_output=True, check=True
    ).stdout.splitlines(keepends=True)
    assert len(lines) >= LINES
    whole, tenth = SCRATCH / f"{model}.log", SCRATCH / f"{model}-tenth.log"
    whole.write_bytes(b"".join(lines[:LINES]))
    tenth.write_bytes(b"".join(lines[: LINES // 10]))
    commands = [
        ([binary, "check", rules, whole, "--open-end", "--engine", "compiled"], "no violations"),
        ([binary, "conform", model, whole], ": conforms"),
        ([binary, "conform", model, tenth], ": conforms"),
    ]
    costs: list[list[Cost]] = [[], [], []]
    for _ in range(7):
        for own, (command, result) in zip(costs, commands, strict=True):
            cost, said = run_once([*command, "--threads", 1])
            if result not in said:
                sys.exit(f"{command} says\n{said}")
            own.append(cost)
    check, conform, short = map(least, costs)
    return [
        model,
        f"{check.cpu:.3f}",
        f"{conform.cpu:.3f}",
        f"{conform.cpu / check.cpu:.1f}",
        f"{short.megabytes:.0f}, {conform.megabytes:.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--binary", type=Path)
    given = parser.parse_args()
    binary = binary_or_build(given.binary)
    SCRATCH.mkdir(parents=True, exist_ok=True)
    os.chdir(SCRATCH)
    os.environ["XDG_CACHE_HOME"] = str(SCRATCH)
    title = ["Model", "`check`, s", "`conform`, s", "Ratio", "Peak MB at 100,000 lines and at a million"]
    table(
        title,
        [conformance(binary, "chat_model", "chat", 850_000), conformance(binary, "demarcation", "tickets", 1_450_000)],
    )
    title = [
        "Model",
        "States, ours / SPIN's",
        "SPIN, s",
        "One thread, s",
        "Two, s",
        "Speed / SPIN's, one",
        "Peak MB / SPIN's",
    ]
    table(title, [compare_reduced(binary, name, given.runs) for name in REDUCED])
    title = ["Model", "States", "SPIN, s", "One thread, s", "Two, s", "Speed / SPIN's, one", "Two", "Peak MB / SPIN's"]
    table(title, [compare(binary, name, given.runs) for name in MODELS])
    matrix(binary)
    features = ["--with", "autorespond(0)", "--with", "filter(1, 2)"]
    cost, classes = ours([binary, "explore", EMAIL, "--set", "CLIENTS=7", "--all", *features])
    print(f"- email for 7 clients, {features[1]} and {features[3]}: {classes:,} classes of states", end=" ")
    print(f"in {cost.wall:.0f} s and {cost.megabytes:.0f} MB")


if __name__ == "__main__":
    main()
