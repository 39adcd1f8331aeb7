//! Wrong paths, queries and cursors.

use serde_json::json;

use super::Stage;

#[test]
fn a_malformed_path_is_refused_on_every_route() {
    let stage = Stage::new();
    let document = stage.server.get("/v1/openapi.json").expect(200);
    let (long, overflowing_id) = ("a".repeat(3000), "Z".repeat(26));
    let segments =
        ["%00", "%ff", "a%0d%0ab", "%2e%2e%2f", "%C3%A9", "a..b", &long, &overflowing_id];
    for (template, methods) in document["paths"].as_object().unwrap() {
        for spoiled in ["{path}", "{name}", "{id}"].iter().filter(|each| template.contains(*each)) {
            // A well-formed id is a well-formed name too.
            for segment in &segments[..segments.len() - usize::from(*spoiled != "{id}")] {
                let path = template.replace(spoiled, segment).replace("{path}", "root");
                let path = path.replace("{name}", "job").replace("{id}", "0");
                for method in methods.as_object().unwrap().keys().map(|each| each.to_uppercase()) {
                    let response = stage.server.send(&method, &path, &[], br#"{"role":"admin"}"#);
                    let would_create = method == "PUT" && response.status == 422;
                    response.refuses(if would_create { 422 } else { 404 }, "");
                }
            }
        }
    }
    stage.server.get("/v1/workflow").refuses(404, "route");
    stage.server.delete("/v1/workflows").refuses(405, "method");
    stage.assert_unchanged();
}

#[test]
fn a_wrong_or_unknown_query_parameter_is_named() {
    let stage = Stage::new();
    let workflow = format!("/v1/workflows/{}", stage.running);
    let logs = format!("{workflow}/logs");
    let paging = &["limit=0", "limit=1001", "limit=1.5", "cursor=a.b"][..];
    let filters = &[
        "status=done",
        "account=a..b",
        "definition=a.b",
        "parent=1",
        "since=2030-01-01",
        "until=10000-01-01T00:00:00Z",
    ];
    let routes = [
        ("/v1/workflows", &filters[..]),
        ("/v1/workflows", paging),
        ("/v1/accounts", paging),
        ("/v1/accounts/acme/definitions", paging),
        ("/v1/accounts/acme/keys", paging),
        (&workflow, &["wait=26", "wait=NaN", "wait=inf", "wait=1s"]),
        (&logs, &["attempt=0", "cursor=a.b"]),
    ];
    for (path, queries) in routes {
        for query in queries.iter().chain(&["surprise=1"]) {
            let (name, value) = query.split_once('=').unwrap();
            for value in [value, "-1", "%00", "%ff", &"9".repeat(400), &format!("1&{name}=1")] {
                stage.server.get(&format!("{path}?{name}={value}")).refuses(422, name);
            }
        }
    }
    stage.server.get(&format!("{logs}?attempt=2")).refuses(404, "attempt");
    let all_time = "since=0001-01-01T00:00:00Z&until=9998-12-31T23:59:59Z";
    assert_eq!(stage.server.list(all_time).len(), 1);
    assert!(stage.server.list("since=2999-01-01T00:00:00Z&until=1960-01-01T00:00:00Z").is_empty());
    stage.assert_unchanged();
}

#[test]
fn no_route_that_takes_a_key_ignores_a_query_parameter() {
    let stage = Stage::new();
    let document = stage.server.get("/v1/openapi.json").expect(200);
    for (template, methods) in document["paths"].as_object().unwrap() {
        let path = template.replace("{path}", "acme").replace("{name}", "job");
        let path = path.replace("{id}", &stage.running);
        let methods = methods.as_object().unwrap().iter();
        for (method, _) in methods.filter(|(_, route)| route["security"].is_null()) {
            // On a read, an empty value counts as none.
            for query in &["dry_run=", "dry_run=true", "dry_run"][usize::from(method == "get")..] {
                let (method, path) = (method.to_uppercase(), format!("{path}?{query}"));
                stage.server.send(&method, &path, &[], b"{}").refuses(422, "dry_run");
            }
        }
    }
    stage.assert_unchanged();
}

#[test]
fn a_refusal_says_in_plain_words_what_was_expected() {
    let Stage { server, .. } = &Stage::new();
    let submit = |body| server.post("/v1/workflows", body);
    for (response, field, cause) in [
        (submit(json!({})), "definition", "is required"),
        (submit(json!({"definition": "job", "priority": "5"})), "priority", "a whole number"),
        (
            server.put("/v1/accounts/root/definitions/a", json!({"command": "ls"})),
            "command",
            "a list",
        ),
        (
            server.post("/v1/accounts/acme/keys", json!({"role": {"admin": null}})),
            "role",
            "a string",
        ),
        (server.get("/v1/workflows?status=pending&status=failed"), "status", "given twice"),
        (server.get("/v1/workflows?limit=-1"), "limit", "a whole number"),
    ] {
        assert_eq!(response.refuses(422, cause)["field"], field);
    }
    server.get("/local/events").refuses(405, "method");
    let page = server.send("GET", "/accounts/acme/", &[("accept", "text/html")], &[]);
    assert!(page.status == 404 && page.text.contains("<h1>Not found"), "{page:?}");
}

#[test]
fn a_cursor_works_only_as_it_was_given_where_it_was_given() {
    let Stage { server, running, .. } = &Stage::new();
    server.account("acme.x", json!({}));
    let [pending, _] =
        [(); 2].map(|()| server.submit(json!({"definition": "job", "account": "acme"})));
    let [_, tenant] = ["viewer", "admin"].map(|role| server.new_key("acme", role));
    let lists = [
        "/v1/workflows?limit=1",
        "/v1/workflows?limit=1&account=acme",
        "/v1/workflows?limit=1&status=pending",
        "/v1/accounts?limit=1",
        "/v1/accounts/root/definitions?limit=1",
        "/v1/accounts/acme/definitions?limit=1",
        "/v1/accounts/acme/keys?limit=1",
        &format!("/v1/workflows/{running}/logs?attempt=1"),
        &format!("/v1/workflows/{pending}/logs?attempt=1"),
    ];
    for list in lists {
        let cursor = server.get(list).expect(200)["next"].as_str().expect(list).to_owned();
        for other in lists {
            let path = format!("{other}&cursor={cursor}");
            assert_eq!(server.get(&path).status, if other == list { 200 } else { 422 }, "{path}");
            assert!((403..=422).contains(&tenant.get(&path).status), "{path}");
        }
        let (position, signature) = cursor.split_once('.').unwrap();
        for forged in [position, &format!("{position}."), &format!("IiI.{signature}"), &cursor[1..]]
        {
            server.get(&format!("{list}&cursor={forged}")).refuses(422, "cursor");
        }
    }
}
