//! A careless client gets a clear refusal, never a 5xx, under a cap on memory, and changes nothing.

mod bodies;
mod events;
mod urls;

use serde_json::{Value, json};
use weir_tests::{Api, Server, held_worker};

/// Half of what a function has on AWS.
#[cfg(target_os = "linux")]
const PEAK_MEGABYTES_MAX: u64 = 256;

/// A server with one of everything, and a running worker.
struct Stage {
    server: Server,
    running: String,
    worker: Api,
    before: Value,
}

impl Stage {
    fn new() -> Self {
        let server = Server::start(&["--events", "events.jsonl"]);
        server.account("acme", json!({}));
        server.define("job", json!({"command": ["true"], "paused": true}));
        server.define("held", json!({"command": held_worker()}));
        let running = server.submit(json!({"definition": "held"}));
        server.reaches(&running, "running");
        Self { worker: server.as_worker(&running), before: state(&server), server, running }
    }

    #[track_caller]
    fn assert_unchanged(&self) {
        assert_eq!(state(&self.server), self.before);
        assert!(!self.server.log().contains("ERROR"));
        #[cfg(target_os = "linux")]
        assert!(self.peak_megabytes() < PEAK_MEGABYTES_MAX, "{} MB", self.peak_megabytes());
    }

    #[cfg(target_os = "linux")]
    fn peak_megabytes(&self) -> u64 {
        let status = format!("/proc/{}/status", self.server.pid().as_raw_pid());
        let status = std::fs::read_to_string(status).unwrap();
        let kilobytes = status.split_once("VmHWM:").unwrap().1.split_whitespace().next();
        kilobytes.unwrap().parse::<u64>().unwrap() / 1024
    }
}

fn state(server: &Server) -> Value {
    json!([server.column("/v1/accounts", "accounts", "path"), server.snapshot(&["root", "acme"])])
}

fn nested(levels: usize) -> String {
    "[".repeat(levels) + &"]".repeat(levels)
}
