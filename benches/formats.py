#!/usr/bin/env python3
"""Measures logfmt, container logs and two sources against one JSON log, and OTLP against jq.

    benches/formats.py [--events N] [--runs N]

It prints a table of docs/performance.md, and fails if tracemon does not find exactly the planted faults.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from pathlib import Path

import run
import workloads
from workloads import Line

FLATTEN = """
def flat: map({(.key): .value[]}) | add;
.resourceSpans[] | (.resource.attributes | flat) as $resource | .scopeSpans[].spans[]
| ($resource + (.attributes | flat) + {name, traceId, spanId, parentSpanId}) as $span
| $span + {phase: "start", time: .startTimeUnixNano}, $span + {phase: "end", time: .endTimeUnixNano}
"""
SPANS_A_LINE = 512  # The SDK's default batch.


def logfmt(events: int) -> Iterator[Line]:
    for text, fault in workloads.service(events):
        record = json.loads(text)
        record |= {f"http.{key}": value for key, value in record.pop("http").items()}
        yield " ".join(f'{key}="{value}"' if " " in value else f"{key}={value}" for key, value in record.items()), fault


def cri(events: int) -> Iterator[Line]:
    for text, fault in workloads.service(events):
        yield f"{json.loads(text)['timestamp'][:-1]}417293Z stdout F {text}", fault


def span(order: int, is_child: bool) -> dict[str, object]:
    start = 1_700_000_000 * 10**9 + order * 10**7 + is_child * 10**6
    attributes = {"order.id": {"intValue": str(order)}, "http.route": {"stringValue": "/v1/orders"}}
    return {
        "traceId": f"{order * 2654435761:032x}",
        "spanId": f"{2 * order + is_child:016x}",
        "parentSpanId": f"{2 * order:016x}" if is_child else "",
        "name": "payment" if is_child else "checkout",
        "kind": 1,
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + (20 if is_child else 30) * 10**6),
        "attributes": [{"key": key, "value": value} for key, value in attributes.items()],
        "status": {},
    }


def spans(events: int) -> Iterator[Line]:
    """A hundred orders a second, each a checkout with a payment in it. The fault is a missing payment."""
    orders = events // 4
    faults = workloads.fault_positions(orders)
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}]}
    for first in range(0, orders, SPANS_A_LINE // 2):
        own = range(first, min(first + SPANS_A_LINE // 2, orders))
        batch = [span(order, child) for order in own for child in (True, False) if not (child and order in faults)]
        document = {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": batch}]}]}
        yield json.dumps(document, separators=(",", ":")), any(order in own for order in faults)


TRACES: dict[str, Callable[[int], Iterator[Line]]] = {
    "service.jsonl": workloads.service,
    "logfmt.log": logfmt,
    "cri.log": cri,
    "requests.jsonl": lambda events: (line for line in workloads.service(events) if "response sent" not in line[0]),
    "responses.jsonl": lambda events: (line for line in workloads.service(events) if "response sent" in line[0]),
    "spans.jsonl": spans,
}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=5)
    given = parser.parse_args()
    run.build()
    traces = {file: run.trace_of(file, given.events, lines) for file, lines in TRACES.items()}

    checks = {
        "JSON Lines": (["service"], ["service.jsonl"]),
        "logfmt": (["logfmt"], ["logfmt.log"]),
        "JSON in CRI's envelope": (["service", "--envelope", "cri"], ["cri.log"]),
        "Two sources": (["two_sources"], ["requests.jsonl", "responses.jsonl"]),
        "OTLP": (["spans"], ["spans.jsonl"]),
    }
    paths: dict[str, list[Path]] = {name: [traces[file] for file in check[1]] for name, check in checks.items()}
    seconds = dict.fromkeys(checks, float("inf"))
    for _ in range(given.runs):
        for name, (arguments, _) in checks.items():
            command = [run.TRACEMON, "check", *arguments, *paths[name], "--output", "json", "--threads", 1]
            cost = run.measure({name: command}, 1, run.expected_faults(paths[name][0]))[name]
            seconds[name] = min(seconds[name], cost.cpu)
    each_byte = {name: seconds[name] / sum(path.stat().st_size for path in paths[name]) for name in checks}
    rows = [
        [name, f"{seconds[name] / given.events * 1e9:.0f}", f"{each_byte[name] / each_byte['JSON Lines']:.2f}"]
        for name in checks
    ]
    run.table(["Trace", "CPU ns a record", "CPU a byte / that of JSON Lines"], rows)
    jq = run.run_once(["jq", "-c", FLATTEN, *paths["OTLP"]])[0].cpu
    print(f"- OTLP: jq takes {jq / seconds['OTLP']:.0f} times as long to flatten it")


if __name__ == "__main__":
    main()
