//! One strand of a rank, with its time, and the rank's objects.

use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::future::pending;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{self, Poll};

use raddle_mpi_table::handles::*;
use raddle_mpi_table::{Abi, Function};
use rustc_hash::FxHashMap;

use crate::abi::Dictionary;
use crate::attributes::{Keyvals, Labels};
use crate::calls::{Due, Info, Representation, UserErrors};
use crate::collectives::UserOperation;
use crate::comm::{Comm, Comms, Context};
use crate::errors::Handler;
use crate::files::File;
use crate::group::GroupTable;
use crate::handles::Table;
use crate::observer::{Caller, Event};
use crate::threads::Switchboard;
use crate::traffic::{Block, Traffic};
use crate::types::Types;
use crate::windows::Window;
use crate::world::{Failure, Task, World};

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
    pub(crate) handlers: Table<Handler, ERRHANDLER_NULL>,
    pub(crate) infos: Table<Rc<Info>, INFO_NULL>,
    pub(crate) windows: Table<Rc<Window>, WIN_NULL>,
    pub(crate) files: Table<Rc<File>, FILE_NULL>,
    /// It holds the handler of `MPI_FILE_NULL`.
    pub(crate) no_file: Option<Rc<Comm>>,
    pub(crate) representations: Vec<Rc<Representation>>,
    pub(crate) sessions: Table<Rc<Comm>, SESSION_NULL>,
    pub(crate) keyvals: Keyvals,
    pub(crate) keyvals_made: u32,
    /// The datatypes for Fortran's kinds, by their combiner and its arguments.
    pub(crate) kinds: FxHashMap<Vec<i64>, u32>,
    /// The number of each message that a matched probe has taken.
    pub(crate) matched: Table<(u32, Rc<Comm>), MESSAGE_NULL>,
    pub(crate) user_errors: UserErrors,
    /// Where the values of the predefined attributes are in its memory, once it has asked for one.
    pub(crate) attribute_values: u64,
    /// The address and the size of the buffer for `MPI_Bsend`, by the handle that it is attached to.
    pub(crate) attached: FxHashMap<u32, (u64, i64)>,
    pub(crate) thread_level: i32,
    pub(crate) switchboard: Option<Rc<Switchboard>>,
}

/// What every call touches comes first.
#[repr(C, align(64))]
pub(crate) struct Rank {
    pub(crate) world: &'static World,
    pub(crate) comm_world: Rc<Comm>,
    /// How far its time is past the network's clock. Calls that concern only itself need not wait.
    pub(crate) ahead: Cell<f64>,
    pub(crate) compute_factor: Cell<f64>,
    transfer: Cell<f64>,
    /// Its failed tests and clock reads since it last did anything.
    pub(crate) polls: Cell<u64>,
    pub(crate) id: u32,
    /// That of a rank's first is `id`.
    pub(crate) strand: u32,
    pub(crate) function: Cell<Option<Function>>,
    pub(crate) phase: Cell<Phase>,
    pub(crate) abi: Cell<Abi>,
    /// Whether the call is in the form for large counts.
    pub(crate) is_large: Cell<bool>,
    /// Whether its replies go through the switchboard.
    pub(crate) is_switched: Cell<bool>,
    pub(crate) has_due: Cell<bool>,
    /// Of the call, if there is an observer.
    pub(crate) return_address: Cell<u64>,
    /// Under which the switchboard keeps its replies.
    pub(crate) ticket: u64,
    /// The callbacks that the call must end with.
    pub(crate) due: RefCell<Vec<Due>>,
    /// The simulated seconds of its last stretch of computation.
    pub(crate) last_compute: Cell<f64>,
    // The rest is used in the first strand only.
    pub(crate) has_used_mpi: Cell<bool>,
    compute: Cell<f64>,
    pub(crate) end: Cell<f64>,
    objects: OnceCell<Box<RefCell<Objects>>>,
    /// Open MPI's predefined handles, which are addresses in this rank.
    pub(crate) variables: OnceCell<Box<Dictionary>>,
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

impl Rank {
    pub(crate) fn new(
        world: &'static World,
        id: u32,
        everyone: Rc<Context>,
        compute_factor: f64,
    ) -> Self {
        let comm_world = Comm::new(everyone, id).named(Object::Comm, COMM_WORLD);
        Self::with(world, comm_world, id, compute_factor)
    }

