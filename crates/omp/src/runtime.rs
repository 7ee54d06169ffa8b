//! What the whole process shares. It is set up at the first OpenMP call.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::time::Duration;

use once_cell::race::OnceBox;
use raddle_omp_sync::{Mutex, cpu, spin};
use raddle_omp_table::SIMULATED_CPUS_VARIABLE;
use raddle_topology::sysfs::Detail;
use raddle_topology::{CpuSet, Machine, affinity, pin};

use crate::layout::Layout;
use crate::replay::Graphs;
use crate::settings::{Environment, Settings};
use crate::tasks::pool::DEPOT;
use crate::thread::{Thread, ThreadIds};
use crate::{Icvs, affinity_format, guard, message, threadprivate};

/// Long enough to bridge the serial code between regions; a wake-up costs about 1% of it.
const DEFAULT_SPIN: Duration = Duration::from_millis(4);
/// Under a CPU quota, waiting threads spend the time that working threads need.
const SPIN_OVER_QUOTA: Duration = Duration::from_micros(50);
const MIN_DEFAULT_STACK: usize = 8 << 20;
const STACK_WHEN_UNLIMITED: usize = 64 << 20;

static RUNTIME: OnceLock<Runtime> = OnceLock::new();

/// Tables that are seldom used. They share one lock, which `fork` holds.
pub(crate) static TABLES: Mutex<Tables> = Mutex::new(Tables {
    thread_ids: ThreadIds::new(),
    threadprivate: threadprivate::Registry::new(),
    affinity_format: Vec::new(),
    graphs: Graphs::new(),
    plain_entries: BTreeMap::new(),
});

pub(crate) struct Tables {
    pub(crate) thread_ids: ThreadIds,
    pub(crate) threadprivate: threadprivate::Registry,
    pub(crate) affinity_format: Vec<u8>,
    pub(crate) graphs: Graphs,
    /// Whether the payloads of these tasks' entries can be replayed.
    pub(crate) plain_entries: BTreeMap<usize, bool>,
}

pub struct Runtime {
    pub settings: Settings,
    pub layout: Layout,
    /// How many CPUs the mask and the CPU quota allow, or a simulated rank has.
    pub cpus: u32,
    /// The defaults of `num_teams` and `thread_limit` for `teams`, or zeros.
    pub teams: AtomicU32,
    pub teams_thread_limit: AtomicU32,
    stack_bytes: AtomicUsize,
    machine: OnceBox<Machine>,
}

pub(crate) struct Process;

impl Environment for Process {
    fn get(&self, name: &str) -> Option<String> {
        std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
    }

    fn warn(&self, message: String) {
        message::warn(message);
    }
}

impl Runtime {
    pub fn get() -> &'static Self {
        RUNTIME.get_or_init(Self::start)
    }

    fn start() -> Self {
        // SAFETY: the handlers are plain functions of a library that is never unloaded.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(after_fork), Some(in_child)) };
        let mut settings = Settings::read(&Process);
        spin::set_limit(settings.spin.unwrap_or(DEFAULT_SPIN));
        cpu::identify();
        let format = settings.affinity_format.as_deref().unwrap_or(affinity_format::DEFAULT);
        affinity_format::set(format.as_bytes());

        guard::undo_binding_by_idle_runtimes();
        let own_mask = affinity::current().unwrap_or_else(|_| CpuSet::single(0));
        // `--pin` may have given this thread a place already.
        let mask = Some(CpuSet::union_of(&pin::places()))
            .filter(|pinned| !pinned.is_empty())
            .unwrap_or(own_mask.clone());
        let machine = OnceBox::new();
        let read_machine = || read_once(&machine, &mask);
        let layout = Layout::new(&Process, &mut settings, &mask, &read_machine);

        // `std` tells the quota only together with the caller's mask, and unbound workers inherit
        // that mask. If binding fails, the thread is still within its allowance.
        let is_moved = layout.allowed != own_mask && affinity::bind(&layout.allowed).is_ok();
        let quota = std::thread::available_parallelism().map_or(usize::MAX, usize::from);
        if is_moved && layout.initial_seat().is_some() {
            let _ = affinity::bind(&own_mask);
        }
        let simulated_cpus = Process
            .get(SIMULATED_CPUS_VARIABLE)
            .and_then(|count| count.parse().ok())
            .filter(|&count| count > 0);
        let runtime = Self {
            stack_bytes: settings.stack_bytes.unwrap_or_else(default_stack_bytes).into(),
            cpus: simulated_cpus.unwrap_or(layout.allowed.len().min(quota) as u32),
            teams: settings.teams.into(),
            teams_thread_limit: settings.teams_thread_limit.into(),
            settings,
            layout,
            machine,
        };
        if let Some(verbose) = runtime.settings.display_environment {
            runtime.display(verbose);
        }
        runtime
    }

    pub(crate) fn machine(&self) -> &Machine {
        read_once(&self.machine, &self.layout.allowed)
    }

    pub(crate) fn initial_icvs(&self) -> Icvs {
        let Settings {
            dynamic,
            max_active_levels,
            default_device,
            schedule,
            thread_limit,
            allocator,
            ..
        } = self.settings;
        let threads = self.settings.threads.first().copied().unwrap_or(self.cpus);
        Icvs {
            threads,
            dynamic,
            max_active_levels,
            default_device,
            schedule,
            thread_limit,
            allocator,
        }
    }

    pub fn stack_bytes(&self) -> usize {
        self.stack_bytes.load(Relaxed)
    }

    /// Applies to the workers started from now on.
    pub fn set_stack_bytes(&self, bytes: usize) {
        self.stack_bytes.store(bytes, Relaxed);
    }

    /// Takes note that `threads` will run at once.
    pub(crate) fn expect_threads(&self, threads: u32) {
        let has_quota = (self.cpus as usize) < self.layout.allowed.len();
        if has_quota
            && threads > self.cpus
            && self.settings.spin.is_none()
            && spin::limit() == DEFAULT_SPIN
        {
            spin::set_limit(SPIN_OVER_QUOTA);
        }
    }
}

fn read_once<'a>(machine: &'a OnceBox<Machine>, allowed: &CpuSet) -> &'a Machine {
    machine.get_or_init(|| {
        let live = Machine::live(Detail::Cpus, allowed, message::warn).or_else(|cause| {
            message::warn(format!("cannot read the machine's topology: {cause}"));
            Machine::flat(allowed)
        });
        Box::new(live.expect("a mask has CPUs"))
    })
}

/// At least what either peer gives: the stack limit, which users raise for their main thread.
fn default_stack_bytes() -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: it writes one `rlimit`.
    unsafe { libc::getrlimit(libc::RLIMIT_STACK, &mut limit) };
    match limit.rlim_cur {
        libc::RLIM_INFINITY => STACK_WHEN_UNLIMITED,
        bytes => MIN_DEFAULT_STACK.max(bytes as usize),
    }
}

extern "C" fn before_fork() {
    // Another thread may be in the middle of the set-up.
    Runtime::get();
    // SAFETY: `after_fork` releases them, in both processes.
    unsafe { [TABLES.raw(), DEPOT.raw()] }.iter().for_each(|lock| lock.acquire());
}

extern "C" fn after_fork() {
    // SAFETY: `before_fork` acquired them.
    unsafe { [TABLES.raw(), DEPOT.raw()] }.iter().for_each(|lock| lock.release());
}

extern "C" fn in_child() {
    spin::forget_other_threads();
    after_fork();
    if let Some(thread) = Thread::if_known() {
        thread.forget_idle_crews();
    }
}
