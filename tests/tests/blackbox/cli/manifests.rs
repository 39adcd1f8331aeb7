//! `weir apply` and `weir export`.

use super::*;

/// Everything stands before what it depends on.
const BACKWARDS: &str = r#"
definitions:
  acme.video/top: {command: [sleep, 1], starts: [middle]}
  acme/middle: {command: ["true"], starts: [leaf], env: {NOTE: "café: no\n# 007 ", N: 007, B: no}}
  leaf: &leaf {command: [echo, "{{file}}", "", "null", "1e3", "a\u202eb"], max_attempts: 2}
  twin: {<<: *leaf, paused: true}
accounts:
  Acme.Video:
  acme: {weight: 2, limits: {system_workflows: {leaf: 2}}, allowed_task_definitions: [default]}
  root: {limits: {max_active: 500}}
"#;

fn applied(file: impl AsRef<[u8]>) -> Server {
    let server = Server::start(&[]);
    write(&server, "weir.yaml", file);
    weir(&server, "apply weir.yaml").succeeds();
    server
}

#[test]
fn an_export_applied_elsewhere_gives_the_same_settings() {
    let first = applied(BACKWARDS);
    let export = weir(&first, "export").succeeds();
    let second = applied(&export);
    for route in ["/v1/accounts", "/v1/accounts/acme.video/definitions"] {
        assert_eq!(second.get(route).expect(200), first.get(route).expect(200));
    }
    let middle = second.get("/v1/accounts/acme/definitions/middle").expect(200);
    assert_eq!(middle["env"], json!({"NOTE": "café: no\n# 007 ", "N": "007", "B": "no"}));
    assert_eq!(weir(&second, "apply weir.yaml").succeeds(), "No changes; 7 up to date.\n");
}

#[test]
fn an_export_leaves_out_a_limit_that_has_outlived_its_definition() {
    let first = server();
    weir(&first, "account set acme --system-workflow ok=1 --system-workflow bad=2").succeeds();
    weir(&first, "definition delete bad").succeeds();
    let second = applied(weir(&first, "export").succeeds());
    let limits = &second.get("/v1/accounts/acme").expect(200)["limits"];
    assert_eq!(limits["system_workflows"], json!({"ok": 1}));
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let server = applied(BACKWARDS);
    let text = format!("\u{feff}{}", BACKWARDS.replace('\n', "\r\n"));
    for bytes in [text.encode_utf16().flat_map(u16::to_le_bytes).collect(), text.into_bytes()] {
        write(&server, "windows.yaml", bytes);
        assert_has(&weir(&server, "apply windows.yaml").succeeds(), &["No changes; 7"]);
    }
}

#[test]
fn an_entry_replaces_its_settings_but_for_a_pause() {
    let server = applied(BACKWARDS);
    weir(&server, "account pause acme").succeeds();
    write(
        &server,
        "next.yaml",
        "accounts: {acme: {weight: 3}}\ndefinitions: {twin: {command: [ls], paused: false}}",
    );
    let difference = weir(&server, "apply next.yaml --dry-run").succeeds();
    assert_has(
        &difference,
        &["~ account acme", "weight: 2 -> 3", "limits.system_workflows.leaf: 2 -> (none)"],
    );
    assert_eq!(server.get("/v1/accounts/acme").expect(200)["weight"], 2);

    weir(&server, "apply next.yaml").succeeds();
    let export = weir(&server, "export --json").json();
    assert_eq!(export["accounts"]["acme"], json!({"weight": 3, "paused": true}));
    assert_eq!(export["definitions"]["twin"], json!({"command": ["ls"]}));
    assert_eq!(export["accounts"]["acme.video"], json!({}));
}

#[test]
fn an_error_names_its_line_and_nothing_is_changed() {
    let server = applied(BACKWARDS);
    let before = weir(&server, "export").succeeds();
    for (rest, line, cause) in [
        ("  a:\n    wieght: 2", 4, "wieght"),
        ("  a:\n    weight: lots", 4, r#"a whole number, without quotes, in "weight: lots""#),
        ("  a: 5", 3, "`name: value` pairs"),
        ("definitions:\n  a: {command: echo hi}", 4, "a list"),
        ("definitions:\n  a:\n    command: [echo, {{file}}]", 5, "needs quotes"),
        ("  a:\n    paused: true\n    weight: 0", 5, "weight: must be 1 to 1000"),
        ("  a: {limits: {system_workflows: {absent: 1}}}", 3, "absent"),
        ("  nobody.a:", 3, "no such account: nobody"),
        ("  a b:", 3, "not a name"),
        ("  FINE:", 3, "line 2"),
        ("  fine:", 3, "fine"),
        ("\ta:", 3, "tab"),
        ("acounts:", 3, "acounts"),
        ("definitions:\n  top: {command: [x]}", 4, "acme.video already has"),
        ("definitions:\n  a:\n    command: [x]\n    starts: [absent]", 6, "absent"),
        (
            "definitions:\n  a: {command: [x], starts: [b]}\n  b: {command: [x], starts: [a]}",
            4,
            "cycle",
        ),
        ("definitions:\n  fine/a: {limit: 1}", 4, "command: is required in local mode"),
        ("definitions:\n  a: {command: [x, 'in {{side}}']}", 4, "whole argument"),
    ] {
        write(&server, "wrong.yaml", format!("accounts:\n  fine:\n{rest}\n"));
        assert_has(
            &weir(&server, "apply wrong.yaml").fails(),
            &[&format!("wrong.yaml:{line}: "), cause],
        );
    }
    write(&server, "empty.yaml", "");
    assert_has(&weir(&server, "apply empty.yaml").fails(), &["no accounts and no definitions"]);
    assert_eq!(weir(&server, "export").succeeds(), before);
}

#[test]
fn a_tenants_admin_edits_its_own_export() {
    let server = applied(BACKWARDS);
    let key = server.new_key("acme", "admin").key;
    let mut file = weir(&server, "export --json").env("WEIR_TOKEN", &key).json();
    assert_eq!(file["definitions"].as_object().unwrap().len(), 2);
    file["accounts"]["acme.web"] = json!({"limits": {"system_workflows": {"leaf": 1}}});
    file["definitions"]["acme.web/page"] = json!({"command": ["true"], "starts": ["leaf"]});
    file["definitions"]["acme/middle"]["limit"] = json!(4);
    let apply = |file: &Value, code| {
        write(&server, "mine.yaml", file.to_string());
        weir(&server, "apply mine.yaml").env("WEIR_TOKEN", &key).exits(code)
    };
    assert_has(&apply(&file, 0).0, &["Created 2 and changed 1; 3 up to date."]);

    file["accounts"]["acme"]["weight"] = json!(9);
    file["accounts"]["acme.more"] = json!({});
    assert_has(&apply(&file, 1).1, &["only an admin above acme", "nothing was changed"]);
    server.get("/v1/accounts/acme.more").expect(404);
}
