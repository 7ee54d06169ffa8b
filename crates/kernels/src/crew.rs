//! Pinned threads that each set up their own work, and then run it together on demand.
//!
//! The caller leads, and sleeps while they work. It sends each member an order and awaits
//! each one's reply, so at most one round is under way. Members wake at different times, so they
//! meet at a gate: in round `r`, each adds one to a count and spins until that is `r` times their
//! number. A round is ordered only once all have reported that they are set up, and nothing between
//! an order and the gate can fail, so all arrive. The gate publishes no data; the channels do.
//! Closing the channels dismisses the members, who then check their results.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use raddle_topology::memory::Policy;
use raddle_topology::{CpuSet, affinity};
use raddle_trace::census::own_queued_seconds;
use rustix::time::{ClockId, clock_gettime};

use crate::sampling::Samples;
use crate::{Error, InstructionSet};

pub(crate) trait Work {
    fn run(&mut self, passes: u64);

    /// Only for work that has vectors.
    fn switch_to(&mut self, _: InstructionSet) {}

    /// Whether all the passes so far have had the right result.
    fn is_right(&mut self) -> bool;
}

/// One round.
#[derive(Clone, Copy)]
pub(crate) struct Round {
    /// From the first start to the last end.
    pub seconds: f64,
    /// The least share of its own time that a member had a CPU.
    pub cpu_share: f64,
}

struct Turn {
    start: Instant,
    end: Instant,
    cpu_time: Duration,
    /// Only if it was asked for, and the kernel tells.
    queued_seconds: Option<f64>,
}

#[derive(Clone, Copy)]
enum Order {
    Run { passes: u64, notes_queueing: bool },
    SwitchTo(InstructionSet),
}

/// Without a turn, it says that the member is ready.
type Reply = Result<Option<Turn>, String>;

pub(crate) struct Crew {
    members: Vec<(Sender<Order>, Receiver<Reply>)>,
}

impl Crew {
    /// Calls `lead` with one thread on each place, whose work is made there from its number.
    pub(crate) fn with<W: Work, T>(
        places: &[CpuSet],
        memory: Option<&Policy>,
        make: impl Fn(usize) -> Result<W, String> + Sync,
        lead: impl FnOnce(&Self) -> T,
    ) -> Result<T, Error> {
        let gate = AtomicUsize::new(0);
        let set_up = |number: usize| {
            let place = &places[number];
            affinity::bind(place)
                .map_err(|error| format!("cannot bind to CPUs {place}: {error}"))?;
            if let Some(policy) = memory {
                policy
                    .apply()
                    .map_err(|error| format!("cannot set the memory policy {policy}: {error}"))?;
            }
            make(number)
        };
        let serve = |number, orders: Receiver<Order>, replies: Sender<Reply>| {
            let mut work = set_up(number).map_err(|cause| replies.send(Err(cause))).ok()?;
            replies.send(Ok(None)).ok()?;
            let mut rounds = 0;
            for order in orders {
                let turn = match order {
                    Order::Run { passes, notes_queueing } => {
                        rounds += 1;
                        gate.fetch_add(1, Ordering::Relaxed);
                        while gate.load(Ordering::Relaxed) < rounds * places.len() {
                            // The leader, or another member, may need this CPU.
                            thread::yield_now();
                        }
                        Some(Turn::of(&mut work, passes, notes_queueing))
                    }
                    Order::SwitchTo(set) => {
                        work.switch_to(set);
                        None
                    }
                };
                replies.send(Ok(turn)).ok()?;
            }
            work.is_right().then_some(())
        };
        thread::scope(|scope| {
            let (mut crew, mut threads) = (Self { members: Vec::new() }, Vec::new());
            for number in 0..places.len() {
                let ((order, orders), (reply, replies)) = (channel(), channel());
                let thread = thread::Builder::new()
                    .spawn_scoped(scope, move || serve(number, orders, reply))
                    .map_err(|error| Error::Refused(format!("cannot start a thread: {error}")))?;
                threads.push(thread);
                crew.members.push((order, replies));
            }
            crew.replies().try_for_each(|reply| reply.map(drop)).map_err(Error::Refused)?;
            let outcome = lead(&crew);
            drop(crew);
            let wrong =
                threads.into_iter().position(|thread| !matches!(thread.join(), Ok(Some(()))));
            wrong.map_or(Ok(outcome), |number| Err(Error::WrongResult(places[number].clone())))
        })
    }

