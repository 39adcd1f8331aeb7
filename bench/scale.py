#!/usr/bin/env python3
"""Time `weir dev` when it is new, and again when it holds a great deal. Linux only."""

import argparse
import os
import time
from collections.abc import Callable
from pathlib import Path

from dev_server import BATCH, Weir, median_ms, new_weir

SAMPLES = 500
REST_SECONDS = 10


def run_many(weir: Weir, count: int) -> float:
    """Run `count` workflows, and return how many started a second."""
    began = time.perf_counter()
    weir.submit_many("free", count)
    waiting = "/v1/workflows?account=free&status=pending&limit=1"
    while weir.call("GET", waiting)["workflows"]:
        time.sleep(0.05)
    return count / (time.perf_counter() - began)


def megabytes_at_peak(weir: Weir) -> float:
    status = Path(f"/proc/{weir.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def percent_of_a_core_at_rest(weir: Weir) -> float:
    def cpu_seconds() -> float:
        fields = Path(f"/proc/{weir.pid}/stat").read_text().rsplit(")")[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    time.sleep(1)
    before = cpu_seconds()
    time.sleep(REST_SECONDS)
    return 100 * (cpu_seconds() - before) / REST_SECONDS


def measure(weir: Weir) -> dict[str, float]:
    def get(path: str) -> Callable[[], object]:
        return lambda: weir.call("GET", f"/v1/workflows{path}")

    def run_one() -> None:
        path = f"/v1/workflows/{weir.submit('free')}"
        while weir.call("GET", path)["status"] != "completed":
            pass

    acts = {
        "submit": lambda: weir.submit("held"),
        "submit to end": run_one,
        "get a waiting workflow": get(f"/{weir.submit('held')}"),
        "list by account and status": get("?account=held&status=pending"),
        "list by a definition that none has": get("?definition=unused"),
    }
    return {
        **{f"{label}, ms": median_ms(act, SAMPLES) for label, act in acts.items()},
        "submit and run 3,000, a second": run_many(weir, 3000),
        "at rest, % of a core": percent_of_a_core_at_rest(weir),
        "memory at its peak, MB": megabytes_at_peak(weir),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--waiting", type=int, default=0, help="workflows to add as waiting"
    )
    parser.add_argument(
        "--finished", type=int, default=0, help="workflows to run to their end"
    )
    args = parser.parse_args()
    with new_weir() as weir:
        run_many(weir, BATCH)
        weir.submit_many("held", BATCH)
        before = measure(weir)
        weir.submit_many("held", args.waiting)
        run_many(weir, args.finished)
        after = measure(weir)
    print(f"| | new | with {args.waiting:,} waiting and {args.finished:,} finished |")
    print("| --- | ---: | ---: |")
    for label, value in before.items():
        print(f"| {label} | {value:.1f} | {after[label]:.1f} |")


if __name__ == "__main__":
    main()
