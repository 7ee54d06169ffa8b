//! Running a rank that is on a process of its own, through its mailbox.

use std::cell::Cell;
use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use raddle_rank_link::{Call, Ending, Mailbox, Reply, Stop, ask, tell};

use crate::console::Console;
use crate::pipes::Pipes;
use crate::processes::Processes;
use crate::{LONGEST_TURN, Program, RANK_VARIABLES, remote, stalls};

/// How often a running rank's output is looked for.
const TICK: Duration = Duration::from_millis(1);
/// About 50 µs, which covers waking the rank.
const SPINS: u32 = 2500;
/// How often a rank with parallel calls is looked at, since it often falls idle.
const SHORT_TICK: Duration = Duration::from_micros(20);
const LONG_SILENCE: Duration = Duration::from_secs(1);
/// How long a rank is silent before we first ask why.
const SILENCE: Duration = Duration::from_millis(50);
/// The share of real time that passes for a stalled rank that uses no CPU, so that others get ahead of it.
const LEAST_PACE: f64 = 0.05;

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Unstarted,
    Running,
    /// Its call is in the mailbox, and the engine has not seen it.
    Calling,
    Waiting,
    Ended,
}

#[derive(Default)]
struct Correspondent {
    state: Cell<State>,
    has_output: Cell<bool>,
    /// How much of the present computation has been reported.
    reported_seconds: Cell<f64>,
    shares_memory: Cell<bool>,
    is_stalled: Cell<bool>,
    /// Its CPU time when it last stalled, since its last call.
    cpu_at_stall: Cell<Option<f64>>,
    /// The silence after which it is taken to spin.
    spins_after: Cell<Option<Duration>>,
    has_parallel_calls: Cell<bool>,
    is_idle: Cell<bool>,
}

pub(crate) struct Mail {
    pub(crate) program: Program,
    pub(crate) processes: &'static Processes,
    pub(crate) console: &'static Console,
    pub(crate) pipes: Pipes,
    /// The first reply to every rank.
    pub(crate) greeting: Reply,
    ranks: Vec<Correspondent>,
    /// Apart from the rest, since it is read for every copy.
    are_remote: Vec<Cell<bool>>,
    /// How many waits in a row have outlasted the spinning.
    long_waits: Cell<u32>,
    last_run: Cell<u32>,
}

impl Mail {
    pub(crate) fn new(
        program: Program,
        count: u32,
        processes: &'static Processes,
        console: &'static Console,
    ) -> io::Result<Self> {
        let mut greeting = Reply::default();
        greeting.words[0] = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let ranks = (0..count).map(|_| Correspondent::default()).collect();
        let (pipes, are_remote) = (Pipes::new(console)?, vec![Cell::new(false); count as usize]);
        Ok(Self {
            program,
            processes,
            console,
            pipes,
            greeting,
            ranks,
            are_remote,
            long_waits: Cell::new(0),
            last_run: Cell::new(0),
        })
    }

    pub(crate) fn count(&self) -> u32 {
        self.ranks.len() as u32
    }

    #[inline]
    pub(crate) fn is_remote(&self, rank: u32) -> bool {
        self.are_remote[rank as usize].get()
    }

    pub(crate) fn process(&self, rank: u32) -> i32 {
        self.processes.mailboxes[rank as usize].process.load(Relaxed)
    }

    pub(crate) fn is_waiting(&self, rank: u32) -> bool {
        self.ranks[rank as usize].state.get() == State::Waiting
    }

    pub(crate) fn is_running(&self, rank: u32) -> bool {
        self.ranks[rank as usize].state.get() == State::Running
    }

    /// For a process that was started elsewhere, and waits for a reply.
    pub(crate) fn adopt(&self, rank: u32, process: i32) {
        self.processes.mailboxes[rank as usize].process.store(process, Relaxed);
        self.ranks[rank as usize].state.set(State::Waiting);
    }

    #[inline]
    pub(crate) fn casualty(&self) -> Option<(u32, Ending)> {
        // The others will find out when they are next run.
        let rank = std::iter::from_fn(|| self.processes.next_ended())
            .find(|&rank| self.is_waiting(rank))?;
        self.ranks[rank as usize].state.set(State::Ended);
        Some((rank, self.processes.ending(rank)?))
    }

