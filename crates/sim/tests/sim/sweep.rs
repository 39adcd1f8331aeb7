//! The sweep goes on past whatever it cannot mend.

use std::time::Duration;

use serde_json::json;
use weir_core::workflow::Status;
use weir_engine::Signal;
use weir_sim::{Fault, Faults, Function, Setup, simulate};

use crate::{leaf, set_up, until};

#[test]
fn a_damaged_workflow_does_not_keep_the_sweep_from_the_others() {
    simulate(Setup::with_cap(3), async |cloud| {
        set_up(&cloud, &[]).await;
        let ids = cloud.submit(vec![leaf("root", 10_000); 5]).await;
        until(&cloud, |all| all[..3].iter().all(|each| each.status == Status::Running)).await;
        cloud.damage(ids[0]);
        cloud.set_faults(Faults::only(Fault::EventLost, 1.0));

        cloud.until_ended(|workflow| workflow.id != ids[0]).await.unwrap();
        assert!(cloud.workflows()[1..].iter().all(|each| each.status == Status::Completed));
    });
}

#[test]
fn a_damaged_workflow_blocks_no_lane_and_keeps_no_dispatcher_busy() {
    simulate(Setup::with_cap(1), async |cloud| {
        set_up(&cloud, &[("acme", json!({"paused": true}))]).await;
        let mut bodies = vec![leaf("acme", 0); 4];
        bodies[1]["not_before"] = json!(cloud.now() + Duration::from_secs(5));
        let ids = cloud.submit(bodies).await;
        ids[..2].iter().for_each(|id| cloud.damage(*id));
        cloud.set_account("acme", json!({"paused": false})).await.unwrap();
        until(&cloud, |all| all[2..].iter().all(|each| each.status == Status::Completed)).await;

        tokio::time::sleep(Duration::from_mins(1)).await;
        let calls = || [Function::Dispatch, Function::Reconcile].map(|of| cloud.table_calls_of(of));
        let before: u64 = calls().iter().sum();
        tokio::time::sleep(Duration::from_mins(10)).await;
        let made = calls().iter().sum::<u64>() - before;
        assert!(made < 400, "{made} calls in ten minutes of rest");
    });
}

#[test]
fn an_outage_that_outlasts_the_sdks_retries_loses_nothing() {
    simulate(Setup::with_cap(3), async |cloud| {
        set_up(&cloud, &[]).await;
        let ids = cloud
            .submit([vec![leaf("root", 36_000_000); 3], vec![leaf("root", 1000); 12]].concat())
            .await;
        until(&cloud, |all| all[..3].iter().all(|each| each.status == Status::Running)).await;
        cloud.set_faults(Faults::only(Fault::ServerError, 0.7));
        for id in &ids[..3] {
            cloud.cancel(*id).await.unwrap();
        }
        tokio::time::sleep(Duration::from_mins(15)).await;
        cloud.set_faults(Faults::default());

        cloud.until_settled().await.unwrap();
        assert!(cloud.coverage().signals.contains_key(&Signal::SweepErrors));
        assert!(
            cloud.workflows()[3..]
                .iter()
                .all(|each| (each.status, each.attempts.len()) == (Status::Completed, 1))
        );
    });
}
