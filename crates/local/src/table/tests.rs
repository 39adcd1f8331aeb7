use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;

fn call(table: &mut Table, operation: &str, mut body: Value) -> (u16, Value) {
    body["TableName"] = "weir".into();
    let reply = table.call(operation, body.to_string().as_bytes());
    (reply.status, serde_json::from_slice(&reply.body).unwrap())
}

fn created(mut table: Table) -> Table {
    let key_schema = |hash, range| {
        json!([
            {"AttributeName": hash, "KeyType": "HASH"},
            {"AttributeName": range, "KeyType": "RANGE"},
        ])
    };
    let text = |name| json!({"AttributeName": name, "AttributeType": "S"});
    let schema = json!({
        "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": key_schema("pk", "sk"),
        "AttributeDefinitions": (["pk", "sk", "kind", "id"].map(text)),
        "GlobalSecondaryIndexes": [{
            "IndexName": "by_kind",
            "KeySchema": key_schema("kind", "id"),
            "Projection": {"ProjectionType": "INCLUDE", "NonKeyAttributes": ["name"]},
        }],
    });
    assert_eq!(call(&mut table, "CreateTable", schema).0, 200);
    table
}

fn put(table: &mut Table, pk: &str, sk: &str, mut item: Value) {
    item["pk"] = json!({"S": pk});
    item["sk"] = json!({"S": sk});
    assert_eq!(call(table, "PutItem", json!({"Item": item})).0, 200);
}

fn add(table: &mut Table, token: &str, amount: &str) -> (u16, Value) {
    let update = json!({
        "TableName": "weir",
        "Key": {"pk": {"S": "a"}, "sk": {"S": "count"}},
        "UpdateExpression": "ADD n :n",
        "ExpressionAttributeValues": {":n": {"N": amount}},
    });
    let body = json!({"ClientRequestToken": token, "TransactItems": [{"Update": update}]});
    call(table, "TransactWriteItems", body)
}

fn items(table: &mut Table) -> Value {
    call(table, "Scan", json!({})).1["Items"].take()
}

#[test]
fn a_request_token_is_replayed_in_memory() {
    let mut table = created(Table::in_memory().unwrap());
    assert_eq!(add(&mut table, "t", "1").0, 200);
    assert_eq!(add(&mut table, "t", "1").0, 200);
    assert_eq!(add(&mut table, "t", "5").1["__type"], "IdempotentParameterMismatchException");
    assert_eq!(items(&mut table)[0]["n"]["N"], "1");
}

#[test]
fn no_request_token_is_kept_on_disk() {
    let folder = tempfile::tempdir().unwrap();
    let mut table = created(Table::on_disk(&folder.path().join("table")).unwrap());
    add(&mut table, "t", "1");
    add(&mut table, "t", "1");
    assert_eq!(items(&mut table)[0]["n"]["N"], "2");
}

#[test]
fn reads_from_the_rows_give_what_dynoxide_gives() {
    let folder = tempfile::tempdir().unwrap();
    let on_disk = Table::on_disk(&folder.path().join("table")).unwrap();
    let mut tables = [on_disk, Table::in_memory().unwrap()].map(created);
    let names = ["a", "b \"é\"", "b\\", "~", "\u{1f600}"];
    for table in &mut tables {
        for (n, (pk, sk)) in names.iter().flat_map(|pk| names.map(|sk| (pk, sk))).enumerate() {
            let id = format!("{:02}", n * 7 % 25);
            let item =
                json!({"kind": {"S": pk}, "id": {"S": id}, "name": {"S": sk}, "n": {"N": "1"}});
            put(table, pk, sk, item);
        }
    }
    let mut compare = |operation, request: Value, fields: &[&str]| {
        let [lean, strict] = tables.each_mut().map(|table| call(table, operation, request.clone()));
        assert_eq!((lean.0, strict.0), (200, 200), "{request}: {} {}", lean.1, strict.1);
        for field in fields {
            assert_eq!(lean.1[field], strict.1[field], "{field} of {request}");
        }
    };
    for name in names.into_iter().chain(["absent"]) {
        let (text, key) = (json!({"S": name}), |sk| json!({"pk": {"S": name}, "sk": {"S": sk}}));
        compare("GetItem", json!({"Key": key("~")}), &["Item"]);
        let keys = json!({"weir": {"Keys": [key("a"), key("absent"), key("~")]}});
        compare("BatchGetItem", json!({"RequestItems": keys}), &["Responses"]);

        let bounded = |order| {
            json!({
                "KeyConditionExpression": format!("pk = :pk AND sk {order} :sk"),
                "ExpressionAttributeValues": {":pk": {"S": "a"}, ":sk": text},
            })
        };
        let whole = json!({"KeyConditionExpression": "pk = :pk", "ExpressionAttributeValues": {":pk": text}});
        let indexed = json!({
            "IndexName": "by_kind",
            "KeyConditionExpression": "kind = :kind AND id BETWEEN :low AND :high",
            "ExpressionAttributeValues": {":kind": text, ":low": {"S": "03"}, ":high": {"S": "21"}},
        });
        let mut filtered = indexed.clone();
        filtered["FilterExpression"] = "#name = :name".into();
        filtered["ExpressionAttributeNames"] = json!({"#name": "name"});
        filtered["ExpressionAttributeValues"][":name"] = json!({"S": names[1]});
        let mut counted = bounded("<");
        counted["Select"] = "COUNT".into();
        for mut query in [whole, bounded("<"), bounded(">"), indexed, filtered, counted] {
            let fields = ["Count", "LastEvaluatedKey", "Items"];
            let fields = &fields[..if query["Select"].is_null() { 3 } else { 2 }];
            for (limit, is_forward) in (1..=6).flat_map(|limit| [(limit, true), (limit, false)]) {
                (query["Limit"], query["ScanIndexForward"]) = (limit.into(), is_forward.into());
                compare("Query", query.clone(), fields);
            }
        }
    }
}

