//! Stopping, crashing and starting again.

use std::collections::BTreeSet;
use std::thread;

use serde_json::json;
use weir_tests::{Server, held_worker, wait_until, worker};

#[test]
fn twenty_crashes_in_mid_burst_lose_nothing_and_double_nothing() {
    let flags = ["--max-workers", "6", "--max-active", "0"];
    let mut server = Server::start(&flags);
    server.define("quick", json!({"command": worker("true"), "max_interruptions": 25}));
    server.define("held", json!({"command": held_worker(), "max_interruptions": 25, "limit": 2}));
    let mut acknowledged = Vec::new();

    for crash in 0..20 {
        let held = server.submit(json!({"definition": "held", "priority": 1}));
        let started_before = server.record().runs.len();
        let api = (*server).clone();
        let client = thread::spawn(move || {
            let submit =
                |_| api.try_send("POST", "/v1/workflows", &[], br#"{"definition": "quick"}"#);
            (0..25).map(submit).map_while(Result::ok).map(|r| r.created()).collect::<Vec<_>>()
        });
        server.starts(started_before + 1 + crash % 7);
        server.kill();
        acknowledged.extend(client.join().unwrap());

        let before_restart = server.record();
        server.restart(&flags);
        let survivor = before_restart.runs.iter().find(|run| run.is_alive());
        assert!(survivor.is_none(), "{survivor:?} outlived the restart");
        acknowledged.push(held);
    }
    server.release_all();
    server.drains();

    let record = server.record();
    for id in &acknowledged {
        assert_eq!(server.workflow(id)["status"], "completed");
        let runs: Vec<_> = record.runs.iter().filter(|run| run.id == *id).collect();
        assert!(runs.last().unwrap().ended.is_some());
        assert!(runs.windows(2).all(|pair| pair[0].ended.is_none_or(|end| end < pair[1].started)));
    }
    let attempts: BTreeSet<_> = record.runs.iter().map(|run| (&run.id, run.attempt)).collect();
    assert_eq!(attempts.len(), record.runs.len(), "an attempt ran twice");
    assert!(record.unended().count() > 0, "no crash met a running worker");
}

#[test]
fn a_stop_or_a_crash_interrupts_workers_and_their_descendants() {
    for crash in [false, true] {
        let mut server = Server::start(&[]);
        // The descendant has no environment: only its group tells whose it is.
        server.define("job", json!({"command": worker("env -i sh -c 'read x <&3' & hold")}));
        let id = server.submit(json!({"definition": "job"}));
        let first = server.run_of(&id, 1);
        let key = server.key.clone();
        if crash {
            server.kill();
            assert!(first.is_alive());
        } else {
            assert!(server.stop().success());
            assert!(!first.is_alive());
        }

        server.restart(&[]);
        assert!(!first.is_alive());
        assert_eq!(server.key, key);
        server.run_of(&id, 2);
        assert_eq!(server.workflow(&id)["attempts"][0]["failure"]["reason"], "interrupted");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn closing_its_terminal_stops_the_server_and_its_workers() {
    let mut command = std::process::Command::new("sh");
    command
        .args(["-c", r#"exec "$0" dev "$@" 2>/dev/ptmx"#])
        .arg(weir_tests::binaries().join("weir"));
    let server = Server::start_in(tempfile::tempdir().unwrap(), &mut command);
    server.define("job", json!({"command": held_worker()}));
    let run = server.run_of(&server.submit(json!({"definition": "job"})), 1);
    rustix::process::kill_process(server.pid(), rustix::process::Signal::HUP).unwrap();
    wait_until("the worker to be stopped", || !run.is_alive());
}

#[test]
fn a_delay_survives_a_crash_and_a_new_cap_applies_at_once() {
    let mut server = Server::start(&["--max-workers", "1"]);
    server.define("held", json!({"command": held_worker()}));
    let command = worker("[ $WEIR_ATTEMPT -gt 1 ]");
    server
        .define("flaky", json!({"command": command, "max_attempts": 2, "retry_delay_seconds": 2}));
    let flaky = server.submit(json!({"definition": "flaky"}));
    server.submit_many(3, json!({"definition": "held"}));
    server.starts(2);
    server.kill();

    server.restart(&["--max-workers", "4"]);
    server.reaches(&flaky, "completed");
    wait_until("three to run", || {
        server.record().runs.iter().filter(|r| r.is_alive()).count() == 3
    });
}
