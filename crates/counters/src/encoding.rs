//! From `pmu/term=value/` to the kernel's codes, by what sysfs says of each PMU.

use perf_event_open_sys::bindings::*;
use raddle_text::{quote, unknown};
use raddle_topology::{CpuSet, Pmu};
use serde::{Deserialize, Serialize};

use crate::Code;

const WORDS: [&str; 4] = ["config", "config1", "config2", "config3"];
/// Where a generic event names its PMU.
const TYPE_SHIFT: u32 = 32;
pub(crate) const TASK_CLOCK: u64 = PERF_COUNT_SW_TASK_CLOCK as u64;

/// The kernel's own events: their type, their number and their names.
pub(crate) const GENERIC: [(u32, u32, &[&str]); 19] = [
    (PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, &["cycles", "cpu-cycles"]),
    (PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, &["instructions"]),
    (PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, &["cache-references"]),
    (PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, &["cache-misses"]),
    (PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, &["branches", "branch-instructions"]),
    (PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, &["branch-misses"]),
    (PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES, &["bus-cycles"]),
    (PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, &["stalled-cycles-frontend"]),
    (PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND, &["stalled-cycles-backend"]),
    (PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES, &["ref-cycles"]),
    (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, &["cpu-clock"]),
    (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, &["task-clock"]),
    (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, &["page-faults", "faults"]),
    (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, &["context-switches", "cs"]),
    (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS, &["cpu-migrations", "migrations"]),
    (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN, &["minor-faults"]),
    (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ, &["major-faults"]),
    (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS, &["alignment-faults"]),
    (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS, &["emulation-faults"]),
];

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Reach {
    /// It follows a thread, and never has to wait for a counter.
    Thread,
    /// It follows a thread on these CPUs, or on all.
    Core(Option<CpuSet>),
    /// It counts all that passes a unit, and is opened on that unit's CPU.
    Shared { cpu: u32, socket: u32 },
}

/// An event on one unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counter {
    pub pmu: String,
    pub reach: Reach,
    pub code: Code,
    pub scale: f64,
    pub unit: String,
}

impl Counter {
    pub(crate) fn of_thread(pmu: &str, code: Code) -> Self {
        Self { pmu: pmu.into(), reach: Reach::Thread, code, scale: 1.0, unit: String::new() }
    }

    pub(crate) fn software(number: u64) -> Self {
        let unit = if number <= TASK_CLOCK { "ns" } else { "" };
        let code =
            Code { type_number: PERF_TYPE_SOFTWARE, config: [number, 0, 0, 0], ..Code::default() };
        Self { unit: unit.into(), ..Self::of_thread("software", code) }
    }

    /// With the code that sysfs gives for one of its `names`, or else the generic one.
    pub(crate) fn hardware(pmu: &Pmu, is_hybrid: bool, number: u32, names: &[&str]) -> Self {
        let arm_names = match number {
            PERF_COUNT_HW_CPU_CYCLES => &["cpu_cycles"][..],
            PERF_COUNT_HW_INSTRUCTIONS => &["inst_retired"],
            _ => &[],
        };
        let named = names.iter().chain(arm_names).find(|name| pmu.events.contains_key(**name));
        named.and_then(|name| Self::encode(pmu, name).ok()).unwrap_or_else(|| {
            let config = u64::from(number)
                | if is_hybrid { u64::from(pmu.type_number) << TYPE_SHIFT } else { 0 };
            let plain = Self::encode(pmu, "").expect("there is no term to be wrong");
            Self {
                code: Code {
                    type_number: PERF_TYPE_HARDWARE,
                    config: [config, 0, 0, 0],
                    ..plain.code
                },
                ..plain
            }
        })
    }

    /// `ADDRESS[/LENGTH][:rwx]`, as perf has it.
    pub(crate) fn breakpoint(text: &str) -> Option<Self> {
        let (place, access) = text.split_once(':').unwrap_or((text, "rw"));
        let bit = |letter| Some(1 << "rwx".find(letter)?);
        let breakpoint = access.chars().try_fold(0, |bits, letter| Some(bits | bit(letter)?))?;
        let (address, length) =
            place.split_once('/').unwrap_or((place, if access == "x" { "8" } else { "4" }));
        let config = [0, number(address)?, number(length)?, 0];
        Some(Self::of_thread(
            "breakpoint",
            Code {
                type_number: PERF_TYPE_BREAKPOINT,
                config,
                breakpoint,
                excludes_kernel: true,
                ..Code::default()
            },
        ))
    }

