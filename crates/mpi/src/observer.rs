//! The one seam from which a run is watched.

use raddle_mpi_table::Function;

use crate::Pattern;

/// Times are simulated seconds, and ranks are the world's. A rank's calls nest only if a callback makes
/// one, and overlap only if it has threads.
#[allow(unused_variables)]
pub trait Observer {
    /// The arguments are as the program passed them, but with MPICH's constants.
    fn enter(&self, rank: u32, function: Function, arguments: &[u64], time: f64) {}

    fn leave(&self, rank: u32, function: Function, time: f64) {}

    /// A message of the program's goes onto the network. Its `number` is reused once it has arrived.
    fn depart(&self, number: u32, source: u32, destination: u32, bytes: u64, time: f64) {}

    fn arrive(&self, number: u32, time: f64) {}

    fn notice(&self, rank: u32, event: &Event) {}
}

/// The bytes that a rank gives to a collective and takes from it. Each has one entry for every peer, or
/// one for all, or none.
#[derive(Clone, Debug)]
pub struct Sizes {
    pub pattern: Pattern,
    pub root: u32,
    pub sent: Vec<u64>,
    pub received: Vec<u64>,
}

/// What a rank does, whatever the time. Messages match if their `channel`s are equal.
pub enum Event {
    Computed(f64),
    Slept(f64),
    /// Without a request, nothing waits for it.
    Sending {
        request: Option<u32>,
        peer: u32,
        channel: (u32, i32),
        bytes: u64,
    },
    Receiving {
        request: u32,
    },
    Sent {
        request: u32,
    },
    Received {
        request: u32,
        peer: u32,
        channel: (u32, i32),
        bytes: u64,
    },
    /// A blocking one of the whole world. Of any other, the messages are told instead.
    Collective(Sizes),
    /// Something that the other events do not describe.
    Other(&'static str),
}

impl Observer for Vec<&dyn Observer> {
    fn enter(&self, rank: u32, function: Function, arguments: &[u64], time: f64) {
        self.iter().for_each(|one| one.enter(rank, function, arguments, time));
    }

    fn leave(&self, rank: u32, function: Function, time: f64) {
        self.iter().for_each(|one| one.leave(rank, function, time));
    }

    fn depart(&self, number: u32, source: u32, destination: u32, bytes: u64, time: f64) {
        self.iter().for_each(|one| one.depart(number, source, destination, bytes, time));
    }

    fn arrive(&self, number: u32, time: f64) {
        self.iter().for_each(|one| one.arrive(number, time));
    }

    fn notice(&self, rank: u32, event: &Event) {
        self.iter().for_each(|one| one.notice(rank, event));
    }
}
