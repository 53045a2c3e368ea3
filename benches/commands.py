#!/usr/bin/env python3
"""Times each command and the library's `feed` on a small and a large input. It prints the table under "Every command" in
docs/performance.md.

    benches/commands.py [--runs N] [--binary PATH] [NAME...]
"""

import argparse
import gzip
import json
import os
import random
import subprocess
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from run import HERE, WORK, Command, binary_or_build, least, run_once, table

FOLDER = WORK / "commands"

SHOP = """\
timestamps "%d/%m/%Y %H:%M:%S%.f"
prefix(time) = "{time} [{_}] "
event placed(order, user, cents: int) from User(user) to Shop = "order {order} placed by {user} for {cents} cents"
event shipped(order, depot: int) from Shop to Depot(depot) = "order {order} shipped from depot {depot}"
rule ships per order { after placed expect shipped within 10m }
rule was_placed per order { before shipped require placed unless shipped }
"""


@dataclass
class Size:
    lines: int
    rules: int
    roles: int


SIZES = [Size(lines=100, rules=3, roles=3), Size(lines=1_000_000, rules=300, roles=40)]


def shop_log(count: int) -> Iterable[str]:
    """A third of the lines are no event, and one order in a thousand is never shipped."""
    rng = random.Random(1)
    for number in range(count):
        stamp, turn = f"{datetime(2026, 3, 13) + timedelta(milliseconds=37 * number):%d/%m/%Y %H:%M:%S.%f}", number // 3
        if number % 3 == 0:
            text = f"order o-{turn:x} placed by user{rng.randrange(500)} for {rng.randrange(9999)} cents"
        elif number % 3 == 1 and turn >= 10 and turn % 1000 != 11:
            text = f"order o-{turn - 10:x} shipped from depot {rng.randrange(9)}"
        else:
            text = f"cache {rng.choice(['hit', 'miss'])} for /items/{rng.randrange(99999)} in {rng.randrange(90)} ms"
        yield f"{stamp[:-3]} [worker-{rng.randrange(8)}] {text}"


def many_rules(count: int) -> Iterable[str]:
    for n in range(count):
        yield f'event ask{n}(id: int) from Client to Server = "ask{n} {{id}}"'
        yield f'event tell{n}(id: int) from Server to Client = "tell{n} {{id}}"'
        yield f"rule answered{n} per id {{ after ask{n} next tell{n} }}"
        yield f'test "an answer {n}" holds """\n  ask{n} 1\n  tell{n} 1\n"""'


def ring(roles: int) -> Iterable[str]:
    yield f"module Ring; global protocol P({', '.join(f'role R{n}' for n in range(roles))}) {{ rec X {{"
    yield from (f"m() from R{n} to R{(n + 1) % roles};" for n in range(roles))
    yield "continue X; } }"


def ring_trace(roles: int, steps: int) -> str:
    simulator = {"type": "MonitorRoleSimulator", "module": "Ring", "protocol": "P"}
    parties = [{"name": f"R{n}", "simulator": simulator | {"role": f"R{n}"}} for n in range(roles)]
    step = {"type": "MessageTransfer", "message": {"operator": "m"}}
    transfers = [step | {"fromRole": f"R{n % roles}", "toRoles": [f"R{(n + 1) % roles}"]} for n in range(steps)]
    return json.dumps({"roles": parties, "steps": transfers})


def write_inputs(binary: Path, size: Size) -> None:
    """Into the current folder."""

    def output_of(*arguments: object) -> str:
        return subprocess.run([binary, *map(str, arguments)], check=False, capture_output=True, text=True).stdout

    files: dict[str, Callable[[], Iterable[str]]] = {
        "shop.mon": lambda: [SHOP],
        "shop.log": lambda: shop_log(size.lines),
        "many.mon": lambda: many_rules(size.rules),
        "Ring.scr": lambda: ring(size.roles),
        "ring.trace": lambda: [ring_trace(size.roles, size.lines // 10)],
        "known.json": lambda: [output_of("check", "shop.mon", "shop.log", "--output", "json")],
        "run.log": lambda: [output_of("run", "demarcation", "--seed", 1, "--steps", size.lines)],
    }
    for name, lines in files.items():
        if not Path(name).exists():
            Path(name).write_text("".join(line + "\n" for line in lines()))
    if not Path("packed.log.gz").exists():
        Path("packed.log.gz").write_bytes(gzip.compress(Path("shop.log").read_bytes(), 6))


def commands(binary: Path, size: Size) -> dict[str, Command]:
    check, last = [binary, "check", "shop.mon", "shop.log"], f"{size.lines - 50}-{size.lines}"
    return {
        "`check`": check,
        "`check`, gzip": [*check[:3], "packed.log.gz"],
        "`check`, a pipe": ["sh", "-c", 'cat shop.log | "$0" check shop.mon', binary],
        "`check --output junit`": [*check, "--output", "junit"],
        "`check --baseline`": [*check, "--baseline", "known.json"],
        "`check --report`": [*check, "--report", "page.html"],
        "`events`": [binary, "events", "shop.mon", "shop.log"],
        "`init`": [binary, "init", "shop.log"],
        "`draw --trace`, the last 50 lines": [binary, "draw", "shop.mon", "--trace", "shop.log", "--lines", last],
        "`validate`": [binary, "validate", "many.mon"],
        "`generate`": [binary, "generate", "many.mon"],
        "`test`": [binary, "test", "many.mon"],
        "`draw`": [binary, "draw", "many.mon"],
        "`draw --as sequence`": [binary, "draw", "many.mon", "--as", "sequence"],
        "`draw --as class`": [binary, "draw", "many.mon", "--as", "class"],
        "`draw --as regex`": [binary, "draw", "many.mon", "--as", "regex"],
        "`validate`, Scribble": [binary, "validate", "Ring.scr"],
        "`project`": ["sh", "-c", '"$0" project Ring.scr; rm Ring_*.scr', binary],
        "`simulate`": [binary, "simulate", "ring.trace"],
        "`run`": [binary, "run", "demarcation", "--seed", 2, "--steps", size.lines],
        "`run --output json`": [binary, "run", "demarcation", "--seed", 2, "--steps", size.lines, "--output", "json"],
        "`conform`": [binary, "conform", "demarcation", "run.log"],
        "`list`": [binary, "list"],
        "The library's `feed`": [WORK / "build/release/examples/feed", size.lines],
    }


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--binary", type=Path)
    parser.add_argument("names", nargs="*")
    given = parser.parse_args()
    binary, rows = binary_or_build(given.binary), dict[str, list[str]]()
    for size in SIZES:
        (FOLDER / str(size.lines)).mkdir(parents=True, exist_ok=True)
        os.chdir(FOLDER / str(size.lines))
        write_inputs(binary, size)
        for name, command in commands(binary, size).items():
            if given.names and not any(part in name for part in given.names):
                continue
            if "feed" in name:
                cargo = ["cargo", "build", "--quiet", "--release", "--package", "tracemon-example", "--example", "feed"]
                subprocess.run([*cargo, "--target-dir", WORK / "build"], cwd=HERE, check=True)
            if subprocess.run(list(map(str, command)), check=False, stdout=subprocess.DEVNULL).returncode > 1:
                raise SystemExit(f"{name} does not do its job")
            cost = least([run_once(command)[0] for _ in range(given.runs)])
            rows.setdefault(name, [name]).extend([f"{cost.wall * 1000:,.0f}", f"{cost.megabytes:.0f}"])
    table(["Command", "Small, ms", "MB", "Large, ms", "MB"], list(rows.values()))


if __name__ == "__main__":
    main()
