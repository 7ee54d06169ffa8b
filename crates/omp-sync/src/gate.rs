//! The edges between tasks with dependences.
//!
//! A task's gate counts the predecessors that it waits for, and lists its successors. Gates are
//! reused but never freed, so a [`Ticket`], which is a gate and its generation, can be kept for any
//! time: the task is unfinished exactly while the generation is current.
//!
//! The creating thread adds a successor while it holds the `BUSY` bit of the right generation. A
//! finishing task waits for that bit to clear and starts the next generation in the same operation.
//! So an edge is either in the list that the finisher then reads, or is refused, and the refusal
//! acquires what the finisher did.
//!
//! A [`Countdown`] starts with a bias while its edges are being added. Each predecessor subtracts
//! once, with release, so a thread that reads 1 is the only one left and needs no atomic subtraction.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::os::{AtomicU32, AtomicU64, AtomicUsize, Spinner, UnsafeCell};

const BUSY: u64 = 1;
const GENERATION: u64 = 2;
const BIAS: u32 = 1 << 31;
/// Two share the gate's first line.
const INLINE: usize = if cfg!(test) { 1 } else { 6 };

/// The predecessors that are still to finish.
#[derive(Default)]
pub struct Countdown(AtomicU32);

impl Countdown {
    /// For a thread that has the countdown to itself.
    #[inline]
    pub fn set(&self, predecessors: u32) {
        self.0.store(predecessors, Relaxed);
    }

    /// Says whether this was the last predecessor.
    #[inline]
    pub fn arrive(&self) -> bool {
        if self.0.load(Acquire) == 1 {
            self.0.store(0, Release);
            return true;
        }
        self.0.fetch_sub(1, AcqRel) == 1
    }

    #[inline]
    pub fn is_over(&self) -> bool {
        self.0.load(Acquire) == 0
    }
}

/// A gate, and a word for the thread that finds it ready.
#[derive(Clone, Copy)]
pub struct Successor {
    pub gate: NonNull<Gate>,
    pub word: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Ticket {
    gate: NonNull<Gate>,
    generation: u64,
}

#[derive(Default)]
#[repr(C, align(128))]
pub struct Gate {
    state: AtomicU64,
    pub countdown: Countdown,
    successors: AtomicU32,
    word: AtomicUsize,
    #[expect(clippy::box_collection, reason = "a gate has room for one word")]
    overflow: UnsafeCell<Option<Box<Vec<Successor>>>>,
    inline: [[AtomicUsize; 2]; INLINE],
}

impl Gate {
    /// Begins a use, which `word` stands for in its predecessors' lists.
    ///
    /// # Safety
    /// The gate must be new or finished, and must never be freed.
    #[inline]
    pub unsafe fn open(&self, word: usize) -> Ticket {
        self.countdown.set(BIAS);
        self.successors.store(0, Relaxed);
        self.word.store(word, Relaxed);
        Ticket { gate: self.into(), generation: self.state.load(Relaxed) }
    }

    /// Says that the gate got this many predecessors, and whether all have finished already.
    #[inline]
    pub fn seal(&self, predecessors: u32) -> bool {
        let excess = BIAS - predecessors;
        predecessors == 0 || self.countdown.0.fetch_sub(excess, AcqRel) == excess
    }

    /// The addresses of the first successors and their words, as a hint for prefetching.
    #[inline]
    pub fn foresee(&self, mut visit: impl FnMut(usize, usize)) {
        for [gate, word] in self.inline.iter().take(self.successors.load(Relaxed) as usize) {
            visit(gate.load(Relaxed), word.load(Relaxed));
        }
    }

    /// Ends the use, and passes on each successor that had only this one left to wait for.
    ///
    /// # Safety
    /// It must be called once for each use.
    #[inline]
    pub unsafe fn finish(&self, mut ready: impl FnMut(Successor)) {
        let generation = self.state.load(Relaxed) & !BUSY;
        let mut spinner = Spinner::new();
        while self
            .state
            .compare_exchange(generation, generation + GENERATION, AcqRel, Relaxed)
            .is_err()
        {
            spinner.spin_or_nap();
        }
        let count = self.successors.load(Relaxed) as usize;
        for index in 0..count {
            // SAFETY: no edge is added any more.
            let successor = unsafe { self.successor(index) };
            // SAFETY: gates are never freed.
            if unsafe { successor.gate.as_ref() }.countdown.arrive() {
                ready(successor);
            }
        }
        if count > INLINE {
            // SAFETY: as above.
            self.overflow.with_mut(|overflow| unsafe { *overflow = None });
        }
    }