    /// A core counts only the program's own code, so that all users get the same numbers.
    pub(crate) fn encode(pmu: &Pmu, terms: &str) -> Result<Self, String> {
        let mut counter =
            Self::of_thread(&pmu.name, Code { type_number: pmu.type_number, ..Code::default() });
        if is_core(pmu) {
            (counter.reach, counter.code.excludes_kernel) = (Reach::Core(pmu.cpus.clone()), true);
        }
        counter.apply(pmu, terms, true)?;
        Ok(counter)
    }

    fn apply(&mut self, pmu: &Pmu, terms: &str, takes_names: bool) -> Result<(), String> {
        for term in terms.split(',').map(str::trim).filter(|term| !term.is_empty()) {
            let (key, value) =
                term.split_once('=').map_or((term, "1"), |(key, value)| (key.trim(), value.trim()));
            let key = key.to_ascii_lowercase();
            if let Some((name, terms)) =
                pmu.events.iter().find(|event| takes_names && event.0.eq_ignore_ascii_case(term))
            {
                let file = |suffix| pmu.events.get(&format!("{name}.{suffix}"));
                self.scale = file("scale").and_then(|scale| scale.parse().ok()).unwrap_or(1.0);
                self.unit = file("unit").cloned().unwrap_or_default();
                self.apply(pmu, terms, false)?;
            } else if let Some(format) =
                pmu.format.get(&key).or(WORDS.contains(&key.as_str()).then_some(&key))
            {
                let value =
                    number(value).ok_or_else(|| format!("{} is not a number", quote(value)))?;
                deposit(&mut self.code.config, format, value).ok_or_else(|| {
                    format!("{value:#x} does not fit in `{key}` of {}, which is {format}", pmu.name)
                })?;
            } else if !["name", "period"].contains(&key.as_str()) {
                let names =
                    pmu.format.keys().chain(pmu.events.keys().filter(|name| !name.contains('.')));
                return Err(unknown(
                    &format!("term of {}", pmu.name),
                    &key,
                    &names.map(String::as_str).collect::<Vec<_>>(),
                ));
            }
        }
        Ok(())
    }

    /// Its PMU's name without the number of the unit.
    pub fn family(&self) -> &str {
        family(&self.pmu)
    }
}

pub(crate) fn family(pmu: &str) -> &str {
    pmu.rsplit_once('_')
        .filter(|(_, tail)| tail.parse::<u32>().is_ok())
        .map_or(pmu, |parts| parts.0)
}

pub(crate) fn is_core(pmu: &Pmu) -> bool {
    pmu.name == "cpu" || pmu.cpus.is_some() && pmu.cpumask.is_none()
}

pub(crate) fn number(text: &str) -> Option<u64> {
    match text.trim().to_ascii_lowercase().strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.trim().parse().ok(),
    }
}

/// Fills a field such as `config:0-7,32-35` from its low bits up. None if the value is too large.
fn deposit(config: &mut [u64; 4], format: &str, mut value: u64) -> Option<()> {
    let (word, ranges) = format.split_once(':').unwrap_or((format, "0-63"));
    let word = &mut config[WORDS.iter().position(|name| *name == word)?];
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        for bit in number(first)?..=number(last).filter(|&last| last < 64)? {
            *word = *word & !(1 << bit) | (value & 1) << bit;
            value >>= 1;
        }
    }
    (value == 0).then_some(())
}

#[test]
fn a_split_field_fills_from_its_low_bits() {
    let mut config = [0; 4];
    deposit(&mut config, "config:0-7,32-37", 0x81f).unwrap();
    deposit(&mut config, "config:8-15,24-27", 0xffe).unwrap();
    deposit(&mut config, "config1:3", 1).unwrap();
    assert_eq!(config, [0x8_0f00_fe1f, 8, 0, 0]);
    assert!(deposit(&mut config, "config:0-7", 0x100).is_none());
}