#[test]
fn a_transaction_of_101_actions_is_refused() {
    let mut table = created(Table::in_memory().unwrap());
    let put = |n| {
        let item = json!({"pk": {"S": format!("{n}")}, "sk": {"S": "x"}});
        json!({"Put": {"TableName": "weir", "Item": item}})
    };
    let body = json!({"TransactItems": (0..101).map(put).collect::<Vec<_>>()});
    assert_eq!(call(&mut table, "TransactWriteItems", body).0, 400);
}

#[test]
fn the_stream_keeps_workflow_changes_until_they_are_trimmed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("table");
    let mut table = created(Table::on_disk(&path).unwrap());
    put(&mut table, "unheard", "workflow", json!({"doc": {"S": "0"}}));
    table.set_stream("weir", true).unwrap();
    put(&mut table, "a", "workflow", json!({"doc": {"S": "1"}}));
    put(&mut table, "a", "input", json!({"doc": {"S": "other"}}));
    put(&mut table, "a", "workflow", json!({"doc": {"S": "2"}}));
    drop(table);

    let table = Table::on_disk(&path).unwrap();
    let first = table.read_stream(2).unwrap().unwrap();
    assert_eq!(first.changes, [Change { old: None, new: "1".into() }]);
    table.trim_stream(&first).unwrap();
    let second = table.read_stream(2).unwrap().unwrap();
    assert_eq!(second.changes, [Change { old: Some("1".into()), new: "2".into() }]);
    table.trim_stream(&second).unwrap();
    assert!(table.read_stream(2).unwrap().is_none());
}

#[test]
fn finding_the_next_sequence_number_does_not_scan_the_stream() {
    let mut table = created(Table::in_memory().unwrap());
    table.set_stream("weir", true).unwrap();
    put(&mut table, "a", "workflow", json!({}));
    let next_number = "EXPLAIN QUERY PLAN SELECT MAX(CAST(sequence_number AS INTEGER))
        FROM _stream_records WHERE table_name = 'weir'";
    let plan: String = table.storage.conn().query_row(next_number, [], |row| row.get(3)).unwrap();
    assert!(plan.contains("INDEX stream_sequence"), "{plan}");
}

#[test]
fn a_sweep_deletes_only_expired_items_across_pages() {
    let mut table = created(Table::in_memory().unwrap());
    put(&mut table, "kept", "for ever", json!({}));
    for n in 0..600 {
        put(&mut table, &format!("old {n}"), "x", json!({"expires": {"N": "99"}}));
    }
    put(&mut table, "kept", "for now", json!({"expires": {"N": "101"}}));

    let mut cursor = Some(SweepCursor::default());
    while let Some(page) = cursor {
        cursor = table.sweep_expired("weir", page, Timestamp::from_second(100).unwrap()).unwrap();
    }
    let left = items(&mut table);
    assert_eq!(left.as_array().unwrap().len(), 2);
    assert!(left.as_array().unwrap().iter().all(|item| item["pk"]["S"] == "kept"));
}
