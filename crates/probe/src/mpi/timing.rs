//! The time of one call, and how much of it was spent waiting for a peer.

use std::mem::transmute;
use std::sync::LazyLock;
use std::time::Instant;

use raddle_mpi_table::Function;
use raddle_trace::tally::{Kind, State};
use raddle_trace::ticks;

use super::messages::{Arguments, Message, Messages, Word, Wrapped};
use super::{LIBRARY, WRAPPED};
use crate::profile::record;

/// What any network of a cluster should need at most for a message: 20 µs, and 1 GB/s.
const LATENCY_NANOSECONDS: u64 = 20_000;
const NANOSECONDS_A_BYTE: u64 = 1;

/// What a thread has posted since it last waited.
#[derive(Default)]
pub(crate) struct Requests {
    bytes: u64,
    source: Option<u32>,
    are_awaited: bool,
}

/// In 1,024ths, to keep to whole numbers. It is first needed after a call that is slow anyway.
static NANOSECONDS_A_TICK: LazyLock<u64> = LazyLock::new(|| {
    let trial = |_| {
        let (start, first) = (Instant::now(), ticks());
        while start.elapsed().as_micros() < 20 {}
        1024 * start.elapsed().as_nanos() as u64 / ticks().saturating_sub(first).max(1)
    };
    let mut trials = [0; 5].map(trial);
    trials.sort_unstable();
    trials[2]
});

#[rustfmt::skip]
type Target = unsafe extern "C" fn(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word) -> Word;

/// It passes on more words than any function has. The rest are of its caller's frame, and nobody looks at them.
///
/// # Safety
/// Only a stub may come here, from a call of the function that it stands for.
#[rustfmt::skip]
#[allow(clippy::too_many_arguments, reason = "they are MPI's")]
pub(super) unsafe extern "C" fn timed(
    a: Word, b: Word, c: Word, d: Word, e: Word, f: Word, g: Word, h: Word,
    i: Word, j: Word, k: Word, l: Word, m: Word, n: Word, o: Word, p: Word,
    number: f64, caller: f64,
) -> Word {
    let wrapped = WRAPPED[number.to_bits() as usize].get().expect("its stub was given out");
    let arguments = [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p];
    // SAFETY: this is the program's own call, and in both ABIs the caller cleans up.
    unsafe {
        let target = transmute::<usize, Target>(wrapped.target);
        let call = || target(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p);
        time(wrapped, caller.to_bits() as usize - 1, &arguments, call)
    }
}

/// # Safety
/// `call` must call the wrapped function with `arguments`.
#[inline(always)]
unsafe fn time(
    wrapped: &Wrapped,
    code: usize,
    arguments: &Arguments,
    call: impl FnOnce() -> Word,
) -> Word {
    let is_setup =
        matches!(wrapped.function, Function::Init | Function::Init_thread | Function::Finalize);
    let entered = record(|thread| {
        // A call from within another, as from a callback, is part of that one.
        let (state, outer) = (
            Some(thread.tally.parts().0.state()).filter(|&state| state != State::InMpi)?,
            thread.tally.parts().0.record,
        );
        let site = thread.number(
            if is_setup { Kind::Setup } else { Kind::Call },
            wrapped.function as u32,
            thread.is_aside().into(),
            code,
        );
        let start = ticks();
        thread.switch(start, State::InMpi);
        let head = thread.tally.parts_mut().0;
        (head.record, head.site) = (if is_setup { 0 } else { outer }, site);
        thread.at(site).count += 1;
        Some((site, start, state, outer))
    });
    let (result, end) = (call(), ticks());
    let (Some((site, start, state, outer)), Some(library)) = (entered.flatten(), LIBRARY.get())
    else {
        return result;
    };
    // SAFETY: the call has returned from these arguments, and MPI can be asked once it has started.
    let (Messages { sent, received }, rank) = unsafe {
        let has_started = is_setup
            && wrapped.function != Function::Finalize
            && wrapped.has_succeeded(arguments, result);
        (
            wrapped.messages(library, arguments, result),
            if has_started { library.world_rank() } else { -1 },
        )
    };
    record(|thread| {
        thread.switch(end, state);
        let head = thread.tally.parts_mut().0;
        (head.record, head.site, head.rank) = (outer, 0, head.rank.max((rank + 1) as u32));
        let (Message { mut bytes, mut peer }, requests) =
            (received.and(sent), &mut thread.requests);
        if wrapped.posts {
            let earlier = Some(std::mem::take(requests))
                .filter(|earlier| !earlier.are_awaited)
                .unwrap_or_default();
            *requests = Requests {
                bytes: earlier.bytes.saturating_add(bytes),
                source: received.peer.or(earlier.source),
                are_awaited: false,
            };
        } else if wrapped.waits {
            (bytes, peer, requests.are_awaited) = (requests.bytes, requests.source, true);
        }
        let (record, taken) = (thread.at(site), end.saturating_sub(start));
        record.amount += sent.bytes;
        // A tick is never as long as four nanoseconds.
        if taken > LATENCY_NANOSECONDS / 4 {
            let allowed =
                bytes.saturating_mul(NANOSECONDS_A_BYTE).saturating_add(LATENCY_NANOSECONDS);
            record.lost +=
                (taken.saturating_mul(*NANOSECONDS_A_TICK) / 1024).saturating_sub(allowed);
        }
        if taken > record.longest {
            (record.longest, record.peer) = (taken, peer.map_or(0, |peer| u64::from(peer) + 1));
        }
    });
    result
}
