#!/usr/bin/env python3
"""Time the command line, events and the console on inputs of several sizes."""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Iterator
from functools import partial

from dev_server import BINARY, Weir, median_ms, new_weir

PAGE_SAMPLES = 9
LOG_LINES_EACH = 10
WORKFLOWS_PER_ACCOUNT = 10
Timings = Iterator[tuple[str, float]]


def run(weir: Weir, line: str) -> str:
    env = {**os.environ, "WEIR_URL": f"http://{weir.address}", "WEIR_TOKEN": weir.key}
    command = [str(BINARY), *line.split()]
    return subprocess.check_output(
        command, cwd=weir.folder, env=env, stderr=subprocess.DEVNULL, text=True
    )


def command_line(weir: Weir, size: int) -> Timings:
    accounts = [f"held.a{n}" for n in range(size // WORKFLOWS_PER_ACCOUNT)]
    settings = {"accounts": {path: {"weight": 2} for path in accounts}}
    (weir.folder / "weir.yaml").write_text(json.dumps(settings))
    jobs = (
        {"account": accounts[n % len(accounts)], "parameters": {"n": n}}
        for n in range(size)
    )
    (weir.folder / "jobs.jsonl").write_text("\n".join(map(json.dumps, jobs)))
    run(weir, f"definition set talk -- seq {size * LOG_LINES_EACH}")
    talker = run(weir, "submit talk --wait")
    for label, line in {
        "`apply`, N/10 accounts": "apply weir.yaml",
        "`submit --from`, N lines over those accounts": "submit job --from jobs.jsonl",
        "`list --all`": "list --all",
        "`export`": "export",
        "`logs`, 10 N lines": f"logs {talker}",
    }.items():
        yield label, median_ms(partial(run, weir, line), 1)


def console(weir: Weir) -> Timings:
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    signed_in, _ = weir.send("POST", "/login", f"key={weir.key}".encode(), form)
    cookie = {"Cookie": signed_in.headers["Set-Cookie"].split(";")[0]}
    for label, path in {
        "overview": "/accounts/root",
        "workflows": "/workflows",
        "workflows of one sub-account": "/workflows?account=held.a0",
        "one workflow": f"/workflows/{weir.submit('held')}",
    }.items():
        page = partial(weir.send, "GET", path, None, cookie)
        yield f"Console: {label}", median_ms(page, PAGE_SAMPLES)


def events(size: int) -> float:
    """From the first request to the last of the state changes that they cause."""
    with new_weir("--events", "events.jsonl") as weir:

        def request_all() -> None:
            detail = {"definition": "job", "account": "held"}
            for n in range(size):
                event = {"id": str(n), "detail-type": "Workflow Requested"}
                weir.call("POST", "/local/events", {**event, "detail": detail})
            while (weir.folder / "events.jsonl").read_bytes().count(b"\n") < size:
                time.sleep(0.005)

        return median_ms(request_all, 1)


def measure(size: int) -> Timings:
    with new_weir() as weir:
        yield from command_line(weir, size)
        yield from console(weir)
        cancel = partial(run, weir, "cancel --account held --yes")
        yield "`cancel` of all N", median_ms(cancel, 1)
    yield "N events in, one at a time, and N out", events(size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[100, 1000, 10_000])
    sizes = parser.parse_args().sizes
    columns = [dict(measure(size)) for size in sizes]
    print("| ms |", " | ".join(f"N = {size:,}" for size in sizes), "|")
    print("| --- |", " ---: |" * len(sizes))
    for label in columns[0]:
        print(f"| {label} |", " | ".join(f"{c[label]:,.1f}" for c in columns), "|")


if __name__ == "__main__":
    main()
