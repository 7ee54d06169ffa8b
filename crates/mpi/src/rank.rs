//! One rank: its time, its objects, and the conversation with its program.

use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::future::pending;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{self, Poll};

use raddle_mpi_table::Function;
use raddle_mpi_table::constants::{COMM_WORLD, ERRHANDLER_NULL, INFO_NULL, MESSAGE_NULL, OP_NULL};
use raddle_rank_link::{Ending, Reply, Stop, ask, tell};
use rustc_hash::FxHashMap;

use crate::arguments::Pointer;
use crate::attributes::{Keyvals, Labels};
use crate::calls::{Info, UserErrors, UserOperation};
use crate::comm::{Comm, Comms, Context};
use crate::errors::Result;
use crate::group::GroupTable;
use crate::handles::Table;
use crate::traffic::Traffic;
use crate::types::Types;
use crate::world::{Failure, World, ended_early};

/// The status of a run that raddle cannot carry out.
pub(crate) const UNABLE: i32 = 2;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    Starting,
    Initialized,
    Finalized,
    Ended,
}

/// Where a rank's simulated seconds went. The first three add up to the last.
#[derive(Clone, Copy, Default)]
pub struct Split {
    pub compute: f64,
    /// In MPI while a message of its own was on the network, and the overheads of messages.
    pub transfer: f64,
    /// In MPI for other ranks, polling, or asleep.
    pub waiting: f64,
    pub end: f64,
}

/// Many ranks never have any.
#[derive(Default)]
pub(crate) struct Objects {
    pub(crate) comm_self: Option<Rc<Comm>>,
    pub(crate) comms: Comms,
    pub(crate) groups: GroupTable,
    pub(crate) types: Types,
    pub(crate) type_labels: FxHashMap<u32, Rc<Labels>>,
    pub(crate) operations: Table<UserOperation, OP_NULL>,
    /// Communicators may outlive a handler's handle, so it is never reused.
    pub(crate) handlers: Table<u64, ERRHANDLER_NULL>,
    pub(crate) infos: Table<Rc<Info>, INFO_NULL>,
    pub(crate) keyvals: Keyvals,
    pub(crate) keyvals_made: u32,
    /// The number of each message that a matched probe has taken.
    pub(crate) matched: Table<(u32, Rc<Comm>), MESSAGE_NULL>,
    pub(crate) user_errors: UserErrors,
    /// The address and the size of the buffer for `MPI_Bsend`.
    pub(crate) attached: Option<(u64, i32)>,
    pub(crate) thread_level: i32,
}

/// What every call touches comes first.
#[repr(C, align(64))]
pub(crate) struct Rank<'a> {
    pub(crate) world: &'a World<'a>,
    pub(crate) comm_world: Rc<Comm>,
    /// How far its time is past the network's clock. Calls that concern only itself need not wait.
    pub(crate) ahead: Cell<f64>,
    compute_factor: Cell<f64>,
    transfer: Cell<f64>,
    /// Its failed tests and clock reads since it last did anything.
    pub(crate) polls: Cell<u64>,
    pub(crate) id: u32,
    pub(crate) phase: Cell<Phase>,
    pub(crate) function: Cell<Option<Function>>,
    pub(crate) has_initialized: Cell<bool>,
    compute: Cell<f64>,
    /// The simulated seconds of its last stretch of computation.
    pub(crate) last_compute: Cell<f64>,
    end: Cell<f64>,
    /// Where the values of the predefined attributes are in its memory, once it has asked for one.
    pub(crate) attribute_values: Cell<u64>,
    objects: OnceCell<Box<RefCell<Objects>>>,
}

pub(crate) async fn live(rank: &Rank<'_>) {
    rank.converse().await;
}

/// Gives way to other ranks until this one is made ready, if it holds true. It is no `async fn`, since
/// the compiler does not inline those, and every call waits on several.
#[must_use]
pub(crate) struct Park(pub(crate) bool);

