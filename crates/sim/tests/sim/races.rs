use std::time::Duration;

use serde_json::json;
use weir_core::json::Json;
use weir_core::workflow::{Status, Workflow};
use weir_engine::Signal;
use weir_sim::{Fault, Faults, Function, Setup, simulate};

use crate::{leaf, parent, set_up, until};

/// The most of these workflows that ran at once, by the times that ECS gave their tasks.
fn peak(workflows: &[Workflow], counts: impl Fn(&Workflow) -> bool, ms: u64) -> usize {
    let starts: Vec<_> = workflows
        .iter()
        .filter(|workflow| counts(workflow))
        .filter_map(Workflow::started_at)
        .collect();
    let running_at = |time| {
        starts
            .iter()
            .filter(|start| (**start..**start + Duration::from_millis(ms)).contains(time))
            .count()
    };
    starts.iter().map(running_at).max().unwrap()
}

#[test]
fn racing_dispatchers_reach_each_limit_and_pass_none() {
    const MS: u64 = 30_000;
    simulate(Setup::with_cap(9), async |cloud| {
        let accounts = [
            ("total", json!({"limits": {"concurrent_workflows": 3}})),
            ("system", json!({"limits": {"system_workflows": {"leaf": 2}}})),
            ("owner", json!({})),
            ("free", json!({})),
        ];
        set_up(&cloud, &accounts).await;
        cloud.set_definition("owner", "own", json!({"limit": 1})).await.unwrap();
        let rates = [(Fault::RacingDispatchers, 1.0), (Fault::TornTransaction, 0.5)];
        cloud.set_faults(Faults { rates: rates.into(), at_call: None });

        let clients = (0..16).map(async |client| {
            for round in 0..4 {
                let mut body = leaf(accounts[(client + round) % 4].0, MS);
                body["definition"] = json!(if body["account"] == "owner" { "own" } else { "leaf" });
                cloud.submit(vec![body]).await;
            }
        });
        futures::future::join_all(clients).await;
        cloud.until_settled().await.unwrap();

        let workflows = cloud.workflows();
        assert_eq!(workflows.len(), 64);
        assert!(
            workflows.iter().all(
                |workflow| (workflow.status, workflow.attempts.len()) == (Status::Completed, 1)
            )
        );
        let peaks = ["total", "system", "owner"]
            .map(|account| peak(&workflows, |workflow| workflow.account.as_str() == account, MS));
        assert_eq!((peaks, cloud.peak_tasks()), ([3, 2, 1], 9));
        assert!(cloud.coverage().signals[&Signal::StalePlans] > 0, "the dispatchers never met");
    });
}

#[test]
fn a_tenant_that_edits_without_pause_starves_nobody() {
    simulate(Setup::with_cap(1), async |cloud| {
        set_up(&cloud, &[("editor", json!({})), ("quiet", json!({}))]).await;
        let editor = cloud.spawn(async |cloud| {
            for weight in (1..=1000).cycle() {
                cloud.set_account("editor", json!({"weight": weight})).await.unwrap();
            }
        });
        cloud.submit([vec![leaf("editor", 0); 20], vec![leaf("quiet", 0); 3]].concat()).await;
        cloud.until_ended(|workflow| workflow.account.as_str() == "quiet").await.unwrap();
        editor.abort();
        cloud.until_settled().await.unwrap();
    });
}

