//! A message from one thread to another and its acknowledgement, on a single cache line.
//!
//! The state is odd while a message is out and even otherwise. The slot belongs to the sender
//! while the state is even and to the receiver while it is odd. Only the owner changes the state,
//! with release, and the other side acquires it before it goes on. So the slot is never shared,
//! and each side sees all that the other did before its last move.

use std::mem::MaybeUninit;

use crate::os::UnsafeCell;
use crate::signal::{Awaited, Diversion, MAX_VALUE, Signal};

const FULL: u32 = 1;

#[repr(C, align(128))]
pub struct Mailbox<T> {
    state: Signal,
    slot: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: the protocol gives the slot to one thread at a time.
unsafe impl<T: Send> Sync for Mailbox<T> {}

impl<T> Default for Mailbox<T> {
    fn default() -> Self {
        Self { state: Signal::default(), slot: UnsafeCell::new(MaybeUninit::uninit()) }
    }
}

impl<T: Copy> Mailbox<T> {
    /// Replies are cut to these bits.
    pub const REPLY_MASK: u32 = MAX_VALUE >> 1;

    /// # Safety
    /// The reply to the previous message, if any, must have been awaited before this call.
    #[inline]
    pub unsafe fn send(&self, message: T) {
        // SAFETY: the state is even, so the slot is the sender's.
        self.slot.with_mut(|slot| unsafe { (*slot).write(message) });
        self.state.set(FULL);
    }

    /// # Safety
    /// A mailbox has one receiving thread, which replies to each message once.
    #[inline]
    pub unsafe fn receive(&self, diversion: impl Diversion) -> T {
        self.await_change(0, diversion);
        // SAFETY: the state is odd, so the slot is filled and stays ours until we reply.
        self.slot.with_mut(|slot| unsafe { (*slot).assume_init() })
    }

    #[inline]
    pub fn reply(&self, reply: u32) {
        self.state.set((reply & Self::REPLY_MASK) << 1);
    }

    #[inline]
    pub fn await_reply(&self, diversion: impl Diversion) -> u32 {
        self.await_change(FULL, diversion);
        self.state.peek() >> 1
    }

    /// Makes whoever waits here look at their diversion.
    pub fn nudge(&self) {
        self.state.nudge();
    }

    #[inline]
    fn await_change(&self, stale: u32, diversion: impl Diversion) {
        let awaited = Awaited { signal: &self.state, mask: FULL, stale };
        if !awaited.wait(true, diversion) {
            awaited.wait(true, ());
        }
    }
}

#[test]
fn messages_and_work_pass_down_a_chain_and_back() {
    crate::os::explore(
        3,
        2,
        <([Mailbox<u32>; 2], crate::os::Data)>::default,
        |(mailboxes, data), thread| {
            let (from_parent, to_child) =
                (mailboxes.get(thread.wrapping_sub(1)), mailboxes.get(thread));
            for round in 0..2 {
                if let Some(mailbox) = from_parent {
                    // SAFETY: this thread alone receives here, and replies below.
                    assert_eq!(unsafe { mailbox.receive(()) }, round);
                }
                assert_eq!(data.increment(), round * 3 + thread as u32);
                if let Some(mailbox) = to_child {
                    // SAFETY: the previous round awaited its reply.
                    unsafe { mailbox.send(round) };
                    assert_eq!(mailbox.await_reply(()), round + 7);
                }
                if let Some(mailbox) = from_parent {
                    mailbox.reply(round + 7);
                }
            }
        },
        |(_, data), _| assert_eq!(data.get(), 6),
    );
}
