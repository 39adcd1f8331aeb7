//! Budgets, back-off, timeouts and nesting.

use std::time::Duration;

use serde_json::{Value, from_value, json};

use super::lifecycle::Moment;
use super::{FailureReason, Status, StopCause, Workflow};
use crate::access::Caller;
use crate::config::Config;
use crate::definition::Definition;
use crate::ledger::Seat;
use crate::request::Submission;
use crate::{Time, WorkflowId};

const EXIT_0: (&str, i32) = ("EssentialContainerExited", 0);
const EXIT_1: (&str, i32) = ("EssentialContainerExited", 1);
const SPOT: (&str, i32) = ("SpotInterruption", 0);
const STOPPED: (&str, i32) = ("UserInitiated", 0);

/// One workflow, and its clock.
struct Life {
    workflow: Workflow,
    definition: Definition,
    moment: Moment,
}

impl Life {
    fn new(definition: Value) -> Self {
        let workflow = json!({
            "id": WorkflowId::MIN, "version": 1, "revision": 1,
            "status": "pending", "account": "root", "definition": "job",
        });
        Self {
            workflow: from_value(workflow).unwrap(),
            definition: from_value(definition).unwrap(),
            moment: Moment { now: Time::default(), jitter: 0.0, retention: Duration::ZERO },
        }
    }

    fn wait(&mut self, time: Duration) {
        self.moment.now = self.moment.now + time;
        self.workflow.tick(self.moment.now);
    }

    fn launch(&mut self) {
        assert!(self.workflow.is_ready(), "{:?}", self.workflow);
        self.workflow.start(&self.definition, "w", 0, Seat { row: 0, fill: 1 }, self.moment.now);
    }

    fn observe(&mut self, task: Value) {
        let launch = self.workflow.launch().unwrap();
        self.workflow.observe(launch, &from_value(task).unwrap(), self.moment);
    }

    fn stop(&mut self, (stop_code, exit_code): (&str, i32)) {
        let containers = json!([{"name": "w", "exitCode": exit_code}]);
        self.observe(
            json!({"lastStatus": "STOPPED", "stopCode": stop_code, "containers": containers}),
        );
    }

    /// Makes one attempt for each of `ends`, and gives the waits between them in seconds.
    fn attempts(&mut self, ends: &[(&str, i32)]) -> Vec<u64> {
        let mut waits = Vec::new();
        for end in ends {
            self.launch();
            self.stop(*end);
            if let Some(delay) = &self.workflow.delay {
                let wait = delay.until.since(self.moment.now);
                assert_eq!(self.workflow.footprint().slot, None);
                waits.push(wait.as_secs());
                self.wait(wait);
            }
        }
        waits
    }

    fn stop_cause(&self) -> Option<StopCause> {
        self.workflow.worker.as_ref().unwrap().stop
    }

    fn result(&self) -> (Status, Option<FailureReason>) {
        (self.workflow.status, self.workflow.failure.as_ref().map(|failure| failure.reason))
    }
}

#[test]
fn own_failures_and_interruptions_have_separate_budgets_and_back_offs() {
    let failed = |reason| (Status::Failed, Some(reason));
    let (own, platform) = (failed(FailureReason::ExitCode), failed(FailureReason::Interrupted));
    let cases = [
        (json!({}), &[EXIT_1][..], &[][..], own),
        (json!({}), &[SPOT; 4], &[1, 2, 4], platform),
        (json!({"max_interruptions": 0, "max_attempts": 9}), &[SPOT], &[], platform),
        (json!({"max_attempts": 3}), &[EXIT_1; 3], &[10, 20], own),
        (json!({"max_attempts": 2, "retry_delay_seconds": 0}), &[EXIT_1; 2], &[], own),
        (json!({"max_attempts": 2}), &[SPOT, EXIT_1, SPOT, SPOT, EXIT_1], &[1, 10, 2, 4], own),
        (json!({"max_attempts": 2}), &[EXIT_1, SPOT, EXIT_0], &[10, 1], (Status::Completed, None)),
    ];
    for (definition, ends, waits, result) in cases {
        let mut life = Life::new(definition.clone());
        assert_eq!((&life.attempts(ends)[..], life.result()), (waits, result), "{definition}");
        assert_eq!(life.workflow.attempts.len(), ends.len());
    }
}

