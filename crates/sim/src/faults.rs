//! What can go wrong, and how often it does in one run.

use std::collections::BTreeMap;

use strum::VariantArray;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, VariantArray)]
pub enum Fault {
    /// The handler dies before a call is sent.
    KillBefore,
    /// The handler dies while a call is in flight, which still takes effect.
    KillAfter,
    /// A 500, and no effect.
    ServerError,
    /// The call takes effect, and its reply is lost.
    LostReply,
    /// A call is held up on its way, sometimes for longer than its sender waits.
    SlowCall,
    Throttle,
    Conflict,
    ShortPage,
    StaleRead,
    /// A reader sees some items of a transaction changed, and others not yet.
    TornTransaction,
    EventLost,
    EventDoubled,
    /// An event is overtaken by later ones.
    EventLate,
    EventEntryFailed,
    /// A wake-up starts several dispatchers that ignore the lease.
    RacingDispatchers,
    NoCapacity,
    LaunchRejected,
    /// `RunTask` fails for long enough that its token can no longer be trusted.
    LaunchOutage,
    TaskFailsToStart,
    TaskNeverStarts,
    SpotInterruption,
    /// A task of ours appears that weir never launched.
    StrayTask,
}

impl Fault {
    /// The chance at each occasion, in the worst runs.
    fn worst_rate(self) -> f64 {
        match self {
            Self::KillBefore | Self::KillAfter => 0.01,
            Self::ServerError
            | Self::LostReply
            | Self::SlowCall
            | Self::Throttle
            | Self::Conflict => 0.04,
            Self::LaunchOutage | Self::TaskNeverStarts | Self::StrayTask => 0.05,
            Self::LaunchRejected
            | Self::TaskFailsToStart
            | Self::SpotInterruption
            | Self::EventEntryFailed => 0.1,
            Self::EventLost
            | Self::EventDoubled
            | Self::EventLate
            | Self::NoCapacity
            | Self::ShortPage => 0.25,
            Self::StaleRead | Self::TornTransaction | Self::RacingDispatchers => 0.9,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Faults {
    pub rates: BTreeMap<Fault, f64>,
    /// One fault, at the call of this number only.
    pub at_call: Option<(Fault, u64)>,
}

impl Faults {
    /// Each fault is off in some runs, so that the others are not always hidden behind it.
    pub(crate) fn random(rng: &mut fastrand::Rng) -> Self {
        let share = if rng.u8(..12) == 0 { 0.0 } else { 0.4 + 0.6 * rng.f64() };
        let chosen: Vec<_> = Fault::VARIANTS.iter().filter(|_| rng.f64() < share).collect();
        let rates = chosen.into_iter().map(|fault| (*fault, fault.worst_rate() * rng.f64()));
        Self { rates: rates.collect(), at_call: None }
    }

    pub fn only(fault: Fault, rate: f64) -> Self {
        Self { rates: [(fault, rate)].into(), at_call: None }
    }

    pub(crate) fn are_off(&self) -> bool {
        self.rates.is_empty() && self.at_call.is_none()
    }
}
