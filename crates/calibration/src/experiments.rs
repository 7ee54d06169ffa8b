//! What two ranks do to time messages. Rank 0 leads: it tells its partner of each trial, and both
//! then play their part in it.

use std::time::{Duration, Instant};

use crate::mpi::Mpi;

pub const LEADER: u32 = 0;
pub const LARGEST_MESSAGE: u64 = 16 << 20;
/// A rank that has had no trial for so long sleeps, so that it takes nothing from those that measure.
const PATIENCE: Duration = Duration::from_millis(20);
const NAP: Duration = Duration::from_millis(5);

/// Each gives seconds for one message.
#[derive(Clone, Copy, PartialEq)]
pub enum Experiment {
    /// Half a round trip.
    PingPong,
    /// Both ranks send and receive at once.
    Exchange,
    /// From one arrival to the next, while the leader sends without a pause.
    Stream,
    /// In `MPI_Send`, while the receive is posted only after the trial's delay.
    Send,
    /// In `MPI_Recv`, called so late that the message has come.
    Receive,
}

impl Experiment {
    pub const ALL: [Self; 5] =
        [Self::PingPong, Self::Exchange, Self::Stream, Self::Send, Self::Receive];
}

#[derive(Clone, Copy)]
pub struct Trial {
    pub experiment: Experiment,
    pub bytes: u64,
    pub repeats: u64,
    pub delay: Duration,
}

/// A trial as it is sent. Zeros dismiss the partner.
type Order = [[u8; 8]; 4];

impl Trial {
    fn order(self) -> Order {
        [self.experiment as u64, self.bytes, self.repeats, self.delay.as_nanos() as u64]
            .map(u64::to_le_bytes)
    }

    fn from_order(order: Order) -> Option<Self> {
        let [experiment, bytes, repeats, delay] = order.map(u64::from_le_bytes);
        let (experiment, delay) =
            (Experiment::ALL[experiment as usize], Duration::from_nanos(delay));
        (repeats > 0).then_some(Self { experiment, bytes, repeats, delay })
    }
}

pub fn dismiss(mpi: &Mpi, rank: u32) {
    mpi.send(rank, Order::default().as_flattened());
}

/// Serves the leader until it is dismissed.
pub fn follow(mpi: &Mpi) {
    let (mut pair, mut order) = (None, Order::default());
    loop {
        let idle = Instant::now();
        while !mpi.has_message(LEADER) {
            if idle.elapsed() > PATIENCE {
                std::thread::sleep(NAP);
            }
        }
        mpi.receive(LEADER, order.as_flattened_mut());
        let Some(trial) = Trial::from_order(order) else { return };
        let seconds = pair.get_or_insert_with(|| Pair::new(mpi, LEADER)).play(trial);
        mpi.send(LEADER, &seconds.to_le_bytes());
    }
}

/// One side of two ranks.
pub struct Pair<'a> {
    mpi: &'a Mpi,
    peer: u32,
    buffers: [Vec<u8>; 2],
}

impl<'a> Pair<'a> {
    pub fn new(mpi: &'a Mpi, peer: u32) -> Self {
        // Not zeros, whose pages would all be the same one.
        Self { mpi, peer, buffers: [1, 2].map(|byte| vec![byte; LARGEST_MESSAGE as usize]) }
    }

    pub fn lead(&mut self, trial: Trial) -> f64 {
        self.mpi.send(self.peer, trial.order().as_flattened());
        let (own, mut partners) = (self.play(trial), [0; 8]);
        self.mpi.receive(self.peer, &mut partners);
        match trial.experiment {
            Experiment::Stream | Experiment::Receive => f64::from_le_bytes(partners),
            _ => own,
        }
    }

    /// What is sent has just been received where that is possible, since a program sends what it has
    /// just written, and the receiver's cache has no copy of that.
    fn play(&mut self, Trial { experiment, bytes, repeats, delay }: Trial) -> f64 {
        let (mpi, peer, leads) = (self.mpi, self.peer, self.mpi.rank == LEADER);
        let [mut data, mut other] = self.buffers.each_mut().map(|all| &mut all[..bytes as usize]);
        match (experiment, leads) {
            (Experiment::PingPong, true) => {
                0.5 * in_a_row(repeats, || {
                    mpi.send(peer, data);
                    mpi.receive(peer, data);
                })
            }
            (Experiment::PingPong, false) => in_a_row(repeats, || {
                mpi.receive(peer, data);
                mpi.send(peer, data);
            }),
            (Experiment::Exchange, _) => in_a_row(repeats, || {
                mpi.exchange(peer, data, other);
                std::mem::swap(&mut data, &mut other);
            }),
            (Experiment::Stream, true) => in_a_row(repeats, || mpi.send(peer, data)),
            (Experiment::Stream, false) => in_a_row(repeats, || mpi.receive(peer, data)),
            (Experiment::Send | Experiment::Receive, true) => one_by_one(repeats, || {
                let seconds = time(|| mpi.send(peer, data));
                mpi.receive(peer, &mut []);
                seconds
            }),
            (Experiment::Send | Experiment::Receive, false) => one_by_one(repeats, || {
                let start = Instant::now();
                while start.elapsed() < delay {
                    // Some libraries finish even an eager send only once the other side has seen it.
                    if experiment == Experiment::Send {
                        mpi.make_progress(peer);
                    }
                }
                let seconds = time(|| mpi.receive(peer, data));
                mpi.send(peer, &[]);
                seconds
            }),
        }
    }
}

fn time(action: impl FnOnce()) -> f64 {
    let start = Instant::now();
    action();
    start.elapsed().as_secs_f64()
}

/// The mean time of a step. One more comes first, to bring the ranks into step.
fn in_a_row(repeats: u64, mut step: impl FnMut()) -> f64 {
    step();
    time(|| (0..repeats).for_each(|_| step())) / repeats as f64
}

/// The mean of steps that time themselves, less what reading the clock takes.
fn one_by_one(repeats: u64, mut step: impl FnMut() -> f64) -> f64 {
    step();
    let total: f64 = (0..repeats).map(|_| step() - time(|| ())).sum();
    total.max(0.0) / repeats as f64
}