    fn replies(&self) -> impl Iterator<Item = Reply> {
        self.members.iter().map(|member| member.1.recv().expect("a member replies or panics"))
    }

    pub(crate) fn sample(&self, seconds: f64) -> Samples<Round> {
        Samples::take(seconds, |passes| self.run(passes), |round| round.seconds)
    }

    fn order(&self, order: Order) -> Vec<Turn> {
        for (orders, _) in &self.members {
            orders.send(order).expect("a member stays until it is dismissed");
        }
        self.replies().flatten().flatten().collect()
    }

    pub(crate) fn switch_to(&self, set: InstructionSet) {
        self.order(Order::SwitchTo(set));
    }

    pub(crate) fn run(&self, passes: u64) -> Round {
        let turns = self.order(Order::Run { passes, notes_queueing: false });
        let start = turns.iter().map(|turn| turn.start).min();
        let end = turns.iter().map(|turn| turn.end).max();
        let share = |turn: &Turn| turn.cpu_time.div_duration_f64(turn.end - turn.start);
        Round {
            seconds: start.zip(end).map_or(0.0, |(start, end)| (end - start).as_secs_f64()),
            cpu_share: turns.iter().map(share).fold(1.0, f64::min),
        }
    }

    /// Runs a round, and returns the seconds in which members had a CPU that did not run, as its host had taken it.
    pub(crate) fn run_for_stolen_seconds(&self, passes: u64) -> f64 {
        let stolen = |turn: Turn| {
            let off_cpu = (turn.end - turn.start).saturating_sub(turn.cpu_time);
            Some((off_cpu.as_secs_f64() - turn.queued_seconds?).max(0.0))
        };
        self.order(Order::Run { passes, notes_queueing: true }).into_iter().filter_map(stolen).sum()
    }
}

pub(crate) fn cpu_time(clock: ClockId) -> Duration {
    clock_gettime(clock).try_into().unwrap_or_default()
}

impl Turn {
    fn of(work: &mut impl Work, passes: u64, notes_queueing: bool) -> Self {
        let queued = || notes_queueing.then(own_queued_seconds).flatten();
        let queued_before = queued();
        let (before, start) = (cpu_time(ClockId::ThreadCPUTime), Instant::now());
        work.run(passes);
        let (end, cpu_time) = (Instant::now(), cpu_time(ClockId::ThreadCPUTime) - before);
        let queued_seconds = queued().zip(queued_before).map(|(now, before)| now - before);
        Self { start, end, cpu_time, queued_seconds }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It is right if it has made five passes, all on its own CPU.
    struct Witness(CpuSet, u64);

    impl Work for Witness {
        fn run(&mut self, passes: u64) {
            self.1 += passes * u64::from(affinity::current().unwrap() == self.0);
        }

        fn is_right(&mut self) -> bool {
            self.1 == 5
        }
    }

    fn places() -> Vec<CpuSet> {
        let allowed: Vec<_> = affinity::current().unwrap().iter().map(CpuSet::single).collect();
        allowed.into_iter().cycle().take(3).collect()
    }

    #[test]
    fn each_member_works_on_its_place_and_a_wrong_one_is_named() {
        let places = places();
        let with_head_start = |head_start: u64| {
            let make = |number: usize| {
                Ok(Witness(places[number].clone(), if number == 1 { head_start } else { 0 }))
            };
            Crew::with(&places, None, make, |crew| [2, 3].map(|passes| crew.run(passes)).len())
        };
        assert_eq!(with_head_start(0), Ok(2));
        assert_eq!(with_head_start(1), Err(Error::WrongResult(places[1].clone())));
    }

    #[test]
    fn a_member_that_cannot_set_up_dismisses_the_rest() {
        let make = |number| match number {
            1 => Err("no room".into()),
            _ => Ok(Witness(CpuSet::default(), 0)),
        };
        let outcome = Crew::with(&places(), None, make, |crew| crew.run(1).seconds);
        assert_eq!(outcome, Err(Error::Refused("no room".into())));
    }
}
