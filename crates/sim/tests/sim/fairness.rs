use std::time::Duration;

use serde_json::{Value, json};
use weir_sim::{Setup, simulate};

use crate::{leaf, set_up};

/// Tenant `a`'s worker time over tenant `b`'s, while both have a backlog.
fn worker_time_ratio(cap: i64, accounts: &[(&str, Value)], backlog: Vec<Value>) -> f64 {
    simulate(Setup::with_cap(cap), async |cloud| {
        set_up(&cloud, accounts).await;
        cloud.set_account("root", json!({"paused": true})).await.unwrap();
        cloud.submit(backlog).await;
        cloud.set_account("root", json!({"paused": false})).await.unwrap();
        tokio::time::sleep(Duration::from_secs(240)).await;

        let (workflows, now) = (cloud.workflows(), cloud.now());
        let [a, b] = ["a", "b"].map(|tenant| {
            let own = workflows.iter().filter(|workflow| workflow.account.tenant() == tenant);
            assert!(own.clone().any(|workflow| workflow.is_ready()), "{tenant} ran out of work");
            let attempts = own.flat_map(|workflow| &workflow.attempts);
            attempts
                .map(|attempt| attempt.ended_at.unwrap_or(now).since(attempt.launched_at))
                .sum::<Duration>()
        });
        a.div_duration_f64(b)
    })
}

#[test]
fn weights_three_and_one_split_worker_time_three_to_one() {
    let accounts = [("a", json!({"weight": 3})), ("b", json!({}))];
    let ratio = worker_time_ratio(
        8,
        &accounts,
        [vec![leaf("a", 9000); 200], vec![leaf("b", 23_000); 60]].concat(),
    );
    assert!((ratio / 3.0 - 1.0).abs() < 0.05, "{ratio}");
}

#[test]
fn sub_accounts_priority_and_backlog_gain_a_tenant_nothing() {
    let accounts = ["a", "a.x", "a.y", "a.y.z", "b"]
        .map(|path| (path, json!({"weight": if path.len() > 1 { 1000 } else { 1 }})));
    let greedy = (0..600).map(|index| {
        let mut body = leaf(accounts[index % 4].0, 12_000);
        body["priority"] = json!(100);
        body
    });
    let ratio =
        worker_time_ratio(8, &accounts, greedy.chain(vec![leaf("b", 12_000); 100]).collect());
    assert!((ratio - 1.0).abs() < 0.05, "{ratio}");
}

#[test]
fn a_flood_of_due_timers_does_not_hold_up_one_that_falls_due_after_it() {
    simulate(Setup::with_cap(1), async |cloud| {
        set_up(&cloud, &[("flood", json!({"paused": true})), ("quiet", json!({}))]).await;
        let due = cloud.now() + Duration::from_secs(50);
        let delayed =
            |account, due| json!({"definition": "leaf", "account": account, "not_before": due});
        cloud.submit(vec![delayed("flood", due); 4000]).await;
        let due = due + Duration::from_millis(100);
        let id = cloud.submit(vec![delayed("quiet", due)]).await[0];
        cloud.until_ended(|workflow| workflow.id == id).await.unwrap();
        let late = cloud.workflows().pop().unwrap().attempts[0].launched_at.since(due);
        assert!(late < Duration::from_secs(1), "it was {late:?} late");
    });
}