impl Future for Park {
    type Output = ();

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, _: &mut task::Context) -> Poll<()> {
        if std::mem::take(&mut self.0) { Poll::Pending } else { Poll::Ready(()) }
    }
}

impl<'a> Rank<'a> {
    pub(crate) fn new(
        world: &'a World<'a>,
        id: u32,
        everyone: Rc<Context>,
        compute_factor: f64,
    ) -> Self {
        Self {
            world,
            comm_world: Comm::predefined(everyone, id, COMM_WORLD),
            ahead: Cell::new(0.0),
            compute_factor: Cell::new(compute_factor),
            transfer: Cell::new(0.0),
            polls: Cell::new(0),
            id,
            phase: Cell::new(Phase::Starting),
            function: Cell::new(None),
            has_initialized: Cell::new(false),
            compute: Cell::new(0.0),
            last_compute: Cell::new(0.0),
            end: Cell::new(0.0),
            attribute_values: Cell::new(0),
            objects: OnceCell::new(),
        }
    }

    pub(crate) fn objects(&self) -> RefMut<'_, Objects> {
        self.objects.get_or_init(Box::default).borrow_mut()
    }

    pub(crate) fn has_objects(&self) -> bool {
        self.objects.get().is_some()
    }

    #[inline(always)]
    pub(crate) fn traffic(&self) -> RefMut<'a, Traffic<'a>> {
        self.world.traffic.borrow_mut()
    }

    #[inline]
    pub(crate) fn now(&self) -> f64 {
        self.traffic().now() + self.ahead.get()
    }

    pub(crate) fn function_name(&self) -> &'static str {
        self.function.get().map_or("the C library", Function::name)
    }

    pub(crate) fn split(&self) -> Split {
        let end =
            if self.phase.get() == Phase::Ended { self.end.get() } else { self.traffic().now() };
        let compute = self.compute.get().min(end);
        let transfer = (self.transfer.get() + self.traffic().seconds_blocked_on_wire(self.id))
            .min(end - compute);
        Split { compute, transfer, waiting: end - compute - transfer, end }
    }

    /// Waits until the network's clock has reached the rank's.
    #[inline(always)]
    pub(crate) fn catch_up(&self) -> Park {
        Park(self.ahead.get() > 0.0 && !self.traffic().advance(self.id, self.ahead.replace(0.0)))
    }

    #[inline]
    pub(crate) fn pass(&self, seconds: f64) {
        self.ahead.set(self.ahead.get() + seconds);
    }

    #[inline]
    pub(crate) fn spend_on_transfer(&self, seconds: f64) {
        self.transfer.set(self.transfer.get() + seconds);
        self.pass(seconds);
    }

    /// Until the result is dropped, what the program computes takes no time.
    pub(crate) fn stop_timing(&self) -> impl Drop {
        struct Untimed<'a>(&'a Cell<f64>, f64);
        impl Drop for Untimed<'_> {
            fn drop(&mut self) {
                self.0.set(self.1);
            }
        }
        Untimed(&self.compute_factor, self.compute_factor.replace(0.0))
    }

    pub(crate) async fn end_run<T>(&self, failure: Failure) -> T {
        self.world.fail(failure);
        pending().await
    }

    /// Gives the program the world's reply, and serves its calls until it has done what that asked for.
    async fn converse(&self) -> u64 {
        loop {
            let (stop, asked) = self.run();
            let value = match stop {
                Stop::Call if asked >= ask::FIRST_FUNCTION => {
                    self.serve(Function::ALL[(asked - ask::FIRST_FUNCTION) as usize]).await as u64
                }
                Stop::Call if asked == ask::DONE => return self.world.call.borrow()[1],
                Stop::Call if asked == ask::CLOCK => self.read_clock().await.to_bits(),
                other => Box::pin(self.handle_rarer(other, asked)).await,
            };
            let mut reply = self.world.reply.borrow_mut();
            (reply.kind, reply.words[0], reply.seconds) = (tell::VALUE, value, self.now());
        }
    }

    #[inline(always)]
    fn run(&self) -> (Stop, u64) {
        let (world, is_polling) = (self.world, self.polls.get() > 1);
        let mut call = world.call.borrow_mut();
        let is_timed = self.compute_factor.get() > 0.0 || is_polling && world.polling.is_watching();
        let (stop, seconds) = world.host.run(self.id, &world.reply.borrow(), is_timed, &mut call);
        if matches!(stop, Stop::Stalled) && self.compute_factor.get() == 0.0 {
            self.pass(seconds);
        } else if is_timed {
            let simulated = seconds * self.compute_factor.get();
            world.polling.note_computation(seconds);
            self.last_compute.set(simulated);
            self.compute.set(self.compute.get() + simulated);
            self.pass(simulated);
        }
        (stop, call[0])
    }

    async fn handle_rarer(&self, stop: Stop, asked: u64) -> u64 {
        let [_, first, second, ..] = *self.world.call.borrow();
        if matches!(stop, Stop::Call) && asked == ask::SLEEP {
            self.pass(first as f64 / 1e9);
        }
        // A crash ends the run at once. Ranks that are behind it might never stop computing.
        if let Stop::Ended(ending) = stop {
            self.end(ending);
        }
        self.catch_up().await;
        match stop {
            Stop::Call if asked == ask::UNSERVED => {
                let name =
                    self.get_all(Pointer::<u8>::new(first), second as usize).unwrap_or_default();
                let cause = format!(
                    "rank {} called {}, which raddle does not simulate",
                    self.id,
                    String::from_utf8_lossy(&name)
                );
                self.end_run(Failure::new(UNABLE, cause)).await
            }
            Stop::Failed(cause) => self.end_run(Failure::new(UNABLE, cause.into())).await,
            Stop::Ended(_) => pending().await,
            Stop::Call | Stop::Output | Stop::Stalled => 0,
        }
    }

    fn end(&self, ending: Ending) {
        self.end.set(self.now());
        self.ahead.set(0.0);
        self.world.polling.note_progress();
        match (self.phase.replace(Phase::Ended), ending) {
            (Phase::Starting | Phase::Finalized, Ending::Status(0)) => {}
            (Phase::Finalized, Ending::Status(status)) => {
                _ = self.world.first_nonzero_exit.set((self.id, status))
            }
            (Phase::Initialized, _) => {
                self.world.fail(ended_early(self.id, ending, " without calling MPI_Finalize"))
            }
            _ => self.world.fail(ended_early(self.id, ending, "")),
        }
    }

    /// Has the program's side do something, in the middle of a call.
    async fn tell(&self, kind: u64, words: &[u64]) -> u64 {
        let mut reply = Reply { kind, seconds: self.now(), ..Reply::default() };
        reply.words[..words.len()].copy_from_slice(words);
        self.world.reply.replace(reply);
        let function = self.function.get();
        let result = Box::pin(self.converse()).await;
        self.function.set(function);
        self.catch_up().await;
        result
    }

    pub(crate) async fn call_back<const N: usize>(
        &self,
        function: u64,
        arguments: [u64; N],
    ) -> i32 {
        self.tell(tell::CALL, &[&[function], &arguments[..]].concat()).await as i32
    }

    pub(crate) async fn allocate(&self, bytes: u64) -> Result<u64> {
        let address = self.tell(tell::ALLOCATE, &[bytes.max(1)]).await;
        ensure!(address != 0, ERR_NO_MEM, "there is no memory for {bytes} bytes");
        Ok(address)
    }

    /// A copy of `bytes` in the program's memory.
    pub(crate) async fn scratch(&self, bytes: &[u8]) -> Result<u64> {
        let address = self.allocate(bytes.len() as u64).await?;
        self.set_all(Pointer::new(address), bytes)?;
        Ok(address)
    }

    pub(crate) async fn free(&self, address: u64) {
        self.tell(tell::FREE, &[address]).await;
    }
}