#[test]
fn a_cascade_survives_crashes_and_children_that_are_still_being_submitted() {
    for seed in 0..6 {
        simulate(Setup { seed, ..Setup::with_cap(3) }, async |cloud| {
            set_up(&cloud, &[]).await;
            let id = cloud.submit(vec![parent(900, 36_000_000)]).await[0];
            while cloud.workflows().len() < 100 {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            cloud.set_faults(Faults::only(Fault::KillAfter, 0.1));
            cloud.cancel(id).await.unwrap();
            cloud.until_ended(|_| true).await.unwrap();
            cloud.set_faults(Faults::default());
            cloud.until_settled().await.unwrap();

            let workflows = cloud.workflows();
            assert!(workflows.len() < 901, "the cancel came after the last submit");
            assert!(workflows.iter().all(|workflow| workflow.status == Status::Cancelled));
        });
    }
}

#[test]
fn a_refused_launch_keeps_its_place_says_why_and_uses_no_try() {
    for (fault, reason) in
        [(Fault::NoCapacity, "capacity"), (Fault::LaunchRejected, "launch_error")]
    {
        simulate(Setup::with_cap(1), async |cloud| {
            set_up(&cloud, &[]).await;
            cloud.set_faults(Faults::only(fault, 1.0));
            let ids = cloud.submit(vec![leaf("root", 0); 2]).await;
            until(&cloud, |all| all[0].launches > 8 && all[0].is_ready()).await;

            let read = cloud.invoke(Function::Api, async |engine| {
                engine.get(&engine.platform().await?, ids[0], 0.0).await
            });
            let waiting = read.await.unwrap().unwrap().waiting.unwrap();
            assert_eq!((waiting.reason.to_string().as_str(), waiting.position), (reason, Some(1)));

            cloud.set_faults(Faults::default());
            cloud.until_settled().await.unwrap();
            let workflows = cloud.workflows();
            assert!(workflows.iter().all(
                |workflow| (workflow.status, workflow.attempts.len()) == (Status::Completed, 1)
            ));
            assert!(workflows[0].started_at() < workflows[1].started_at());
        });
    }
}

#[test]
fn an_ended_workflow_and_its_payloads_are_gone_after_retention() {
    simulate(Setup { retention_days: 1, ..Setup::with_cap(1) }, async |cloud| {
        set_up(&cloud, &[]).await;
        cloud
            .submit(vec![
                json!({"definition": "leaf", "input": [1], "parameters": {"reports": true}}),
            ])
            .await;
        cloud.until_settled().await.unwrap();
        assert_eq!(cloud.workflow_items(), 3);
        cloud.skip(Duration::from_hours(24)).await;
        until(&cloud, |_| cloud.workflow_items() == 0).await;
    });
}

#[test]
fn a_ceiling_is_first_split_under_200_submits_a_second_without_failing_any() {
    let figures = weir_sim::profile::submit_rate(3);
    assert!(figures[0].1.ends_with(" 0 failed"), "{figures:?}");
}

#[test]
fn a_backlog_that_no_longer_fits_its_definition_blocks_nothing_and_is_mended_with_it() {
    simulate(Setup::with_cap(1), async |cloud| {
        set_up(&cloud, &[]).await;
        cloud.set_definition("root", "leaf", json!({"paused": true})).await.unwrap();
        cloud.submit(vec![leaf("root", 0); 150]).await;
        cloud
            .set_definition(
                "root",
                "leaf",
                json!({"paused": false, "command": ["run", "{{file}}"]}),
            )
            .await
            .unwrap();
        let (began, fit) = (
            cloud.now(),
            cloud.submit(vec![json!({"definition": "leaf", "parameters": {"file": "a"}})]).await[0],
        );
        cloud.until_ended(|workflow| workflow.id == fit).await.unwrap();
        assert!(cloud.now().since(began).as_secs() < 10);

        cloud.set_definition("root", "leaf", json!({"command": ["run"]})).await.unwrap();
        cloud.until_settled().await.unwrap();
        assert!(cloud.workflows().iter().all(|workflow| workflow.status == Status::Completed));
    });
}

#[test]
fn a_submit_that_crosses_the_deletion_of_its_definition_ends_and_leaks_nothing() {
    simulate(Setup::with_cap(3), async |cloud| {
        set_up(&cloud, &[]).await;
        let crossed = cloud.invoke(Function::Submit, async |engine| {
            let (by, name) = (engine.platform().await?, "parent".parse().unwrap());
            engine.delete_definition(&by, by.caller.account(), &name).await?;
            engine.submit(&by, weir_core::request::Submission::of(name)).await
        });
        crossed.await.unwrap().unwrap();
        cloud.until_settled().await.unwrap();
        assert_eq!(cloud.workflows()[0].status, Status::Failed);
    });
}

#[test]
fn changing_starts_lets_no_sub_workflow_pass_a_cap_that_others_fill_with_plain_work() {
    simulate(Setup::with_cap(4), async |cloud| {
        set_up(&cloud, &[]).await;
        cloud.set_definition("root", "mid", json!({"paused": true})).await.unwrap();
        cloud.set_definition("root", "top", json!({"starts": ["mid"]})).await.unwrap();
        let parameters = json!({"starts": "mid,leaf", "children": 1, "waits": true});
        cloud.submit(vec![leaf("root", 600_000); 2]).await;
        cloud.submit(vec![json!({"definition": "top", "parameters": parameters})]).await;
        until(&cloud, |all| all.len() == 4).await;

        // It now starts others, yet has to stay below its parent, at the height of plain work.
        let edit = json!({"paused": false, "starts": ["leaf"]});
        cloud.set_definition("root", "mid", edit).await.unwrap();
        cloud.until_settled().await.unwrap();
        assert_eq!((cloud.workflows().len(), cloud.peak_tasks()), (6, 4));
    });
}

#[test]
fn a_submit_that_crosses_the_deletion_of_its_account_never_reaches_the_next_of_that_path() {
    simulate(Setup::with_cap(3), async |cloud| {
        set_up(&cloud, &[("acme", json!({}))]).await;
        let mut body = leaf("acme", 0);
        body["dedupe_key"] = "same".into();
        let twin = body.clone();
        body["not_before"] = json!(cloud.now() + Duration::from_secs(30));
        let crossed = cloud.invoke(Function::Submit, async |engine| {
            let by = engine.platform().await?;
            engine.delete_account(&by, &"acme".parse().unwrap()).await?;
            engine.submit(&by, Json::of(&body).parse()?).await
        });
        let id = crossed.await.unwrap().unwrap().value.id;

        cloud.set_account("acme", json!({})).await.unwrap();
        assert!(!cloud.submit(vec![twin]).await.contains(&id));
        cloud.until_settled().await.unwrap();
        let old = &cloud.workflows()[0];
        assert_eq!((old.status, old.attempts.len()), (Status::Failed, 0));
    });
}

#[test]
fn submits_that_arrive_together_share_a_transaction_and_not_a_refusal() {
    simulate(Setup::with_cap(1), async |cloud| {
        let full = json!({"limits": {"max_active": 1}});
        set_up(&cloud, &[("free", json!({})), ("full", full)]).await;
        cloud.set_account("root", json!({"paused": true})).await.unwrap();
        let submit_all = async |bodies: Vec<serde_json::Value>| {
            let calls_before = cloud.table_calls_of(Function::Submit);
            let answers = cloud.invoke(Function::Submit, async |engine| {
                let by = engine.platform().await.unwrap();
                let submit = |body| engine.submit(&by, Json::of(body).parse().unwrap());
                futures::future::join_all(bodies.iter().map(submit)).await
            });
            let made = answers.await.unwrap().into_iter().flatten().filter(|each| each.created);
            (made.count(), cloud.table_calls_of(Function::Submit) - calls_before)
        };
        let (made, calls) = submit_all(vec![leaf("free", 0); 20]).await;
        assert!(made == 20 && calls <= 4, "{made} workflows in {calls} calls");

        let twin = json!({"definition": "leaf", "account": "free", "dedupe_key": "one"});
        let mixed = [vec![leaf("free", 0); 5], vec![leaf("full", 0); 3], vec![twin; 3]];
        assert_eq!(submit_all(mixed.concat()).await.0, 5 + 1 + 1);
        cloud.set_account("root", json!({"paused": false})).await.unwrap();
        cloud.until_settled().await.unwrap();
        assert_eq!(cloud.workflows().len(), 27);
    });
}