#[test]
fn doubling_ends_at_15_minutes_but_no_retry_comes_sooner_than_was_asked() {
    let cases = [
        (300, 0.0, [300, 600, 900, 900]),
        (300, 1.0, [375, 750, 900, 900]),
        (3600, 0.5, [3600, 3600, 3600, 3600]),
    ];
    for (asked, jitter, waits) in cases {
        let mut life = Life::new(json!({"max_attempts": 5, "retry_delay_seconds": asked}));
        life.moment.jitter = jitter;
        assert_eq!(life.attempts(&[EXIT_1; 5]), waits);
    }
}

#[test]
fn the_largest_budgets_do_not_overflow_the_back_off() {
    let mut life = Life::new(json!({"max_attempts": 100, "max_interruptions": 100}));
    let waits = life.attempts(&[[SPOT; 100], [EXIT_1; 100]].concat());
    assert_eq!((waits.len(), waits.iter().max()), (199, Some(&900)));
    assert_eq!(life.result(), (Status::Failed, Some(FailureReason::ExitCode)));
}

#[test]
fn a_timeout_counts_from_when_the_attempt_runs_and_is_the_workflows_own_failure() {
    // A worker that exits 0 when it is told to stop has not finished. One that was quicker has.
    let timed_out = (Status::Failed, Some(FailureReason::Timeout));
    for (end, result) in [(STOPPED, timed_out), (EXIT_0, (Status::Completed, None))] {
        let mut life = Life::new(json!({"timeout_seconds": 60}));
        life.launch();
        life.wait(Duration::from_secs(100));
        life.observe(json!({"lastStatus": "RUNNING"}));
        life.wait(Duration::from_millis(59_999));
        assert_eq!(life.stop_cause(), None);
        life.wait(Duration::from_millis(1));
        assert_eq!(life.stop_cause(), Some(StopCause::TimedOut));
        assert!(life.workflow.footprint().slot.is_some());
        life.stop(end);
        assert_eq!(life.result(), result);
    }
}

#[test]
fn a_task_that_never_runs_is_stopped_on_the_platforms_budget() {
    let mut life = Life::new(json!({}));
    life.launch();
    life.observe(json!({"lastStatus": "PENDING"}));
    life.wait(Duration::from_mins(20));
    assert_eq!(life.stop_cause(), Some(StopCause::NeverStarted));
    life.stop(STOPPED);
    let reason = life.workflow.attempts[0].failure.as_ref().unwrap().reason;
    assert_eq!((life.workflow.status, reason), (Status::Pending, FailureReason::FailedToStart));
}

#[test]
fn a_refused_launch_uses_no_try_unless_it_may_have_been_sent_twice() {
    let mut life = Life::new(json!({"max_interruptions": 0}));
    for resent in [false, false, true] {
        life.launch();
        let launch = life.workflow.launch().unwrap();
        if resent {
            life.workflow.mark_resent(launch);
        }
        life.workflow.first_send_refused(launch, life.moment);
        assert_eq!(life.workflow.attempts.len(), usize::from(resent));
        assert_eq!(life.workflow.footprint().slot.is_some(), resent);
    }
}

#[test]
fn a_cancelled_attempt_is_not_retried_however_it_ends() {
    for end in [EXIT_0, EXIT_1, SPOT, STOPPED] {
        let mut life = Life::new(json!({"max_attempts": 5}));
        life.launch();
        life.workflow.cancel(life.moment);
        assert_eq!(life.workflow.status, Status::Cancelling);
        life.stop(end);
        assert_eq!(life.result(), (Status::Cancelled, None));
    }
}

#[test]
fn a_family_nests_at_most_16_deep_however_starts_is_edited() {
    let mut life = Life::new(json!({"starts": ["job"]}));
    let body = Submission::of(life.workflow.definition.clone());
    let child_of = |parent: &Workflow| {
        let caller = Caller::Worker(parent.clone().into());
        Workflow::requested(&Config::default(), &caller, &body, WorkflowId::MIN)
    };
    for _ in 0..16 {
        life.launch();
        life.workflow = child_of(&life.workflow).unwrap();
    }
    life.launch();
    assert!(child_of(&life.workflow).unwrap_err().detail.contains("16 levels"));
}
