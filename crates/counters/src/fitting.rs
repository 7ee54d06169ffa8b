//! Which counters the kernel allows, and which can count at once.

use std::io::ErrorKind::PermissionDenied;

use perf_event_open_sys::bindings::*;
use serde::{Deserialize, Serialize};

use crate::encoding::TASK_CLOCK;
use crate::kernel::{self, Batch, Manner, Target};
use crate::{Catalog, Counter, Plan, Reach, Scope};

/// For a unit that no table knows.
const USUAL_COUNTERS: u32 = 4;
/// They happen only in the kernel, so without it they would read zero.
const KERNELS_OWN: [u32; 2] = [PERF_COUNT_SW_CONTEXT_SWITCHES, PERF_COUNT_SW_CPU_MIGRATIONS];

/// Counters of one unit that count at the same times.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Bundle {
    pub(crate) counters: Vec<usize>,
    /// The kernel's times do not tell waiting for a counter from running on another CPU. So a bundle that
    /// never waits tells for how long the others of its reach could have counted.
    pub(crate) is_clock: bool,
}

pub(crate) struct Fitting<'a> {
    catalog: &'a Catalog,
    scope: &'a Scope,
}

impl<'a> Fitting<'a> {
    pub(crate) fn new(catalog: &'a Catalog, scope: &'a Scope) -> Self {
        Self { catalog, scope }
    }

    fn target(&self, counter: &Counter) -> Target {
        match (&counter.reach, self.scope) {
            (Reach::Shared { cpu, .. }, _) => Target { thread: -1, cpu: *cpu as i32 },
            (Reach::Core(Some(cpus)), Scope::Cpus(_)) | (_, Scope::Cpus(cpus)) => {
                Target { thread: -1, cpu: cpus.first().unwrap_or(0) as i32 }
            }
            _ => Target { thread: 0, cpu: -1 },
        }
    }

    fn open(&self, counters: &[&Counter]) -> std::io::Result<()> {
        let (codes, manner) = (
            counters.iter().map(|counter| counter.code),
            Manner { is_trial: true, ..Manner::default() },
        );
        if self.catalog.is_live {
            Batch::open(codes, self.target(counters[0]), manner).map(drop)
        } else {
            Ok(())
        }
    }

    /// Returns them as the kernel takes them, or why it does not.
    pub(crate) fn try_out(&self, mut counters: Vec<Counter>) -> Result<Vec<Counter>, String> {
        for counter in &mut counters {
            let Err(mut error) = self.open(&[counter]) else { continue };
            let code = &mut counter.code;
            if error.kind() == PermissionDenied
                && code.type_number == PERF_TYPE_SOFTWARE
                && !code.excludes_user
                && !KERNELS_OWN.contains(&(code.config[0] as u32))
            {
                code.excludes_kernel = true;
                let Err(again) = self.open(&[counter]) else { continue };
                error = again;
            }
            let allowed = if self.target(counter).thread < 0 {
                0
            } else {
                1 + i32::from(counter.code.excludes_kernel)
            };
            return Err(kernel::explain(&error, allowed));
        }
        Ok(counters)
    }

    fn width(&self, counter: &Counter) -> u32 {
        let (table, config) = (&self.catalog.table, counter.code.config[0]);
        match counter.reach {
            Reach::Thread => 0,
            Reach::Core(_) if table.fixed.contains(&config) => 0,
            // AMD's event numbers go on from bit 32.
            Reach::Core(_)
                if table.paired.contains(&(config & 0xf_0000_00ff))
                    && counter.code.type_number != PERF_TYPE_HARDWARE =>
            {
                2
            }
            _ => 1,
        }
    }

    fn room(&self, counter: &Counter, is_hybrid: bool) -> u32 {
        let stated = |name: &str| self.catalog.table.counters.get(name).copied();
        let Reach::Core(_) = counter.reach else {
            return stated(counter.family()).unwrap_or(USUAL_COUNTERS);
        };
        // The kernel would accept a bundle that leaves no room for these, and then never run it.
        let has_watchdog = self.catalog.is_live && kernel::setting("nmi_watchdog") == Some(1);
        stated(&counter.pmu)
            .or(stated("cpu"))
            .unwrap_or(USUAL_COUNTERS)
            .saturating_sub(u32::from(has_watchdog) + u32::from(is_hybrid))
    }

    pub(crate) fn fit(&self, plan: &mut Plan) {
        let needs_core_clocks =
            self.catalog.cores().count() > 1 && matches!(self.scope, Scope::Threads);
        for (number, counter) in plan.counters.iter().enumerate() {
            let takes_it = |bundle: &&mut Bundle| {
                let first = &plan.counters[bundle.counters[0]];
                if (&first.pmu, &first.reach) != (&counter.pmu, &counter.reach) {
                    return false;
                }
                let all: Vec<_> = bundle
                    .counters
                    .iter()
                    .map(|&other| &plan.counters[other])
                    .chain([counter])
                    .collect();
                let needed: u32 = all.iter().map(|counter| self.width(counter)).sum();
                counter.reach == Reach::Thread
                    || needed <= self.room(counter, needs_core_clocks) && self.open(&all).is_ok()
            };
            match plan.bundles.iter_mut().find(takes_it) {
                Some(bundle) => bundle.counters.push(number),
                None => plan.bundles.push(Bundle { counters: vec![number], is_clock: false }),
            }
        }
        let is_used = |pmu: &&raddle_topology::Pmu| {
            plan.counters.iter().any(|counter| counter.pmu == pmu.name)
        };
        let cycles = self.catalog.cores().filter(|_| needs_core_clocks).filter(is_used);
        let mut clocks: Vec<_> = cycles
            .map(|pmu| Counter::hardware(pmu, true, PERF_COUNT_HW_CPU_CYCLES, &["cpu-cycles"]))
            .collect();
        if matches!(self.scope, Scope::ThreadsOn(_))
            && plan.counters.iter().any(|counter| !matches!(counter.reach, Reach::Shared { .. }))
        {
            let mut clock = Counter::software(TASK_CLOCK);
            clock.code.excludes_kernel = true;
            clocks.push(clock);
        }
        for clock in clocks {
            plan.bundles.push(Bundle { counters: vec![plan.counters.len()], is_clock: true });
            plan.counters.push(clock);
        }
    }
}