    /// The caller has the list to itself, and it has this entry.
    #[inline]
    unsafe fn successor(&self, index: usize) -> Successor {
        // SAFETY: our caller vouches for the entry, which `Ticket::precede` wrote.
        unsafe {
            match self.inline.get(index) {
                Some([gate, word]) => Successor {
                    gate: NonNull::new_unchecked(gate.load(Relaxed) as *mut Self),
                    word: word.load(Relaxed),
                },
                None => self
                    .overflow
                    .with_mut(|list| (*list).as_ref().unwrap_unchecked()[index - INLINE]),
            }
        }
    }
}

impl Ticket {
    #[inline]
    pub fn gate(self) -> &'static Gate {
        // SAFETY: whoever opened the gate promised never to free it.
        unsafe { self.gate.as_ref() }
    }

    #[inline]
    pub fn is_unfinished(self) -> bool {
        self.gate().state.load(Acquire) & !BUSY == self.generation
    }

    /// Adds an edge to `later`, which is not sealed yet, and says whether one was needed. If so,
    /// `inspect` gets this use's word while it cannot finish. One thread adds all of a use's edges.
    #[inline]
    pub fn precede(self, later: Self, inspect: impl FnOnce(usize)) -> bool {
        let (gate, generation) = (self.gate(), self.generation);
        if !self.is_unfinished()
            || gate.state.compare_exchange(generation, generation | BUSY, Acquire, Acquire).is_err()
        {
            return false;
        }
        let count = gate.successors.load(Relaxed) as usize;
        // SAFETY: we hold `BUSY`, and the entry exists.
        let is_new = count == 0 || unsafe { gate.successor(count - 1) }.gate != later.gate;
        if is_new {
            let successor = Successor { gate: later.gate, word: later.gate().word.load(Relaxed) };
            match gate.inline.get(count) {
                Some([address, word]) => {
                    address.store(successor.gate.as_ptr() as usize, Relaxed);
                    word.store(successor.word, Relaxed);
                }
                // SAFETY: we hold `BUSY`.
                None => gate
                    .overflow
                    .with_mut(|list| unsafe { (*list).get_or_insert_default().push(successor) }),
            }
            gate.successors.store(count as u32 + 1, Relaxed);
            inspect(gate.word.load(Relaxed));
        }
        gate.state.store(generation, Release);
        is_new
    }
}

#[test]
fn a_successor_is_released_once_and_after_its_predecessors() {
    use crate::os::Data;
    let set_up = || {
        let gates: Box<[Gate; 4]> = Box::default();
        // SAFETY: the gates are new, and outlive the threads.
        let tickets = [0, 1, 2, 3].map(|word| unsafe { gates[word].open(word) });
        (gates, tickets, <[Data; 2]>::default())
    };
    // Tasks 2 and 3 wait for 0, and 3 for 1 too.
    crate::os::explore(
        3,
        2,
        set_up,
        |(gates, tickets, data), thread| {
            let mut released = Vec::new();
            let mut release = |task: usize| {
                assert!(data[..task - 1].iter().all(|data| data.get() == 1));
                released.push(task);
            };
            if thread < 2 {
                data[thread].increment();
                // SAFETY: each use is finished by one thread.
                unsafe { gates[thread].finish(|successor| release(successor.word)) };
            } else {
                for task in 2..4 {
                    let edges = tickets[..task - 1]
                        .iter()
                        .filter(|ticket| ticket.precede(tickets[task], drop));
                    if gates[task].seal(edges.count() as u32) {
                        release(task);
                    }
                }
            }
            released
        },
        |_, released| {
            let mut released = released.concat();
            released.sort_unstable();
            assert_eq!(released, [2, 3]);
        },
    );
}