    pub(crate) fn run(
        &self,
        rank: u32,
        reply: &Reply,
        is_timed: bool,
        call: &mut Call,
    ) -> (Stop, f64) {
        let (own, mailbox) = (&self.ranks[rank as usize], &self.processes.mailboxes[rank as usize]);
        let last = self.last_run.replace(rank);
        self.processes.mailboxes[last as usize].is_attended.store(last == rank, Relaxed);
        let had_output = own.has_output.take();
        if had_output {
            self.console.release(rank);
        }
        match own.state.get() {
            State::Unstarted => {
                if let Err(error) = self.start(rank) {
                    return (cannot_start(rank, error), 0.0);
                }
                own.state.set(State::Running);
            }
            State::Waiting => self.answer(rank, reply, is_timed),
            State::Running | State::Calling | State::Ended => {}
        }
        let mut watch = Watch { since: None, next_look: SILENCE, was_blocked: false };
        let mut computed = 0.0;
        // A rank that fills its pipe must not wait a tick for each load.
        let is_parallel = own.has_parallel_calls.get();
        let tick = if is_parallel { SHORT_TICK } else { TICK };
        let mut limit = if had_output { Duration::ZERO } else { tick };
        own.is_idle.set(false);
        loop {
            let is_over = || self.processes.ending(rank).is_some();
            if own.state.get() == State::Running
                && (is_over()
                    || watch.since.is_none() && reply.kind != tell::WAIT && self.spin(mailbox)
                    || mailbox.await_call(limit))
            {
                own.state.set(State::Calling);
            }
            limit = tick;
            let ending = self.processes.ending(rank);
            let has_called = own.state.get() == State::Calling && ending.is_none();
            if has_called {
                computed = mailbox.read_call(call);
            } else if is_timed {
                computed = mailbox.seconds_so_far().max(computed);
            }
            let stop = if self.pipes.collect(rank)
                && !(had_output && own.state.get() != State::Running)
            {
                own.has_output.set(true);
                Stop::Output
            } else if let Some(ending) = ending {
                own.state.set(State::Ended);
                self.console.release(rank);
                self.console.release_unfinished(rank);
                Stop::Ended(ending)
            } else if has_called && call[0] == ask::ATTACH {
                match self.attach(rank, call) {
                    Ok(()) => self.answer(rank, &self.greeting, is_timed),
                    Err(cause) => return (Stop::Failed(cause.into()), 0.0),
                }
                computed = 0.0;
                continue;
            } else if has_called {
                if had_output {
                    self.console.release(rank);
                }
                own.state.set(State::Waiting);
                Stop::Call
            } else if is_parallel && stalls::are_all_asleep(self.process(rank)) {
                own.is_idle.set(true);
                Stop::Idle
            } else if self.has_stalled(rank, &mut watch) {
                let mut seconds =
                    watch.since.map_or(TICK, |since| since.elapsed().max(TICK)).as_secs_f64();
                if mailbox.times_itself() {
                    // The least that it can have taken on its cores, in advance of what it will report.
                    let cpu = mailbox.cpu_seconds();
                    let used = cpu - own.cpu_at_stall.replace(Some(cpu)).unwrap_or(cpu);
                    seconds = used.max(LEAST_PACE * seconds) / mailbox.ledger.terms.cores.get();
                    computed = own.reported_seconds.get() + seconds;
                }
                own.reported_seconds.set(computed);
                return (Stop::Stalled, seconds);
            } else if is_timed && watch.since.is_some_and(|since| since.elapsed() > LONGEST_TURN) {
                Stop::Busy
            } else {
                continue;
            };
            let unreported = (computed - own.reported_seconds.get()).max(0.0);
            own.reported_seconds.set(own.reported_seconds.get() + unreported);
            return (stop, unreported);
        }
    }

    /// Replies to a waiting rank that will call again at once. Returns false if it ended instead.
    pub(crate) fn ask(&self, rank: u32, reply: &Reply, call: &mut Call) -> bool {
        let mailbox = &self.processes.mailboxes[rank as usize];
        mailbox.answer(reply, false);
        while self.processes.ending(rank).is_none()
            && !self.spin(mailbox)
            && !mailbox.await_call(TICK)
        {}
        mailbox.read_call(call);
        self.processes.ending(rank).is_none()
    }

    /// Whether it spins on memory that another rank writes, or has calls that wait.
    pub(crate) fn needs_process(&self, rank: u32) -> bool {
        let own = &self.ranks[rank as usize];
        own.shares_memory.get() || own.has_parallel_calls.get()
    }

    pub(crate) fn expect_spinning(&self, rank: u32, is_likely: bool) {
        let (limit, own) =
            (if is_likely { SILENCE } else { LONG_SILENCE }, &self.ranks[rank as usize]);
        own.spins_after.set(Some(own.spins_after.get().map_or(limit, |known| known.min(limit))));
    }

    pub(crate) fn may_spin(&self, rank: u32) -> bool {
        self.ranks[rank as usize].spins_after.get().is_some()
    }

    pub(crate) fn allow_parallel_calls(&self, rank: u32) {
        self.ranks[rank as usize].has_parallel_calls.set(true);
    }