    fn with(world: &'static World, comm_world: Rc<Comm>, id: u32, compute_factor: f64) -> Self {
        Self {
            world,
            comm_world,
            ahead: Cell::new(0.0),
            compute_factor: Cell::new(compute_factor),
            transfer: Cell::new(0.0),
            polls: Cell::new(0),
            id,
            strand: id,
            function: Cell::new(None),
            phase: Cell::new(Phase::Starting),
            abi: Cell::new(Abi::Mpich),
            is_large: Cell::new(false),
            is_switched: Cell::new(false),
            has_due: Cell::new(false),
            return_address: Cell::new(0),
            ticket: 0,
            due: RefCell::default(),
            last_compute: Cell::new(0.0),
            has_used_mpi: Cell::new(false),
            compute: Cell::new(0.0),
            end: Cell::new(0.0),
            objects: OnceCell::new(),
            variables: OnceCell::new(),
        }
    }

    /// Starts another strand at the network's time, and returns its number. One for a thread's call has
    /// a ticket at the switchboard.
    pub(crate) fn spawn(
        &self,
        call: Option<(u64, Rc<Switchboard>)>,
        work: impl AsyncFnOnce(&Self) + 'static,
    ) -> u32 {
        let ((ticket, board), strand) = (call.unzip(), self.traffic().start_strand());
        let other = Self {
            strand,
            function: self.function.clone(),
            return_address: self.return_address.clone(),
            phase: self.main().phase.clone(),
            abi: self.main().abi.clone(),
            is_switched: ticket.is_some().into(),
            ticket: ticket.unwrap_or(0),
            ..Self::with(self.world, self.comm_world.clone(), self.id, self.compute_factor.get())
        };
        self.world
            .add_task(strand, Task { future: Box::pin(async move { work(&other).await }), board });
        strand
    }

    /// The rank's first strand.
    pub(crate) fn main(&self) -> &'static Self {
        &self.world.ranks()[self.id as usize]
    }

    pub(crate) fn objects(&self) -> RefMut<'static, Objects> {
        self.main().objects.get_or_init(Box::default).borrow_mut()
    }

    pub(crate) fn has_objects(&self) -> bool {
        self.main().objects.get().is_some()
    }

    #[inline(always)]
    pub(crate) fn traffic(&self) -> RefMut<'static, Traffic> {
        self.world.traffic.borrow_mut()
    }

    #[inline(always)]
    pub(crate) fn caller(&self) -> Caller {
        Caller { address: self.return_address.get(), rank: self.id, function: self.function.get() }
    }

    #[inline(always)]
    pub(crate) fn notice<'a>(&self, event: impl FnOnce() -> Event<'a>) {
        if let Some(observer) = self.world.observer {
            observer.notice(self.caller(), &event());
        }
    }

    /// For a call that no program makes.
    pub(crate) async fn act_as<T>(&self, function: Function, call: impl Future<Output = T>) -> T {
        self.function.set(Some(function));
        self.world.observer.inspect(|observer| observer.enter(self.caller(), 0, self.now()));
        let result = call.await;
        self.world.observer.inspect(|observer| observer.leave(self.caller(), self.now()));
        result
    }

    /// Until something wakes it.
    pub(crate) fn sleep(&self, block: Block) -> Park {
        self.traffic().block(self.strand, block);
        Park(true)
    }

    #[inline]
    pub(crate) fn compute_for(&self, seconds: f64) {
        let total = &self.main().compute;
        total.set(total.get() + seconds);
        self.last_compute.set(seconds);
        self.notice(|| Event::Computed(seconds));
        self.pass(seconds);
    }

    pub(crate) fn called(&self) -> Function {
        self.function.get().expect("it is in a call")
    }

    /// The kind of object that the function's name starts with.
    pub(crate) fn subject(&self) -> Object {
        match self.function_name().split('_').nth(1) {
            Some("Type") => Object::Datatype,
            Some("File" | "Register") => Object::File,
            Some("Session") => Object::Session,
            Some("Win") => Object::Win,
            _ => Object::Comm,
        }
    }

    #[inline]
    pub(crate) fn now(&self) -> f64 {
        self.traffic().now() + self.ahead.get()
    }

    pub(crate) fn function_name(&self) -> &'static str {
        self.caller().name()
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
        Park(
            self.ahead.get() > 0.0 && !self.traffic().advance(self.strand, self.ahead.replace(0.0)),
        )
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
}
