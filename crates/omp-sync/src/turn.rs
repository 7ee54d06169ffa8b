//! The turn that passes from chunk to chunk of an `ordered` loop.
//!
//! Chunks are numbered in iteration order and handed out in that order, and only the thread whose
//! chunk has the turn passes it on. So the lowest unfinished chunk always has the turn and an
//! owner. A thread holds one chunk at a time, so waiting chunks are too close together for their
//! numbers to be confused when the signal wraps.

use crate::signal::{MAX_VALUE, Signal};

#[derive(Default)]
pub struct Turn(Signal);

impl Turn {
    /// Returns when all earlier chunks have passed the turn on, and makes their writes visible.
    /// The caller knows that the first `known_passed` have.
    #[inline]
    pub fn wait_for(&self, chunk: u64, known_passed: u64) {
        let is_next = chunk - known_passed <= 1;
        self.0.wait(is_next, |turn| turn == chunk as u32 & MAX_VALUE);
    }

    #[inline]
    pub fn pass_on(&self, chunk: u64) {
        self.0.set((chunk as u32).wrapping_add(1) & MAX_VALUE);
        // A poll of our own right now would keep the line from the thread that is fetching it.
        std::hint::spin_loop();
    }
}

#[test]
fn chunks_run_in_order() {
    crate::os::explore(
        3,
        2,
        <(Turn, crate::os::Data)>::default,
        |(turn, data), thread| {
            for chunk in (thread as u32..4).step_by(3) {
                turn.wait_for(chunk.into(), 0);
                assert_eq!(data.increment(), chunk);
                turn.pass_on(chunk.into());
            }
        },
        |(_, data), _| assert_eq!(data.get(), 4),
    );
}
