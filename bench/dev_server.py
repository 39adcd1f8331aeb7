"""A `weir dev` in a temporary folder, for the scripts that time weir alone."""

import http.client
import json
import os
import secrets
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

BATCH = 1000
BINARY = Path(os.environ.get("WEIR_BIN", "target/release/weir")).resolve()


class Weir:
    def __init__(self, pid: int, folder: Path, address: str, key: str) -> None:
        self.pid = pid
        self.folder = folder
        self.address = address
        self.key = key
        self.connection = http.client.HTTPConnection(address, timeout=120)

    def send(
        self, method: str, path: str, content: bytes | None, headers: dict[str, str]
    ) -> tuple[http.client.HTTPResponse, bytes]:
        self.connection.request(method, path, content, headers)
        reply = self.connection.getresponse()
        body = reply.read()
        if reply.status >= 400:
            raise RuntimeError(f"{method} {path}: {body[:500]!r}")
        return reply, body

    def call(self, method: str, path: str, body: object = None) -> dict[str, Any]:
        content = None if body is None else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self.key}"}
        return dict(json.loads(self.send(method, path, content, headers)[1] or "{}"))

    def submit(self, account: str) -> str:
        body = {"definition": "job", "account": account}
        return str(self.call("POST", "/v1/workflows", body)["id"])

    def submit_many(self, account: str, count: int) -> None:
        for first in range(0, count, BATCH):
            jobs = [{"definition": "job", "account": account}]
            batch = {"workflows": jobs * min(BATCH, count - first)}
            self.call("POST", "/v1/workflows/batch", batch)


@contextmanager
def new_weir(*flags: str) -> Iterator[Weir]:
    """With the definitions `job` and `unused`, and the accounts `free` and `held`."""
    key = secrets.token_hex(24)
    with (
        tempfile.TemporaryDirectory(prefix="weir-bench-") as folder,
        subprocess.Popen(
            [BINARY, "dev", "--port", "0", "--max-active", "0", *flags],
            cwd=folder,
            env={"PATH": os.environ["PATH"], "WEIR_ROOT_KEY": key},
            stdout=subprocess.PIPE,
            text=True,
        ) as server,
    ):
        try:
            ready = next(iter(server.stdout or ()))
            address = ready.split("http://")[1].split()[0]
            weir = Weir(server.pid, Path(folder), address, key)
            for name in ("job", "unused"):
                path = f"/v1/accounts/root/definitions/{name}"
                weir.call("PUT", path, {"command": ["true"]})
            weir.call("PUT", "/v1/accounts/held", {"paused": True})
            weir.call("PUT", "/v1/accounts/free", {})
            yield weir
        finally:
            server.terminate()


def median_ms(act: Callable[[], object], samples: int) -> float:
    def once() -> float:
        began = time.perf_counter()
        act()
        return 1000 * (time.perf_counter() - began)

    return statistics.median(once() for _ in range(samples))
