use std::io::{BufRead, BufReader};
use std::process::Stdio;

use weir_tests::wait_until;

use super::*;

#[test]
fn the_flags_reach_the_workflow() {
    let server = server();
    write(&server, "input", "\u{feff}{\r\n \"n\": 123456789012345678901234567890\r\n}\r\n");
    let line =
        "submit IDLE --account Acme -p a=x=y -p b= --input input --priority -5 --not-before 1h";
    let id = weir(&server, line).succeeds();

    let workflow = server.workflow(id.trim_end());
    assert_eq!((&workflow["account"], &workflow["priority"]), (&json!("acme"), &json!(-5)));
    assert_eq!(workflow["parameters"], json!({"a": "x=y", "b": ""}));
    assert!(workflow["not_before"].as_str() > workflow["submitted_at"].as_str());
    let shown = weir(&server, &format!("show {} --json", id.trim_end())).succeeds();
    assert_has(&shown, &["123456789012345678901234567890"]);
}

#[test]
fn with_wait_the_exit_code_is_the_workflows() {
    let server = server();
    assert_eq!(weir(&server, "submit ok --wait --json").json()["status"], "completed");
    let (id, error) = weir(&server, "submit bad --wait").exits(1);
    assert_has(&error, &[id.trim_end(), "code 3"]);
    assert_has(&weir(&server, "submit absent").fails(), &["no such definition: absent"]);
}

#[test]
fn a_file_gives_one_id_for_each_line_in_its_order() {
    let server = server();
    let lines = [
        "\u{feff}{\"parameters\": {\"n\": \"é\"}}",
        "",
        " ",
        r#"{"account": "GLOBEX", "parameters": {"all": 2}}"#,
        "",
    ];
    write(&server, "jobs", lines.join("\r\n"));
    let line = "submit idle --from jobs --account acme -p all=1 --idempotency-key run-1";
    let ids = weir(&server, line).succeeds();

    let made: Vec<_> = ids.lines().map(|id| server.workflow(id)).collect();
    let made =
        json!(Vec::from_iter(made.iter().map(|each| [&each["account"], &each["parameters"]])));
    assert_eq!(made, json!([["acme", {"all": "1", "n": "é"}], ["globex", {"all": 2}]]));
    assert_eq!(weir(&server, line).succeeds(), ids);
}

#[test]
fn a_null_in_a_line_leaves_the_flags_in_force() {
    let server = server();
    write(&server, "jobs", r#"{"account": null, "not_before": null, "priority": null}"#);
    let line = "submit idle --from jobs --account acme --not-before 1h --priority 3";
    let workflow = server.workflow(weir(&server, line).succeeds().trim_end());
    assert_eq!((&workflow["account"], &workflow["priority"]), (&json!("acme"), &json!(3)));
    assert!(workflow["not_before"].is_string());
}

#[test]
fn flags_that_contradict_each_other_submit_nothing() {
    let server = server();
    server.define("acme/own", json!({"command": ["true"]}));
    server.define("globex/own", json!({"command": ["true"]}));
    write(&server, "jobs", r#"{"account": "globex"}"#);
    write(&server, "array", "[\n  {},\n  {}\n]\n");
    for (line, code, cause) in [
        ("submit idle --idempotency-key k --not-before 1h", 2, "--not-before 20"),
        ("submit acme/own --account globex", 2, "not in acme"),
        ("submit acme/own --from jobs", 1, "jobs:1: account: globex is not in acme"),
        ("submit idle --from array", 1, "one object on each line"),
    ] {
        assert_has(&weir(&server, line).exits(code).1, &[cause]);
    }
    assert!(server.list("").is_empty());
}

#[test]
fn one_wrong_line_keeps_the_whole_file_back() {
    let server = server();
    server.define("needy", json!({"command": ["echo", "{{file}}"]}));
    let lines = [
        r#"{"parameters": {"file": "a"}}"#,
        r#"{"parameters": {"file": "a"}"#,
        r#"{"parameters": {"file": "a"}, "colour": "red"}"#,
        "",
        r#"{"parameters": {"file": "a"}, "account": "nobody"}"#,
        "{}",
        r#"{"parameters": {"file": "a"}, "priority": 101}"#,
        r#"{"definition": "ok"}"#,
        "[]",
    ];
    write(&server, "jobs", lines.join("\n"));
    let error = weir(&server, "submit needy --from jobs").fails();
    let causes = [
        "jobs:2: not one JSON",
        "jobs:3: colour",
        "jobs:5: no such account",
        "jobs:6: parameters.file",
    ];
    assert_has(&error, &causes);
    assert_has(&error, &["jobs:7: priority", "jobs:8: definition", "jobs:9: ", "7 wrong lines"]);

    write(&server, "latin", b"{}\n{\"dedupe_key\": \"\xe9\"}\n");
    assert_has(&weir(&server, "submit ok --from latin").fails(), &["latin:2", "UTF-8"]);
    assert!(server.list("").is_empty());
}

#[test]
fn large_lines_are_split_over_batches() {
    let server = server();
    write(&server, "jobs", format!("{}\n", json!({"input": "x".repeat(250_000)})).repeat(9));
    assert_eq!(weir(&server, "submit idle --from jobs").succeeds().lines().count(), 9);
}

#[test]
fn a_full_ceiling_is_waited_out_and_holds_up_no_other_account() {
    let server = server();
    server
        .patch("/v1/accounts/acme", json!({"paused": true, "limits": {"max_active": 8}}))
        .expect(200);
    write(&server, "jobs", "{\"account\": \"acme\"}\n".repeat(30) + "{\"account\": \"globex\"}\n");
    let mut submit = weir(&server, "submit ok --from jobs");
    let mut submit = submit.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let remark = BufReader::new(submit.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert_has(&remark, &["Waiting for room"]);
    wait_until("globex's line to run", || {
        server.list("account=globex&status=completed").len() == 1
    });

    server.patch("/v1/accounts/acme", json!({"paused": false})).expect(200);
    let output = submit.wait_with_output().unwrap();
    assert!(output.status.success());
    let ids = String::from_utf8(output.stdout).unwrap();
    assert_eq!((ids.lines().count(), server.list("").len()), (31, 31));
    assert_eq!(server.workflow(ids.lines().last().unwrap())["account"], "globex");
}

#[test]
fn a_worker_fans_out_with_its_own_token() {
    let server = server();
    let script = "printf '{}\\n{}\\n' | weir submit ok --from - --wait";
    server.define("parent", json!({"command": ["sh", "-c", script], "starts": ["ok"]}));
    let parent = weir(&server, "submit parent --wait --json").json();
    assert_eq!(parent["children"]["completed"], 2);
}
