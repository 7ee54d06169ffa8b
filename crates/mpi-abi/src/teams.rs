//! Leaving the rank's time to the probe, once the rank has OpenMP teams.

use std::sync::OnceLock;

use raddle_rank_link::ask;
use raddle_rank_link::teams::{Join, Keeper, Ledger};

use crate::{engine, start};

static KEEPER: OnceLock<&Keeper> = OnceLock::new();

const _: Join = raddle_join;

#[unsafe(no_mangle)]
extern "C" fn raddle_join(
    keeper: Option<&'static Keeper>,
    seconds: &mut f64,
) -> Option<&'static Ledger> {
    start::attach_without_mpi();
    let keeper = keeper.filter(|_| engine::is_attached())?;
    // A team needs a process. Asking for its id moves a rank there, and a call may move it back, but not twice.
    loop {
        let _ = std::process::id();
        *seconds = f64::from_bits(engine::forward(&mut [ask::CLOCK]));
        if !engine::is_on_engine_thread() {
            break;
        }
    }
    KEEPER.get_or_init(|| keeper);
    engine::mailbox().stop_timing();
    Some(&engine::mailbox().ledger)
}

pub(crate) fn keeper() -> Option<&'static Keeper> {
    KEEPER.get().copied()
}

/// None unless the thread is in a team.
pub(crate) fn seconds() -> Option<f64> {
    Some((keeper()?.read_clock)()).filter(|seconds| !seconds.is_nan())
}

/// Returns whether the thread is in a team. It must then sleep in earnest too, as it may be polling another member.
pub(crate) fn note_sleep(length: f64) -> bool {
    keeper().is_some_and(|keeper| (keeper.sleep)(length))
}

/// The engine learns of the time since the last call.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = {
    extern "C" fn report() {
        if keeper().is_some() && engine::is_attached() && engine::keeps_time() {
            engine::forward(&mut [ask::CLOCK]);
        }
    }
    report
};
