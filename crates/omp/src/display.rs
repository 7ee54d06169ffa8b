//! The listing that `OMP_DISPLAY_ENV` and `omp_display_env` ask for.

use std::time::Duration;

use raddle_omp_sync::spin;

use crate::{Runtime, Schedule, affinity_format, allocators, message};

/// OpenMP 4.5: the newest version that every compiler's `_OPENMP` has reached.
pub(crate) const OPENMP_VERSION: u32 = 201511;

impl Runtime {
    /// Prints the settings that the process started with.
    pub fn display(&self, verbose: bool) {
        let (settings, icvs) = (&self.settings, self.initial_icvs());
        let joined = |items: Vec<String>| items.join(",");
        let threads = std::iter::once(&icvs.threads).chain(settings.threads.iter().skip(1));
        let places = self.layout.places.iter().map(|place| {
            format!("{{{}}}", joined(place.iter().map(|cpu| cpu.to_string()).collect()))
        });
        let spins_forever = spin::limit() == Duration::MAX;
        let mut rows = vec![
            ("OMP_AFFINITY_FORMAT", String::from_utf8_lossy(&affinity_format::get()).into_owned()),
            ("OMP_ALLOCATOR", allocators::name(icvs.allocator)),
            ("OMP_CANCELLATION", upper(settings.cancellation)),
            ("OMP_DEFAULT_DEVICE", icvs.default_device.to_string()),
            ("OMP_DISPLAY_AFFINITY", upper(settings.display_affinity)),
            ("OMP_DYNAMIC", upper(icvs.dynamic)),
            ("OMP_MAX_ACTIVE_LEVELS", icvs.max_active_levels.to_string()),
            ("OMP_MAX_TASK_PRIORITY", settings.max_task_priority.to_string()),
            ("OMP_NESTED", upper(icvs.max_active_levels > 1)),
            ("OMP_NUM_TEAMS", settings.teams.to_string()),
            ("OMP_NUM_THREADS", joined(threads.map(u32::to_string).collect())),
            ("OMP_PLACES", joined(places.collect())),
            (
                "OMP_PROC_BIND",
                joined(self.layout.bind.iter().map(|bind| upper(bind.standard())).collect()),
            ),
            ("OMP_SCHEDULE", icvs.schedule.map(schedule).unwrap_or_default()),
            ("OMP_STACKSIZE", format!("{}K", self.stack_bytes().div_ceil(1024))),
            (
                "OMP_TARGET_OFFLOAD",
                if settings.must_offload { "MANDATORY" } else { "DEFAULT" }.into(),
            ),
            ("OMP_TEAMS_THREAD_LIMIT", settings.teams_thread_limit.to_string()),
            ("OMP_THREAD_LIMIT", icvs.thread_limit.to_string()),
            ("OMP_TOOL", if settings.allows_tool { "enabled" } else { "disabled" }.into()),
            ("OMP_TOOL_LIBRARIES", settings.tool_libraries.clone()),
            ("OMP_WAIT_POLICY", if spins_forever { "ACTIVE" } else { "PASSIVE" }.into()),
        ];
        if verbose {
            let microseconds = format!("{}us", spin::limit().as_micros());
            rows.push((
                "KMP_BLOCKTIME",
                if spins_forever { "infinite".into() } else { microseconds },
            ));
        }
        let rows: String =
            rows.iter().map(|(name, value)| format!("  [host] {name} = '{value}'\n")).collect();
        let listing = format!(
            "\nOPENMP DISPLAY ENVIRONMENT BEGIN\n  _OPENMP = '{OPENMP_VERSION}'\n  RUNTIME = 'raddle {}'\n\
             {rows}OPENMP DISPLAY ENVIRONMENT END\n",
            env!("CARGO_PKG_VERSION"),
        );
        message::print(listing.as_bytes());
    }
}

fn upper(value: impl std::fmt::Debug) -> String {
    format!("{value:?}").to_ascii_uppercase()
}

fn schedule(Schedule { kind, chunk, monotonic }: Schedule) -> String {
    let chunk = if chunk == 0 { String::new() } else { format!(",{chunk}") };
    format!("{}{}{chunk}", if monotonic { "MONOTONIC:" } else { "" }, upper(kind))
}
