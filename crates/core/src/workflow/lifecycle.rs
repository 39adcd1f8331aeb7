//! The workflow state machine.
//!
//! Each step changes nothing if it does not apply, so any of them may run twice, late or out of
//! order.

use std::time::Duration;

use super::{
    Attempt, Delay, DelayCause, Failure, FailureReason, Family, Rank, Status, StopCause, Worker,
    Workflow,
};
use crate::definition::Definition;
use crate::ledger::Seat;
use crate::task::{Task, TaskState};
use crate::{LaunchId, Time, backoff};

const RETRY_DELAY_MAX: Duration = Duration::from_mins(15);
/// A `clientToken` lives for at least an hour. Past this, a launch is searched for instead.
pub const RESEND_WINDOW: Duration = Duration::from_mins(10);
/// By now ECS's eventually consistent reads show any task of a launch; it advises 5 minutes.
pub const VISIBLE_AFTER: Duration = Duration::from_mins(17);
/// ECS shows a stopped task for at least an hour, so until then "not found" means "never began".
const VISIBLE_UNTIL: Duration = Duration::from_mins(55);
/// Ample for pulling a large image.
const START_TIMEOUT: Duration = Duration::from_mins(20);

/// The circumstances of a step.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub now: Time,
    /// From 0 to 1.
    pub jitter: f64,
    pub retention: Duration,
}

impl Workflow {
    /// Takes a slot, before `RunTask`.
    pub fn start(
        &mut self,
        definition: &Definition,
        container: &str,
        height: i32,
        seat: Seat,
        now: Time,
    ) {
        self.status = Status::Starting;
        self.launches += 1;
        self.seat = Some(seat);
        self.rank.get_or_insert_with(|| Rank { height, starts: definition.starts.clone() });
        let container = container.to_owned();
        self.worker =
            Some(Box::new(Worker { definition: definition.clone(), resent: false, stop: None }));
        self.attempts.push(Attempt {
            task: None,
            task_definition: None,
            container,
            launched_at: now,
            started_at: None,
            ended_at: None,
            failure: None,
        });
    }

    /// Steps out of the lane, so as not to block it, until the definition may have been mended.
    pub fn set_aside(&mut self, message: &str, now: Time) {
        if self.is_ready() {
            self.delay = Some(Delay {
                until: next_look(self.submitted_at(), now),
                cause: DelayCause::Unlaunchable(super::clip_message(message)),
            });
        }
    }

    /// Ends a workflow whose submit crossed the deletion of its account or definition.
    pub fn fail_as_orphan(&mut self, moment: Moment) {
        if self.status == Status::Pending {
            let message = "its account or definition was deleted while it was being submitted";
            self.end(
                Status::Failed,
                Some(Failure::new(FailureReason::FailedToStart, message)),
                moment,
            );
        }
    }

    /// Whether `launch` is current, and ECS has yet to name its task.
    pub fn awaits_task(&self, launch: LaunchId) -> bool {
        self.launch() == Some(launch) && self.live_task().is_none()
    }

    /// Notes that the request is about to be sent by someone other than its first sender.
    pub fn mark_resent(&mut self, launch: LaunchId) {
        let awaited = self.awaits_task(launch);
        if let Some(worker) = self.worker.as_mut().filter(|_| awaited) {
            worker.resent = true;
        }
    }

    /// ECS turned down the first send, which proves that nothing began unless there was another.
    pub fn first_send_refused(&mut self, launch: LaunchId, moment: Moment) {
        if self.worker.as_ref().is_some_and(|worker| !worker.resent) {
            self.never_launched(launch, moment);
        }
    }

    /// Nothing began, so this was no attempt, and the workflow keeps its place in line.
    pub fn never_launched(&mut self, launch: LaunchId, moment: Moment) {
        if !self.awaits_task(launch) {
            return;
        }
        self.attempts.pop();
        if self.attempts.is_empty() {
            self.rank = None;
        }
        match self.status {
            Status::Cancelling => self.end(Status::Cancelled, None, moment),
            _ => self.requeue(None),
        }
    }

