//! Ranks as coroutines in this process, each with its own copy of the program and of every library.
//!
//! That gives a rank its own globals and its own C library. What the kernel keeps for a process, a rank
//! gets from a `twin` when it first needs it.

mod cpu;
mod loader;
mod nursery;
mod stand_ins;
mod stopwatch;
mod survey;
mod template;
mod thread;
mod twin;

use std::cell::{Cell, OnceCell};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, ptr};

use libc::ucontext_t;
use raddle_rank_link::{Call, Digest, Ending, Place, Reply, Seat, Stop, ask, prefetch, tell};

use self::loader::{FIRST_HEAP, Image};
use self::nursery::Nursery;
use self::stand_ins::Outcome;
use self::stopwatch::Stopwatch;
use self::thread::{EngineThread, Yield};
use self::twin::{Inheritance, Twin};
use crate::LONGEST_TURN;
use crate::mail::{Mail, cannot_start};

/// The calls that a rank makes from its twin before it first tries to come back.
const FIRST_PATIENCE: u32 = 2;
const GREATEST_PATIENCE: u32 = 1024;
/// Of an MPI function and of its caller.
const FRAME_BYTES: usize = 448;
/// The CPU finds the rest of a longer buffer by itself.
const MOST_PREFETCHED: usize = 1024;

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Unborn,
    Here,
    /// In the handler of a trapped write, whose frames are put aside.
    Writing,
    OnTwin,
}

/// What is needed for every call, kept small.
#[derive(Default)]
#[repr(align(64))]
struct Coroutine {
    stack: Cell<usize>,
    thread_pointer: Cell<usize>,
    state: Cell<State>,
    sent_bytes: Cell<u16>,
    /// Since it last moved to or from its twin.
    calls: Cell<u32>,
    /// Addresses that its next turn is likely to touch: its seat, its program's table of functions, the
    /// code that it stopped in, and the last buffer that it sent, and where that went.
    habits: [Cell<usize>; 5],
}

#[derive(Default)]
struct Belongings {
    image: OnceCell<Image>,
    twin: OnceCell<&'static Twin>,
    frames: Cell<Vec<u8>>,
    patience: Cell<u32>,
    has_heap: Cell<bool>,
}

impl Belongings {
    fn seat(&self) -> &Seat {
        // SAFETY: the rank's library gave this address, and images are never unmapped.
        unsafe { &*(self.image().library.end as *const Seat) }
    }

    fn image(&self) -> &Image {
        self.image.get().expect("it is born")
    }
}

pub(crate) struct Sharing {
    coroutines: Vec<Coroutine>,
    belongings: Vec<Belongings>,
    thread: EngineThread,
    stopwatch: Stopwatch,
    nursery: Nursery,
    inheritance: &'static Inheritance,
    needs_true_id: bool,
    function_table: usize,
}

impl Sharing {
    /// The error says why the ranks cannot share this process.
    pub(crate) fn new(mail: &Mail) -> Result<Self, String> {
        let survey = survey::survey(&mail.program)?;
        let thread =
            EngineThread::new().map_err(|error| format!("seccomp is not available: {error}"))?;
        let name = mail.program.path.file_name().unwrap_or_default().as_bytes();
        let nursery = Nursery::new(&mail.program, &survey, mail.count(), &thread)
            .map_err(|error| error.to_string())?;
        thread.start_ticking();
        Ok(Self {
            inheritance: Inheritance::new(name).map_err(|error| error.to_string())?,
            nursery,
            coroutines: (0..mail.count()).map(|_| Coroutine::default()).collect(),
            belongings: (0..mail.count()).map(|_| Belongings::default()).collect(),
            thread,
            stopwatch: Stopwatch::new(),
            needs_true_id: survey.needs_true_id,
            function_table: survey.function_table,
        })
    }

    /// For when all ranks have ended.
    pub(crate) fn clear(&self) {
        // SAFETY: their twins have ended with them.
        unsafe { self.nursery.clear() }
    }

    pub(crate) fn distance_from_first(&self, address: u64) -> u64 {
        self.nursery.distance_from_first(address as usize) as u64
    }

    /// `to` is 0 unless it goes straight to another rank.
    #[inline]
    pub(crate) fn note_buffer(&self, Place { rank, address }: Place, to: u64, bytes: usize) {
        let own = &self.coroutines[rank as usize];
        if (address as usize).wrapping_sub(own.stack.get()) > cpu::PAGE {
            own.habits[3].set(address as usize);
            own.habits[4].set(to as usize);
            own.sent_bytes.set(bytes.min(MOST_PREFETCHED) as u16);
        }
    }

