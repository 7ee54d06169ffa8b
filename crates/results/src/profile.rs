//! Where the time of a run went: what each process measured, and what follows from all of them.

use raddle_topology::CpuSet;
use serde::{Deserialize, Serialize};

use crate::Source;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Process {
    pub rank: Option<u32>,
    pub host: String,
    pub id: u32,
    pub program: String,
    /// Zero if it made no OpenMP or MPI call. It is without the next.
    pub seconds: f64,
    /// In `MPI_Init` and `MPI_Finalize`.
    pub setup_s: f64,
    pub finalized: bool,
    /// Its largest.
    pub team: u32,
    /// The first CPU of each core that its threads may run on.
    pub cores: CpuSet,
    pub threads: Vec<Thread>,
    pub regions: Vec<Region>,
    pub serial: Vec<Serial>,
    pub calls: Vec<Call>,
    pub roofs: Option<Roofs>,
}

/// As the kernel accounts for it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Thread {
    pub id: u32,
    pub name: String,
    pub allowed_cpus: CpuSet,
    /// Those that it was seen on.
    pub cpus: CpuSet,
    pub migrations: Option<u64>,
    pub running_s: f64,
    /// Ready to run, and waiting for a CPU, or for the host of a virtual one.
    pub queued_s: Option<f64>,
}

/// An outermost parallel region, on teams of one size. Its seconds are the sum of the five that follow, each of
/// which is a mean over its threads.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Region {
    pub source: Source,
    pub threads: u32,
    pub calls: u64,
    /// With the one at its end.
    pub barriers: u64,
    pub tasks: u64,
    pub seconds: f64,
    pub work_s: f64,
    /// Waiting for the thread that has most to do before a barrier.
    pub imbalance_s: f64,
    pub locks_s: f64,
    pub mpi_s: f64,
    /// The rest: forks, joins, barriers, and lack of tasks.
    pub overhead_s: f64,
    /// Whether another thread than the first led it, so that it may overlap the others.
    pub aside: bool,
    /// Its imbalance and its locks, by place.
    pub waits: Vec<Wait>,
    pub roofline: Option<Roofline>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WaitKind {
    Barrier,
    /// For the thread that runs a `single` construct.
    Single,
    Lock,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Wait {
    pub kind: WaitKind,
    pub source: Source,
    pub seconds: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Roofline {
    pub gflop_per_s: f64,
    pub gb_per_s: f64,
    /// Why it is only that.
    pub estimate: Option<String>,
}

/// What a process can get of its node, by `raddle bench`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Roofs {
    pub gflop_per_s: f64,
    pub gb_per_s: f64,
}

/// The time outside regions and MPI, from the end of a region to the start of the next.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Serial {
    /// None before the first.
    pub after: Option<Source>,
    /// The one that came next, the first time.
    pub before: Option<Source>,
    pub times: u64,
    pub seconds: f64,
    /// The code that most samples found.
    pub hottest: Option<Source>,
}

/// The calls of one MPI function from one place.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Call {
    pub function: String,
    pub source: Source,
    pub calls: u64,
    pub seconds: f64,
    /// What they took beyond a generous time for moving their messages.
    pub stalled_s: f64,
    /// In point-to-point messages.
    pub sent_bytes: u64,
    /// The other rank of the longest call, if it named one in `MPI_COMM_WORLD`.
    pub peer: Option<u32>,
    /// Whether they were made in a parallel region, or by another thread than the first.
    pub aside: bool,
}

/// Its times are means over the ranks, or without MPI sums over the processes.
#[derive(Default, Serialize, Deserialize)]
pub struct Profile {
    /// Zero without MPI.
    pub ranks: u32,
    pub team: u32,
    pub seconds: f64,
    pub efficiency: Option<Efficiency>,
    /// Each of these lists has the longest first.
    pub regions: Vec<Region>,
    pub serial: Vec<Serial>,
    pub calls: Vec<CallOfRanks>,
    pub roofs: Option<Roofs>,
    pub shared_cores: Vec<Crowd>,
    pub advice: Vec<Advice>,
    /// How long its threads waited for CPUs on average, if that is long although they have enough.
    pub disturbed_s: Option<f64>,
}

/// The first is the share of all threads' time that is work, and is the product of the others.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Efficiency {
    pub parallel: f64,
    pub mpi_balance: Option<f64>,
    pub mpi_communication: Option<f64>,
    pub serial: Option<f64>,
    pub balance: Option<f64>,
    pub locks: Option<f64>,
    pub runtime: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct CallOfRanks {
    pub function: String,
    pub source: Source,
    /// Those that made it.
    pub ranks: u32,
    /// Of all of them together, like the next.
    pub calls: u64,
    pub sent_bytes: u64,
    pub seconds: f64,
    pub most_s: f64,
    pub most_rank: Option<u32>,
}

/// Ranks that have more busy threads than cores between them.
#[derive(Serialize, Deserialize)]
pub struct Crowd {
    pub host: String,
    pub ranks: Vec<u32>,
    pub threads: u32,
    pub cores: u32,
    pub cpus: CpuSet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    Oversubscription,
    Serial,
    Imbalance,
    TooFine,
    Locks,
    TooFewTasks,
    LateSender,
    LateReceiver,
    RankImbalance,
    Communication,
}

#[derive(Serialize, Deserialize)]
pub struct Advice {
    pub fault: Fault,
    pub source: Option<Source>,
    /// An estimate of the most that mending it could save.
    pub saving_s: f64,
    pub finding: String,
    pub remedy: String,
}

impl Roofline {
    pub fn flops_per_byte(&self) -> f64 {
        self.gflop_per_s / self.gb_per_s
    }
}

impl Fault {
    pub fn name(self) -> &'static str {
        match self {
            Self::Oversubscription => "Oversubscription",
            Self::Serial => "Serial phase",
            Self::Imbalance => "Imbalance",
            Self::TooFine => "Regions too fine",
            Self::Locks => "Contended lock",
            Self::TooFewTasks => "Too few tasks",
            Self::LateSender => "Late sender",
            Self::LateReceiver => "Late receiver",
            Self::RankImbalance => "Imbalance between ranks",
            Self::Communication => "Communication",
        }
    }
}
