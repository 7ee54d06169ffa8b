//! The one seam from which a run is watched.

use raddle_mpi_table::Function;

/// Times are simulated seconds. A rank's calls nest only if a callback makes one.
pub trait Observer {
    /// The arguments are as the program passed them.
    fn enter(&self, rank: u32, function: Function, arguments: &[u64], time: f64);

    fn leave(&self, rank: u32, function: Function, time: f64);

    /// A message of the program's goes onto the network. Its `number` is reused once it has arrived.
    fn depart(&self, number: u32, source: u32, destination: u32, bytes: u64, time: f64);

    fn arrive(&self, number: u32, time: f64);
}