    /// With thousands of ranks, each page that one touches is a miss in the TLB and in every cache. Asked
    /// for together, those overlap.
    #[inline]
    pub(crate) fn prefetch(&self, rank: u32) {
        let own = &self.coroutines[rank as usize];
        let (pages, buffers) = own.habits.split_at(3);
        pages.iter().for_each(|address| prefetch(address.get(), 1));
        prefetch(own.stack.get(), FRAME_BYTES);
        for buffer in buffers.iter().filter(|buffer| buffer.get() != 0) {
            prefetch(buffer.get(), own.sent_bytes.get().into());
        }
    }

    /// Returns false if an address was bad.
    #[inline]
    pub(crate) fn copy(&self, from: u64, to: u64, bytes: usize) -> bool {
        let is_in_pieces =
            cpu::COPIED_IN_PIECES.contains(&bytes) && from.abs_diff(to) >= bytes as u64;
        let function = if is_in_pieces { cpu::copy_in_pieces as _ } else { libc::memmove as _ };
        // SAFETY: `thread` handles faults. A rank that names memory of ours is as free to write it itself.
        unsafe { cpu::call_guarded(function, [to, from, bytes as u64]) }
    }

    /// None if the address was bad.
    pub(crate) fn digest(&self, address: u64, bytes: usize, digest: Digest) -> Option<u64> {
        let mut result = 0;
        let arguments = [address, bytes as u64, &raw mut result as u64];
        // SAFETY: `thread` handles faults, and a digest may be left at any point.
        unsafe { cpu::call_guarded(digest as _, arguments) }.then_some(result)
    }

    #[inline]
    pub(crate) fn run(
        &self,
        mail: &Mail,
        rank: u32,
        reply: &Reply,
        is_timed: bool,
        call: &mut Call,
    ) -> (Stop, f64) {
        let own = &self.coroutines[rank as usize];
        let reply = match own.state.get() {
            State::Here => reply,
            State::Unborn => match self.give_birth(mail, rank) {
                Ok(()) => &mail.greeting,
                Err(error) => return (cannot_start(rank, error), 0.0),
            },
            State::Writing => {
                self.finish_writing(mail, rank);
                reply
            }
            State::OnTwin if self.comes_back(mail, rank, call) => reply,
            State::OnTwin => return mail.run(rank, reply, is_timed, call),
        };
        own.calls.set(own.calls.get().saturating_add(1));
        let start = is_timed.then(|| self.stopwatch.start());
        let seconds = || start.map_or(0.0, |start| self.stopwatch.seconds_since(start));
        loop {
            // SAFETY: a rank that is here waits in a switch.
            let (stack, outcome) =
                unsafe { self.thread.enter(own.stack.get(), own.thread_pointer.get(), reply) };
            own.stack.set(stack);
            match outcome {
                Yield::Call(words) => {
                    let seconds = seconds();
                    // SAFETY: a switch leaves the address to go on at on top of the stack.
                    own.habits[2].set(unsafe { *(stack as *const usize) });
                    call.iter_mut().zip(words).for_each(|(slot, word)| *slot = *word);
                    return (Stop::Call, seconds);
                }
                Yield::Trap(signal, context) => {
                    let so_far = seconds();
                    // A tick's frame is on the rank's own stack, so it can stay there.
                    if signal == thread::TICK && so_far > LONGEST_TURN.as_secs_f64() {
                        return (Stop::Busy, so_far);
                    }
                    if let Some((stop, more)) =
                        self.on_trap(mail, rank, signal, context, is_timed, call)
                    {
                        return (stop, so_far + more);
                    }
                }
            }
        }
    }

    #[cold]
    fn give_birth(&self, mail: &Mail, rank: u32) -> io::Result<()> {
        let (own, image) = (&self.coroutines[rank as usize], self.nursery.make(&self.thread)?);
        image.set_number(rank);
        own.habits[0].set(image.library.end);
        own.habits[1].set(image.loader_end + self.function_table);
        own.stack.set(image.stack);
        own.thread_pointer.set(image.thread_pointer);
        own.state.set(State::Here);
        let image = self.belongings[rank as usize].image.get_or_init(|| image);
        if self.needs_true_id {
            self.twin(mail, rank)?;
            // SAFETY: the C library keeps the thread's id there, and holds no lock yet.
            unsafe { *(image.thread_id as *mut i32) = mail.process(rank) };
        }
        Ok(())
    }

