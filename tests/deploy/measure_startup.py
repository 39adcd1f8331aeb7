"""Times the built functions from process start to first answer, on a loopback runtime API.

    python tests/deploy/measure_startup.py

Only the sweep calls AWS, which the same server plays as an empty stack, without TLS.
"""

import json
import queue
import re
import statistics
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

ROOT = Path(__file__).parents[2]
RUNS = 21


def sample(name: str) -> dict:
    return json.loads((ROOT / "events" / f"{name}.json").read_text())


HEALTH = sample("http-list") | {"rawPath": "/v1/health", "rawQueryString": ""}
EVENTS: dict[str, dict] = {
    "Api": HEALTH,
    "Submit": HEALTH,
    "Dispatch": {"Records": []},
    "Publish": {"Records": []},
    "Reconcile": sample("sweep"),
    "TaskStateChange": sample("task-stopped"),
}


def environment(address: str) -> dict[str, str]:
    """The template's variables, each set to a number unless that would not parse."""
    names = re.findall(r"^ {8}([A-Z_]+): ", (ROOT / "template.yaml").read_text(), re.MULTILINE)
    return dict.fromkeys(names, "1") | {
        "ECS_ASSIGN_PUBLIC_IP": "true",
        "AWS_LAMBDA_RUNTIME_API": address,
        "AWS_LAMBDA_FUNCTION_NAME": "measured",
        "AWS_LAMBDA_FUNCTION_VERSION": "1",
        "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "512",
        "AWS_ENDPOINT_URL": f"http://{address}",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


class EmptyStack:
    """Answers each call with nothing, but remembers the head of the configuration."""

    def __init__(self) -> None:
        self.head: list[dict] = []

    def answer(self, request: dict) -> dict:
        if "TransactItems" in request:
            self.head = [request["TransactItems"][0]["Put"]["Item"]]
        partition = request.get("ExpressionAttributeValues", {}).get(":pk")
        return {"Items": self.head} if partition == {"S": "CONFIG"} else {}


def cold_start(binary: Path, event: dict) -> tuple[float, float]:
    """Milliseconds to the first answer, and peak resident MiB."""
    answers: queue.Queue[tuple[float, str]] = queue.Queue()

    class RuntimeApi(BaseHTTPRequestHandler):
        def reply(self, body: dict) -> None:
            content = json.dumps(body).encode()
            self.send_response_only(200)
            self.send_header("Lambda-Runtime-Aws-Request-Id", "1")
            self.send_header("Lambda-Runtime-Deadline-Ms", str(int(time.time() + 30) * 1000))
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def do_GET(self) -> None:
            self.reply(event)

        def do_POST(self) -> None:
            if "X-Amz-Target" in self.headers:
                request = self.rfile.read(int(self.headers["Content-Length"]))
                self.reply(stack.answer(json.loads(request)))
            else:
                answers.put((time.perf_counter(), self.path))
                measured.wait()

    measured, stack = threading.Event(), EmptyStack()
    with HTTPServer(("127.0.0.1", 0), RuntimeApi) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        env = environment(f"127.0.0.1:{server.server_port}")
        started = time.perf_counter()
        with subprocess.Popen([binary], env=env, stdout=subprocess.DEVNULL) as process:
            try:
                answered, path = answers.get(timeout=30)
                status = Path(f"/proc/{process.pid}/status").read_text()
            finally:
                process.kill()
                measured.set()
                server.shutdown()
    assert path.endswith("/response"), f"{binary} posted to {path}"
    (peak_kib,) = re.findall(r"VmHWM:\s+(\d+)", status)
    return (answered - started) * 1000, int(peak_kib) / 1024


if __name__ == "__main__":
    print(f"{'function':16} {'median ms':>9} {'peak MiB':>9} {'file MiB':>9}")
    for name, event in EVENTS.items():
        binary = ROOT / ".aws-sam/build" / f"{name}Function" / "bootstrap"
        times, peaks = zip(*(cold_start(binary, event) for _ in range(RUNS)), strict=True)
        size = binary.stat().st_size / 2**20
        print(f"{name:16} {statistics.median(times):9.1f} {max(peaks):9.1f} {size:9.1f}")
