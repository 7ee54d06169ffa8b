//! What an observer may decide where MPI leaves a choice.
//!
//! Unless it allows buffering, a standard send is *held* until it is received, and a collective until all
//! its ranks have come. When nothing else can happen, the observer is told, and all that is held is let go.

use std::time::{Duration, Instant};

use raddle_mpi_table::constants::ANY_SOURCE;
use raddle_rank_link::tell;
use raddle_rank_link::watch::{Span, Touch};

use crate::arguments::{Plain, Pointer};
use crate::deadlock::{Outlook, Standstill};
use crate::observer::{Caller, Event};
use crate::rank::Rank;
use crate::traffic::{Block, Envelope};
use crate::world::{Failure, World};

/// How long the other ranks go on after one has failed, so that they can be seen to fail too.
const AFTERMATH: Duration = Duration::from_millis(500);

pub trait Steering {
    fn allows_buffering(&self, caller: Caller) -> bool;

    /// The source that the next receive or probe with this wildcard is to take.
    fn source_for(&self, caller: Caller, pattern: Envelope) -> Option<i32>;

    /// What the rank is to watch when this call has returned.
    fn spans_to_watch(&self, caller: Caller) -> Vec<Span>;

    /// The rank cannot do that.
    fn cannot_watch(&self);
}

// SAFETY: both are integers with no padding between them.
unsafe impl Plain for Span {}
// SAFETY: as above.
unsafe impl Plain for Touch {}

impl World {
    pub(crate) fn tell_of(&self, standstill: &Standstill) {
        self.observer
            .inspect(|observer| observer.notice(Caller::default(), &Event::Stuck(standstill)));
    }

    /// Returns whether anything was held.
    #[cold]
    pub(crate) fn let_go(&self, outlook: Outlook) -> bool {
        if self.steering.is_none()
            || self.deadline.get().is_some()
            || !self.traffic.borrow().holds_any()
        {
            return false;
        }
        self.tell_of(&Standstill::new(self, outlook));
        self.contexts.borrow().iter().for_each(|context| context.meetings.borrow().forget_held());
        let outcome = self.traffic.borrow_mut().let_go();
        if let Err(error) = outcome {
            self.ranks()[error.bad_rank().unwrap_or(0) as usize].spawn(None, async move |rank| {
                Box::pin(rank.raise(error, None)).await;
            });
        }
        true
    }
}

impl Rank {
    /// Whether this call's standard send or collective gets buffering, if that is steered.
    #[inline(always)]
    pub(crate) fn gets_buffering(&self) -> Option<bool> {
        self.world.steering.map(|steering| steering.allows_buffering(self.caller()))
    }

    #[inline(always)]
    pub(crate) fn steered(&self, pattern: Envelope) -> Envelope {
        let steering = self.world.steering.filter(|_| pattern.source == ANY_SOURCE);
        let source = steering.and_then(|steering| steering.source_for(self.caller(), pattern));
        Envelope { source: source.unwrap_or(pattern.source), ..pattern }
    }

    pub(crate) async fn watch(&self, steering: &dyn Steering, spans: Vec<Span>) {
        let room = self.tell(tell::WATCH, &[spans.len() as u64]).await;
        if self.set_all(Pointer::new(room), &spans).is_err() {
            steering.cannot_watch();
        }
    }

    /// Ends the run for an error of the rank's.
    pub(crate) async fn fail<T>(&self, failure: Failure) -> T {
        if self.world.steering.is_none() {
            return self.end_run(failure).await;
        }
        let _ = self.world.verdict.set(failure);
        let _ = self.world.deadline.set(Instant::now() + AFTERMATH);
        self.traffic().block(self.strand, Block::Other);
        std::future::pending().await
    }
}
