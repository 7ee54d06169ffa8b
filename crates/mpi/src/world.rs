//! A run: what its ranks share, and the loop that takes them through simulated time.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::ffi::CStr;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Waker};
use std::time::Instant;

use raddle_mpi_table::classes::ERR_OTHER;
use raddle_platform::{Cluster, Model};
use raddle_rank_link::{Call, Ending, Host, Reply};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::abi::Dictionary;
use crate::collectives::{Algorithms, Appointment};
use crate::comm;
use crate::conversation;
use crate::deadlock::{Outlook, Standstill};
use crate::group::Groups;
use crate::observer::{Blame, Event, Observer};
use crate::polling::Polling;
use crate::rank::{Phase, Rank, Split};
use crate::replay::{self, NoHost, Script};
use crate::steering::Steering;
use crate::threads::Switchboard;
use crate::traffic::{Traffic, prefetch_all};
use crate::types::PredefinedTypes;

pub const FINDING: i32 = 66;

/// Where the ranks' actions come from. A run's state refers to itself, so it is never freed.
#[derive(Clone, Copy)]
pub enum Source {
    Program(&'static dyn Host),
    Script(&'static dyn Script),
}

pub trait MemoryLimit {
    /// The least seconds in which this rank could move what the calling thread has moved since the last lap.
    fn lap(&self, rank: u32) -> f64;
}

pub struct Settings {
    pub cluster: Cluster,
    /// For each rank, what its measured computation is multiplied by. None if that takes no time.
    pub compute_factors: Option<Vec<f64>>,
    pub memory_limit: Option<Box<dyn MemoryLimit>>,
    pub algorithms: Algorithms,
    pub observer: Option<&'static dyn Observer>,
    pub progress: &'static Progress,
    pub warn: Box<dyn Fn(String)>,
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
    /// Whether any rank called `MPI_Init` or started a session.
    pub used_mpi: bool,
    pub seconds: f64,
    pub splits: Vec<Split>,
    /// With those that collectives send.
    pub messages: u64,
    pub bytes: u64,
}

impl Outcome {
    /// With the cause, unless all went well.
    pub fn status(&self) -> (i32, Option<String>) {
        match (&self.failure, self.first_nonzero_exit) {
            (Some(failure), _) => (failure.status, Some(failure.cause.clone())),
            (None, Some((rank, status))) => {
                (status, Some(format!("rank {rank} exited with status {status}")))
            }
            (None, None) => (0, None),
        }
    }
}

/// A strand that is not its rank's first.
pub(crate) struct Task {
    pub(crate) future: Pin<Box<dyn Future<Output = ()>>>,
    /// Whose operator must hear when it blocks.
    pub(crate) board: Option<Rc<Switchboard>>,
}

/// What the first to keep an appointment made, and who has come.
type Party = (Rc<dyn Any>, FxHashSet<u32>);

pub(crate) struct World {
    pub(crate) host: &'static dyn Host,
    /// The last call of any rank's, and the next reply.
    pub(crate) call: RefCell<Call>,
    pub(crate) reply: RefCell<Reply>,
    pub(crate) traffic: RefCell<Traffic>,
    pub(crate) observer: Option<&'static dyn Observer>,
    pub(crate) steering: Option<&'static dyn Steering>,
    pub(crate) tells_of_collectives: bool,
    pub(crate) warn: Box<dyn Fn(String)>,
    pub(crate) model: Model,
    pub(crate) algorithms: Algorithms,
    pub(crate) predefined: PredefinedTypes,
    pub(crate) standard: Dictionary,
    ranks: Cell<&'static [Rank]>,
    /// By strand, after the ranks' first ones.
    tasks: RefCell<Vec<Option<Task>>>,
    /// The ranks of which any thread may make calls.
    pub(crate) threaded: RefCell<VecDeque<u32>>,
    pub(crate) groups: RefCell<Groups>,
    pub(crate) next_context: Cell<u32>,
    /// With some that are no longer used.
    pub(crate) contexts: RefCell<Vec<Rc<comm::Context>>>,
    pub(crate) appointments: RefCell<FxHashMap<Appointment, VecDeque<Party>>>,
    pub(crate) polling: Polling,
    pub(crate) memory_limit: Option<Box<dyn MemoryLimit>>,
    /// The ranks that wait in `MPI_Finalize`.
    pub(crate) finalizing: RefCell<Vec<u32>>,
    pub(crate) first_nonzero_exit: OnceCell<(u32, i32)>,
    pub(crate) failure: OnceCell<Failure>,
    /// How the run fails, whatever happens after it.
    pub(crate) verdict: OnceCell<Failure>,
    /// When the run ends, once it only goes on for the observer.
    pub(crate) deadline: OnceCell<Instant>,
}

impl World {
    #[inline(always)]
    pub(crate) fn ranks(&self) -> &'static [Rank] {
        self.ranks.get()
    }

    pub(crate) fn add_task(&self, strand: u32, task: Task) {
        let (index, mut tasks) = (strand as usize - self.ranks().len(), self.tasks.borrow_mut());
        if tasks.len() == index {
            tasks.push(None);
        }
        tasks[index] = Some(task);
    }

    fn run_task(&self, strand: u32, waker: &mut Context) {
        let index = strand as usize - self.ranks().len();
        let mut task = self.tasks.borrow_mut()[index].take().expect("it has not ended");
        if task.future.as_mut().poll(waker).is_ready() {
            return self.traffic.borrow_mut().end_strand(strand);
        }
        if let Some(board) =
            task.board.as_ref().filter(|_| self.traffic.borrow().is_blocked(strand))
        {
            board.wake_operator(self);
        }
        self.tasks.borrow_mut()[index] = Some(task);
    }

    /// Takes the ranks' first strands, and any others, as far as they can go.
    fn run(&'static self, mut lives: Box<[impl Future]>, progress: &Progress) {
        let (ranks, mut waker) = (self.ranks(), Context::from_waker(Waker::noop()));
        while self.failure.get().is_none()
            && self.deadline.get().is_none_or(|&end| Instant::now() < end)
        {
            let expect = |id: u32| {
                prefetch_all(&lives[id as usize]);
                prefetch_all(&ranks[id as usize]);
                prefetch_all(&*ranks[id as usize].comm_world);
            };
            let Some((strand, now)) = self.traffic.borrow_mut().next_ready(expect) else {
                if self.await_threads() || self.let_go(Outlook::NeedsBuffering) {
                    continue;
                } else {
                    break;
                }
            };
            progress.0.store(now.to_bits(), Relaxed);
            match lives.get_mut(strand as usize) {
                // SAFETY: the futures stay in their box, which is never dropped.
                Some(life) => _ = unsafe { Pin::new_unchecked(life) }.poll(&mut waker),
                None => self.run_task(strand, &mut waker),
            }
            self.check_for_casualty();
            self.answer_knocks();
            self.polling.review(self);
        }
        std::mem::forget(lives);
    }

    pub(crate) fn check_for_casualty(&self) {
        if let Some((rank, ending)) = self.host.casualty() {
            self.fail(ended_early(rank, ending, " while it waited in MPI"));
        }
    }

    /// For when nothing more can happen.
    fn look_for_loose_ends(&self) {
        if self.ranks().iter().any(|rank| rank.phase.get() != Phase::Ended) {
            return self.fail_in(&Standstill::new(self, Outlook::Deadlock));
        }
        if let Some((first, cause)) =
            self.contexts.borrow().iter().find_map(|context| context.missed_call())
        {
            let failed =
                Event::Failed { class: ERR_OTHER, cause: &cause, blame: Blame::Mismatch(None) };
            self.observer.inspect(|observer| observer.notice(first, &failed));
            self.fail(Failure::new(FINDING, cause));
        }
    }

    pub(crate) fn fail_in(&self, standstill: &Standstill) {
        self.tell_of(standstill);
        self.fail(Failure::new(FINDING, standstill.describe()));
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

pub fn simulate(source: Source, settings: Settings) -> Outcome {
    let Settings { cluster, compute_factors, memory_limit, algorithms, observer, progress, warn } =
        settings;
    let everyone: Vec<u32> = (0..cluster.hosts.len() as u32).collect();
    let host = if let Source::Program(host) = source { host } else { &NoHost };
    let world: &World = Box::leak(Box::new(World {
        host,
        call: RefCell::default(),
        reply: RefCell::default(),
        model: cluster.model.clone(),
        traffic: RefCell::new(Traffic::new(cluster, host, observer)),
        observer,
        steering: observer.and_then(|observer| observer.steering()),
        tells_of_collectives: observer.is_some_and(|observer| observer.follows_collectives()),
        warn,
        memory_limit,
        algorithms,
        predefined: PredefinedTypes::new(),
        standard: Dictionary::standard(),
        ranks: Cell::new(&[]),
        tasks: RefCell::default(),
        threaded: RefCell::default(),
        groups: RefCell::default(),
        next_context: Cell::new(0),
        contexts: RefCell::default(),
        appointments: RefCell::default(),
        polling: Polling::default(),
        finalizing: RefCell::default(),
        first_nonzero_exit: OnceCell::new(),
        failure: OnceCell::new(),
        verdict: OnceCell::new(),
        deadline: OnceCell::new(),
    }));
    let context = world.new_context(world.group_of(&everyone), 0);
    let factor = |id: u32| compute_factors.as_ref().map_or(0.0, |factors| factors[id as usize]);
    let ranks = everyone.iter().map(|&id| Rank::new(world, id, context.clone(), factor(id)));
    let ranks: &[Rank] = ranks.collect::<Vec<_>>().leak();
    world.ranks.set(ranks);
    match source {
        Source::Program(_) => world.run(ranks.iter().map(conversation::live).collect(), progress),
        Source::Script(script) => {
            world.run(ranks.iter().map(|rank| replay::live(rank, script)).collect(), progress)
        }
    }
    if world.verdict.get().or(world.failure.get()).is_none() {
        world.look_for_loose_ends();
    }
    let (messages, bytes) = world.traffic.borrow().totals();
    let splits: Vec<Split> = ranks.iter().map(Rank::split).collect();
    let now = world.traffic.borrow().now();
    let used_mpi = ranks.iter().any(|rank| rank.has_used_mpi.get());
    let failure = world.verdict.get().or(world.failure.get()).cloned();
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