    pub(crate) fn is_idle(&self, rank: u32) -> bool {
        self.ranks[rank as usize].is_idle.get()
    }

    pub(crate) fn is_knocking(&self, rank: u32) -> bool {
        let (own, mailbox) = (&self.ranks[rank as usize], &self.processes.mailboxes[rank as usize]);
        match own.is_idle.get() {
            true => mailbox.callers() > 0 || self.processes.ending(rank).is_some(),
            false => self.is_waiting(rank) && mailbox.callers() > 1,
        }
    }

    /// Returns whether a call came. Spinning only helps while the rank has another CPU, so it is tried
    /// ever more rarely while it fails.
    fn spin(&self, mailbox: &Mailbox) -> bool {
        let long_waits = self.long_waits.get();
        let is_worth_it =
            long_waits < 4 || long_waits.is_power_of_two() || long_waits.is_multiple_of(256);
        let has_come = is_worth_it && mailbox.spin_for_call(SPINS);
        self.long_waits.set(if has_come { 0 } else { long_waits.wrapping_add(1) });
        has_come
    }

    fn answer(&self, rank: u32, reply: &Reply, is_timed: bool) {
        let own = &self.ranks[rank as usize];
        own.state.set(State::Running);
        own.reported_seconds.set(0.0);
        own.is_stalled.set(false);
        own.cpu_at_stall.set(None);
        self.processes.mailboxes[rank as usize].answer(reply, is_timed);
    }

    /// The proof also shows that the id means the same process to us as to the rank.
    fn attach(&self, rank: u32, &[_, process, address, proof, ..]: &Call) -> Result<(), String> {
        let mut found = [0; 8];
        if !remote::read(process as i32, address, &mut found) || found != proof.to_ne_bytes() {
            return Err(format!(
                "cannot read the memory of rank {rank}: it must be of this user and PID namespace, \
                 and kernel.yama.ptrace_scope must be 0 or 1"
            ));
        }
        self.are_remote[rank as usize].set(true);
        Ok(())
    }

    fn has_stalled(&self, rank: u32, watch: &mut Watch) -> bool {
        let (own, process) = (&self.ranks[rank as usize], self.process(rank));
        let silence = watch.since.get_or_insert_with(Instant::now).elapsed();
        if own.has_parallel_calls.get() {
            return silence >= TICK;
        }
        if own.spins_after.get().is_some_and(|limit| silence >= limit) {
            own.shares_memory.set(true);
        }
        if process != 0
            && !own.is_stalled.get()
            && !own.shares_memory.get()
            && silence >= watch.next_look
        {
            watch.next_look += SILENCE.max(silence / 4);
            if rank == 0 && io::stdin().is_terminal() && stalls::reads_input(process) {
                self.console.release_unfinished(rank);
            }
            let others = (0..self.count().min(64))
                .filter(|&other| other != rank)
                .map(|other| self.process(other));
            // Ranks that share our address space all list the same mappings.
            own.shares_memory
                .set(stalls::shares_memory(process, others.filter(|&other| other != 0)));
            let is_blocked = stalls::is_blocked(process);
            own.is_stalled.set(std::mem::replace(&mut watch.was_blocked, is_blocked) && is_blocked);
        }
        self.count() > 1 && (own.is_stalled.get() || own.shares_memory.get())
    }

    fn start(&self, rank: u32) -> io::Result<()> {
        let Program { path, arguments, environment, .. } = &self.program;
        let mut command = Command::new(path);
        command
            .arg0(&arguments[0])
            .args(&arguments[1..])
            .env_clear()
            .envs(environment.iter().cloned());
        command.envs(RANK_VARIABLES.map(|name| (name, rank.to_string())));
        let (streams, processes) = (self.pipes.streams(rank)?, self.processes);
        // SAFETY: it makes only system calls, which is allowed after a fork.
        unsafe {
            command.pre_exec(move || {
                processes.settle_in(streams);
                Ok(())
            })
        };
        processes.start(rank, move || Ok(command.spawn()?.id() as i32)).map(drop)
    }
}

/// One wait for a rank.
struct Watch {
    since: Option<Instant>,
    next_look: Duration,
    was_blocked: bool,
}

pub(crate) fn cannot_start(rank: u32, error: io::Error) -> Stop {
    let remedy = match error.raw_os_error() {
        Some(libc::EAGAIN) => "; raise `ulimit -u`, or use fewer ranks",
        Some(libc::ENOMEM) => "; raise `ulimit -v` or vm.max_map_count, or use fewer ranks",
        Some(libc::EMFILE) => "; raise `ulimit -n`",
        _ => "",
    };
    Stop::Failed(format!("cannot start rank {rank}: {error}{remedy}").into())
}