    /// ECS knows of no task for `launch`, neither running nor stopped, as of `searched_at`.
    pub fn task_not_found(&mut self, launch: LaunchId, searched_at: Time, moment: Moment) {
        let Some(attempt) = self.live_attempt().filter(|_| self.launch() == Some(launch)) else {
            return;
        };
        match searched_at.since(attempt.launched_at) {
            age if age < VISIBLE_AFTER => {}
            age if age < VISIBLE_UNTIL && attempt.task.is_none() => {
                self.never_launched(launch, moment)
            }
            _ => self.attempt_ended(
                Err(Failure::new(FailureReason::Interrupted, "ECS no longer knows the task")),
                moment,
            ),
        }
    }

    /// Whether `task` is the one that this workflow holds its worker slot for.
    pub fn owns(&self, launch: LaunchId, task: &Task) -> bool {
        self.launch() == Some(launch) && self.live_task().is_none_or(|arn| arn == task.task_arn)
    }

    /// Takes in what ECS says of a task of `launch`.
    pub fn observe(&mut self, launch: LaunchId, task: &Task, moment: Moment) {
        let owned = self.owns(launch, task);
        let Some(attempt) = self.attempts.last_mut().filter(|_| owned) else { return };
        attempt.task = Some(task.task_arn.clone());
        attempt.task_definition =
            attempt.task_definition.take().or_else(|| task.task_definition_arn.clone());
        match task.state(&attempt.container) {
            TaskState::Starting => {}
            TaskState::Stopping if task.started_at.is_none() => {}
            TaskState::Running | TaskState::Stopping => {
                attempt.started_at.get_or_insert(task.started_at.unwrap_or(moment.now));
                if self.status == Status::Starting {
                    self.status = Status::Running;
                }
            }
            TaskState::Stopped(result) => {
                attempt.started_at = attempt.started_at.or(task.started_at);
                self.attempt_ended(result, moment);
            }
        }
    }

    /// A completed or failed workflow stays as it is.
    pub fn cancel(&mut self, moment: Moment) {
        if !self.status.is_wanted() {
            return;
        }
        let Some(worker) = &mut self.worker else {
            return self.end(Status::Cancelled, None, moment);
        };
        worker.stop = Some(StopCause::Cancelled);
        self.status = Status::Cancelling;
        self.begin_cascade(moment.now);
    }

    /// Applies whatever the passing of time has made due.
    pub fn tick(&mut self, now: Time) {
        self.delay.take_if(|delay| delay.until <= now);
        let timed_out = self.deadline().is_some_and(|deadline| deadline <= now);
        let stuck = self.live_attempt().is_some_and(|attempt| {
            attempt.task.is_some()
                && attempt.started_at.is_none()
                && now.since(attempt.launched_at) >= START_TIMEOUT
        });
        if let Some(worker) = &mut self.worker {
            let cause = if timed_out {
                Some(StopCause::TimedOut)
            } else {
                stuck.then_some(StopCause::NeverStarted)
            };
            worker.stop = worker.stop.or(cause);
        }
    }

    /// Whether anything hangs on the end of its last sub-workflow.
    pub fn needs_settling(&self) -> bool {
        self.awaits_children() || self.cascade_at.is_some()
    }

    /// Goes on, now that all its sub-workflows have ended.
    pub fn settle(&mut self, family: Family, moment: Moment) {
        self.cascade_at = None;
        if !self.awaits_children() {
            return;
        }
        if family.fatal == 0 {
            return self.end(Status::Completed, None, moment);
        }
        let message = format!("{} of its sub-workflows failed", family.fatal);
        self.end(Status::Failed, Some(Failure::new(FailureReason::ChildFailed, &message)), moment);
        self.cascade_at = None;
    }

    pub fn postpone_cascade(&mut self, Moment { now, .. }: Moment) {
        self.cascade_at = self.cascade_at.and(Some(next_look(self.ended_at.unwrap_or(now), now)));
    }

