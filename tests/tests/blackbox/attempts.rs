//! Results, retries, timeouts and cancellation.

use serde_json::{Value, json};
use weir_tests::{Server, held_worker, wait_until, worker};

fn submit(server: &Server, definition: Value) -> String {
    server.define("job", definition);
    server.submit(json!({"definition": "job"}))
}

fn failures(workflow: &Value) -> Vec<&str> {
    let attempts = workflow["attempts"].as_array().unwrap();
    attempts.iter().map(|attempt| attempt["failure"]["reason"].as_str().unwrap_or("")).collect()
}

#[test]
fn a_failure_is_retried_until_the_attempts_run_out() {
    let server = Server::start(&[]);
    let command = worker("finish $((WEIR_ATTEMPT + 4))");
    let id =
        submit(&server, json!({"command": command, "max_attempts": 3, "retry_delay_seconds": 0}));
    let failed = server.reaches(&id, "failed");
    assert_eq!(failures(&failed), ["exit_code"; 3]);
    assert_eq!(failed["failure"]["exit_code"], 7);
    assert_eq!(server.record().runs.len(), 3);
    server.drains();
}

#[test]
fn a_retry_runs_the_definition_as_it_then_is() {
    let server = Server::start(&[]);
    let id = submit(
        &server,
        json!({"command": held_worker(), "max_attempts": 2, "retry_delay_seconds": 1}),
    );
    let first = server.run_of(&id, 1);
    server.patch("/v1/accounts/root/definitions/job", json!({"command": ["true"]})).expect(200);
    first.release(1);
    assert_eq!(failures(&server.reaches(&id, "completed")), ["exit_code", ""]);
}

#[test]
fn waiting_for_a_retry_holds_no_quota() {
    let server = Server::start(&["--max-workers", "1"]);
    let definition = json!({"command": held_worker(), "limit": 1, "max_attempts": 2, "retry_delay_seconds": 600});
    let first = submit(&server, definition);
    let second = server.submit(json!({"definition": "job"}));
    server.run_of(&first, 1).release(1);
    server.waits_for(&first, "retry_delay");
    server.reaches(&second, "running");
}

#[test]
fn a_missing_command_fails_to_start_on_the_platforms_budget() {
    let server = Server::start(&[]);
    let id = submit(&server, json!({"command": ["no-such-program"], "max_interruptions": 1}));
    let failed = server.reaches(&id, "failed");
    assert_eq!(failures(&failed), ["failed_to_start"; 2]);
    assert!(failed["failure"]["message"].as_str().unwrap().contains("no-such-program"), "{failed}");
    server.drains();
}

#[test]
fn a_timeout_is_a_failure_even_if_the_worker_then_exits_0() {
    let server = Server::start(&[]);
    let command = worker("trap 'finish 0' TERM; hold");
    let id = submit(&server, json!({"command": command, "timeout_seconds": 1}));
    assert_eq!(server.reaches(&id, "failed")["failure"]["reason"], "timeout");
    server.drains();
}

#[test]
fn a_cancelling_workflow_frees_its_quota_but_keeps_its_worker() {
    let server = Server::start(&["--max-workers", "2", "--stop-timeout", "600"]);
    let stubborn =
        submit(&server, json!({"command": worker("trap '' TERM; touch ready; hold"), "limit": 1}));
    let run = server.run_of(&stubborn, 1);
    wait_until("the trap to be set", || server.path("ready").exists());
    let next = server.submit(json!({"definition": "job"}));
    assert_eq!(server.cancel(&stubborn).expect(200)["status"], "cancelling");
    server.run_of(&next, 1);
    server.define("other", json!({"command": ["true"]}));
    let last = server.submit(json!({"definition": "other"}));
    server.waits_for(&last, "worker_cap");

    run.release(0);
    server.reaches(&stubborn, "cancelled");
    server.reaches(&last, "completed");
    server.cancel(&stubborn).expect(200);
    server.cancel(&last).expect(409);
    server.release_all();
}

#[test]
fn a_cancelled_workflow_can_be_retried_once() {
    let server = Server::start(&[]);
    server.define("job", json!({"command": worker("true"), "paused": true}));
    let id = server.submit(json!({"definition": "job", "input": [1], "parameters": {"a": "b"}}));
    let retry = |id: &str| server.send("POST", &format!("/v1/workflows/{id}/retry"), &[], &[]);
    retry(&id).expect(409);
    assert_eq!(server.cancel(&id).expect(200)["status"], "cancelled");

    let again = retry(&id).created();
    assert_eq!(retry(&id).expect(200)["id"], again);
    server.patch("/v1/accounts/root/definitions/job", json!({"paused": false})).expect(200);
    let completed = server.reaches(&again, "completed");
    assert_eq!(completed["retry_of"], id);
    assert_eq!((&completed["input"], &completed["parameters"]), (&json!([1]), &json!({"a": "b"})));
    assert_eq!(server.record().ids(), [&again]);
    retry(&again).expect(409);
}

#[test]
fn a_retry_whose_dedupe_key_is_taken_is_refused_and_can_be_made_later() {
    let server = Server::start(&[]);
    server.define("job", json!({"command": ["true"], "paused": true}));
    let body = json!({"definition": "job", "dedupe_key": "one"});
    let first = server.submit(body.clone());
    server.cancel(&first).expect(200);
    let second = server.submit(body);
    let retry = || server.send("POST", &format!("/v1/workflows/{first}/retry"), &[], &[]);
    retry().refuses(409, &second);
    server.cancel(&second).expect(200);
    assert_eq!(retry().expect(201)["retry_of"], first);
}

#[test]
fn input_and_output_come_back_exactly_and_the_token_ends_with_the_attempt() {
    let server = Server::start(&[]);
    server.define("job", json!({"command": held_worker()}));
    let big = "123456789012345678901234567890.5";
    let body = format!(r#"{{"definition": "job", "input": [{big}]}}"#);
    let id = server.send("POST", "/v1/workflows", &[], body.as_bytes()).created();
    let (worker, path) = (server.as_worker(&id), format!("/v1/workflows/{id}"));
    assert!(worker.get(&path).text.contains(big));
    worker.send("PUT", &format!("{path}/output"), &[], format!("-{big}").as_bytes()).expect(204);

    server.release_all();
    let ended = server.get(&format!("{path}?wait=25"));
    assert_eq!(ended.expect(200)["status"], "completed");
    assert!(ended.text.contains(&format!("-{big}")));
    worker.get(&path).expect(401);
}
