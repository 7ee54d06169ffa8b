//! A run: what its ranks share, and the loop that takes them through simulated time.

use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::CStr;
use std::pin::Pin;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Waker};

use raddle_platform::{Cluster, Model};
use raddle_rank_link::{Call, Ending, Host, Reply};

use crate::collectives::Algorithms;
use crate::group::Groups;
use crate::observer::Observer;
use crate::polling::Polling;
use crate::rank::{Phase, Rank, Split};
use crate::traffic::{Traffic, prefetch_all};
use crate::types::PredefinedTypes;
use crate::{deadlock, rank};

pub(crate) const FINDING: i32 = 66;

pub struct Settings<'a> {
    pub cluster: Cluster,
    /// For each rank, what its measured computation is multiplied by. None if that takes no time.
    pub compute_factors: Option<Vec<f64>>,
    pub algorithms: Algorithms,
    pub observer: Option<&'a dyn Observer>,
    pub progress: &'a Progress,
    pub warn: &'a dyn Fn(String),
}

/// For other threads to read.
#[derive(Default)]
pub struct Progress(AtomicU64);

impl Progress {
    pub fn seconds(&self) -> f64 {
        f64::from_bits(self.0.load(Relaxed))
    }
}

/// Why a run ended early.
#[derive(Clone)]
pub struct Failure {
    pub status: i32,
    pub cause: String,
}

impl Failure {
    pub(crate) fn new(status: i32, cause: String) -> Self {
        Self { status, cause }
    }
}

pub struct Outcome {
    pub failure: Option<Failure>,
    /// The first rank that exited with a status other than 0 after `MPI_Finalize`, and that status.
    pub first_nonzero_exit: Option<(u32, i32)>,
    /// Whether any rank called `MPI_Init`.
    pub used_mpi: bool,
    pub seconds: f64,
    pub splits: Vec<Split>,
    /// With those that collectives send.
    pub messages: u64,
    pub bytes: u64,
}

pub(crate) struct World<'a> {
    pub(crate) host: &'a dyn Host,
    /// The last call of any rank's, and the next reply.
    pub(crate) call: RefCell<Call>,
    pub(crate) reply: RefCell<Reply>,
    pub(crate) traffic: RefCell<Traffic<'a>>,
    pub(crate) observer: Option<&'a dyn Observer>,
    pub(crate) model: Model,
    pub(crate) algorithms: Algorithms,
    pub(crate) predefined: PredefinedTypes,
    pub(crate) groups: RefCell<Groups>,
    pub(crate) next_context: Cell<u32>,
    pub(crate) polling: Polling,
    /// The ranks that wait in `MPI_Finalize`.
    pub(crate) finalizing: RefCell<Vec<u32>>,
    pub(crate) first_nonzero_exit: OnceCell<(u32, i32)>,
    pub(crate) failure: OnceCell<Failure>,
}

impl World<'_> {
    pub(crate) fn check_for_casualty(&self) {
        if let Some((rank, ending)) = self.host.casualty() {
            self.fail(ended_early(rank, ending, " while it waited in MPI"));
        }
    }

    /// The first failure is the one that is reported.
    pub(crate) fn fail(&self, failure: Failure) {
        let _ = self.failure.set(failure);
    }
}

pub(crate) fn ended_early(rank: u32, ending: Ending, when: &str) -> Failure {
    match ending {
        Ending::Status(status) => {
            Failure::new(status.max(1), format!("rank {rank} exited with status {status}{when}"))
        }
        Ending::Signal(signal) => {
            unsafe extern "C" {
                fn strsignal(signal: i32) -> *const std::ffi::c_char;
            }
            // SAFETY: it returns a terminated text for any number.
            let name = unsafe { CStr::from_ptr(strsignal(signal)) }.to_string_lossy();
            Failure::new(128 + signal, format!("rank {rank} was ended by signal {signal} ({name})"))
        }
    }
}

pub fn simulate(host: &dyn Host, settings: Settings) -> Outcome {
    let Settings { cluster, compute_factors, algorithms, observer, progress, warn } = settings;
    let everyone: Vec<u32> = (0..cluster.hosts.len() as u32).collect();
    let world = World {
        host,
        call: RefCell::default(),
        reply: RefCell::default(),
        model: cluster.model.clone(),
        traffic: RefCell::new(Traffic::new(cluster, host, observer)),
        observer,
        algorithms,
        predefined: PredefinedTypes::new(),
        groups: RefCell::default(),
        next_context: Cell::new(0),
        polling: Polling::default(),
        finalizing: RefCell::default(),
        first_nonzero_exit: OnceCell::new(),
        failure: OnceCell::new(),
    };
    let context = world.new_context(world.groups.borrow_mut().of(&everyone));
    let factor = |id: u32| compute_factors.as_ref().map_or(0.0, |factors| factors[id as usize]);
    let ranks: Vec<Rank> =
        everyone.iter().map(|&id| Rank::new(&world, id, context.clone(), factor(id))).collect();
    let mut lives: Box<[_]> = ranks.iter().map(rank::live).collect();

    let mut waker = Context::from_waker(Waker::noop());
    while world.failure.get().is_none() {
        let expect = |id: u32| {
            prefetch_all(&lives[id as usize]);
            prefetch_all(&ranks[id as usize]);
            prefetch_all(&*ranks[id as usize].comm_world);
        };
        let Some((id, now)) = world.traffic.borrow_mut().next_ready(expect) else { break };
        progress.0.store(now.to_bits(), Relaxed);
        // SAFETY: the futures stay in their box until they are dropped.
        let _ = unsafe { Pin::new_unchecked(&mut lives[id as usize]) }.poll(&mut waker);
        world.check_for_casualty();
        world.polling.review(&world, &ranks, warn);
    }
    if ranks.iter().any(|rank| rank.phase.get() != Phase::Ended) && world.failure.get().is_none() {
        world.fail(Failure::new(FINDING, deadlock::describe("deadlock", &world, &ranks)));
    }
    let (messages, bytes) = world.traffic.borrow().totals();
    let splits: Vec<Split> = ranks.iter().map(Rank::split).collect();
    let now = world.traffic.borrow().now();
    let used_mpi = ranks.iter().any(|rank| rank.has_initialized.get());
    let failure = world.failure.get().cloned();
    // Messages that nobody received may arrive after the last rank has ended.
    let seconds = splits
        .iter()
        .map(|split| split.end)
        .fold(if failure.is_some() { now } else { 0.0 }, f64::max);
    Outcome {
        failure,
        first_nonzero_exit: world.first_nonzero_exit.get().copied(),
        used_mpi,
        seconds,
        splits,
        messages,
        bytes,
    }
}