    /// When the running attempt times out.
    pub(super) fn deadline(&self) -> Option<Time> {
        let worker = self.worker.as_ref().filter(|worker| worker.stop.is_none())?;
        Some(
            self.live_attempt()?.started_at?
                + Duration::from_secs(crate::bound(worker.definition.timeout_seconds)?),
        )
    }

    fn attempt_ended(&mut self, result: Result<(), Failure>, moment: Moment) {
        let (Some(worker), Some(attempt)) = (self.worker.take(), self.attempts.last_mut()) else {
            return;
        };
        attempt.ended_at = Some(moment.now);
        if self.status == Status::Cancelling {
            return self.end(Status::Cancelled, None, moment);
        }
        attempt.failure = result.err().map(|failure| worker.explain(failure));
        match attempt.failure.clone() {
            None if self.may_have_children() => self.status = Status::Running,
            None => self.end(Status::Completed, None, moment),
            Some(failure) => {
                match self.retry_delay(&worker.definition, failure.reason, moment.jitter) {
                    Some(delay) => self.requeue((!delay.is_zero()).then_some(moment.now + delay)),
                    None => self.end(Status::Failed, Some(failure), moment),
                }
            }
        }
    }

    /// The wait before the next try, unless the budget for this kind of failure is spent.
    fn retry_delay(
        &self,
        definition: &Definition,
        reason: FailureReason,
        jitter: f64,
    ) -> Option<Duration> {
        let failures = self.attempts.iter().filter_map(|attempt| attempt.failure.as_ref());
        let earlier = failures
            .filter(|each| each.reason.is_platforms_fault() == reason.is_platforms_fault())
            .count()
            - 1;
        let (retries, asked, jitter) = if reason.is_platforms_fault() {
            (definition.max_interruptions, Duration::from_secs(1), 0.0)
        } else {
            let asked = Duration::from_secs(definition.retry_delay_seconds.unsigned_abs());
            (definition.max_attempts - 1, asked, jitter)
        };
        // Neither the jitter nor the cap lets a retry come sooner than was asked.
        let (first, longest) = (asked.mul_f64(1.0 + jitter / 4.0), RETRY_DELAY_MAX.max(asked));
        ((earlier as i64) < retries).then(|| backoff(first, earlier as u32, longest))
    }

    fn requeue(&mut self, until: Option<Time>) {
        self.status = Status::Pending;
        self.delay = until.map(|until| Delay { until, cause: DelayCause::Retry });
        (self.worker, self.seat) = (None, None);
    }

    fn end(&mut self, status: Status, failure: Option<Failure>, moment: Moment) {
        if self.status.is_wanted() && status != Status::Completed {
            self.begin_cascade(moment.now);
        }
        (self.status, self.failure) = (status, failure);
        (self.worker, self.seat, self.delay) = (None, None, None);
        self.ended_at = Some(moment.now);
        self.expires_at = Some(moment.now + moment.retention);
    }

    fn begin_cascade(&mut self, now: Time) {
        self.cascade_at = self.may_have_children().then_some(now);
    }
}

/// When to look again at what has been awaited `since` then: the longer the wait, the less often.
fn next_look(since: Time, now: Time) -> Time {
    now + (now.since(since) / 4).clamp(Duration::from_secs(1), Duration::from_mins(5))
}

impl Worker {
    /// ECS reports a task that weir stopped as stopped by a user; this gives the real cause.
    fn explain(&self, failure: Failure) -> Failure {
        let (reason, message) = match self.stop {
            Some(StopCause::TimedOut) => (
                FailureReason::Timeout,
                format!("it ran for more than {} s", self.definition.timeout_seconds),
            ),
            Some(StopCause::NeverStarted) => (
                FailureReason::FailedToStart,
                format!("it did not start within {} s", START_TIMEOUT.as_secs()),
            ),
            _ => return failure,
        };
        Failure { reason, message, ..failure }
    }
}