    fn twin(&self, mail: &Mail, rank: u32) -> io::Result<&'static Twin> {
        let belongings = &self.belongings[rank as usize];
        if let Some(twin) = belongings.twin.get() {
            return Ok(twin);
        }
        let twin = Twin::start(mail, rank, belongings.image().clone(), self.inheritance)?;
        belongings.seat().parking.store(twin.parking.as_ptr(), Relaxed);
        belongings.seat().mailbox.store((&raw const *twin.mailbox).cast_mut(), Relaxed);
        Ok(belongings.twin.get_or_init(|| twin))
    }

    /// None if the rank can go on at once.
    #[cold]
    fn on_trap(
        &self,
        mail: &Mail,
        rank: u32,
        signal: i32,
        context: &mut ucontext_t,
        is_timed: bool,
        call: &mut Call,
    ) -> Option<(Stop, f64)> {
        let (own, belongings) = (&self.coroutines[rank as usize], &self.belongings[rank as usize]);
        if signal == libc::SIGSYS {
            let ((number, arguments), has_process) =
                (cpu::stopped_call(context), belongings.twin.get().is_some());
            if stand_ins::is_heap(number, arguments) && !belongings.has_heap.replace(true) {
                cpu::set_result(context, (belongings.image().range.end - FIRST_HEAP) as isize);
                return None;
            }
            match stand_ins::serve(number, arguments, has_process, || mail.pipes.streams(rank).ok())
            {
                Outcome::Result(result) => {
                    cpu::set_result(context, result);
                    return None;
                }
                Outcome::Written(stream, bytes) => {
                    cpu::set_result(context, bytes.len() as isize);
                    mail.console.hold(rank, stream, bytes);
                    // SAFETY: the handler's stack pointer is in the signal stack.
                    belongings
                        .frames
                        .set(unsafe { self.thread.signal_frames(own.stack.get()) }.to_vec());
                    own.state.set(State::Writing);
                    return Some((Stop::Output, 0.0));
                }
                Outcome::Exit(status) => {
                    mail.console.release_unfinished(rank);
                    return Some((Stop::Ended(Ending::Status(status)), 0.0));
                }
                Outcome::NeedsProcess => cpu::repeat_call(context),
            }
        } else if signal == thread::TICK {
            // One with a twin may spin on shared memory, and only there can it be overtaken. Our own
            // library may be between looking where it runs and acting on that.
            if belongings.twin.get().is_none() && !mail.may_spin(rank)
                || belongings.image().library.contains(&cpu::instruction_pointer(context))
            {
                return None;
            }
        } else if signal == libc::SIGTRAP {
            cpu::repeat_breakpoint(context);
        }
        let twin = match self.twin(mail, rank) {
            Ok(twin) => twin,
            Err(error) => return Some((cannot_start(rank, error), 0.0)),
        };
        // Moving costs more than a few calls from there, so one that keeps doing it stays longer.
        let was_worth_it = own.calls.replace(0) > 4 * belongings.patience.get();
        belongings.patience.set(if was_worth_it {
            FIRST_PATIENCE
        } else {
            (2 * belongings.patience.get()).clamp(FIRST_PATIENCE, GREATEST_PATIENCE)
        });
        own.state.set(State::OnTwin);
        belongings.seat().engine.store(ptr::null_mut(), Relaxed);
        let mut reply = Reply::default();
        // SAFETY: the twin of a rank that was here is parked.
        reply.words[0] = unsafe { twin.hand_over(self.thread.frame_of(signal, context)) } as u64;
        Some(mail.run(rank, &reply, is_timed, call))
    }

    #[cold]
    fn finish_writing(&self, mail: &Mail, rank: u32) {
        let own = &self.coroutines[rank as usize];
        mail.console.release(rank);
        // SAFETY: the handler's stack pointer is in the signal stack.
        unsafe { self.thread.signal_frames(own.stack.get()) }
            .copy_from_slice(&self.belongings[rank as usize].frames.take());
        own.state.set(State::Here);
    }

    /// Parks the rank's twin, if it is time to.
    fn comes_back(&self, mail: &Mail, rank: u32, call: &mut Call) -> bool {
        let (own, belongings) = (&self.coroutines[rank as usize], &self.belongings[rank as usize]);
        if !mail.is_waiting(rank)
            || mail.is_remote(rank)
            || mail.processes.mailboxes[rank as usize].times_itself()
            || own.calls.replace(own.calls.get() + 1) < belongings.patience.get()
        {
            return false;
        }
        own.calls.set(0);
        if !twin::may_park(mail.process(rank)) || mail.needs_process(rank) {
            belongings.patience.set((4 * belongings.patience.get()).min(GREATEST_PATIENCE));
            return false;
        }
        if !mail.ask(rank, &Reply { kind: tell::PARK, ..Reply::default() }, call) {
            return false;
        }
        debug_assert_eq!(call[0], ask::PARKED);
        own.stack.set(call[1] as usize);
        own.state.set(State::Here);
        belongings.seat().engine.store(self.thread.other_stack(), Relaxed);
        true
    }
}
