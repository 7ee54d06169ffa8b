//! Reading the `OMP_*` variables, and those of libgomp and libomp that users rely on.

use std::time::Duration;

use crate::allocators::{self, Handle};
use crate::placement::Bind;
use crate::{Icvs, MAX_ACTIVE_LEVELS, Schedule, ScheduleKind};

/// The most threads in one team.
pub(crate) const MAX_TEAM_SIZE: u32 = 32_768;
/// What one turn of libgomp's spin loop is taken to cost: about one x86 `pause`.
const GOMP_SPIN: Duration = Duration::from_nanos(20);

pub(crate) type Parsed<T> = Result<T, String>;

/// A source of variables, and a place for the complaints about them.
pub trait Environment {
    fn get(&self, name: &str) -> Option<String>;
    fn warn(&self, message: String);

    /// The variable's meaning. A bad value gets one warning and counts as unset.
    fn read<T>(&self, name: &str, parse: impl FnOnce(&str) -> Parsed<T>) -> Option<T> {
        let value = self.get(name)?;
        parse(value.trim().to_ascii_lowercase().as_str())
            .map_err(|cause| self.warn(format!("ignoring {name}={}: {cause}", shown(&value))))
            .ok()
    }
}

/// A value as it goes into a one-line message.
pub(crate) fn shown(value: &str) -> String {
    let start: String = value.chars().take(200).collect();
    format!("{}{}", start.escape_debug(), if start.len() < value.len() { "..." } else { "" })
}

#[derive(Debug)]
pub struct Settings {
    /// For each level of nesting. Empty when unset.
    pub(crate) threads: Vec<u32>,
    /// For each level of nesting. Empty when unset.
    pub(crate) bind: Vec<Bind>,
    pub(crate) dynamic: bool,
    pub(crate) max_active_levels: u8,
    pub(crate) schedule: Option<Schedule>,
    pub(crate) stack_bytes: Option<usize>,
    pub(crate) spin: Option<Duration>,
    pub(crate) default_device: i32,
    /// `Some(true)` for the verbose display.
    pub(crate) display_environment: Option<bool>,
    pub(crate) display_affinity: bool,
    pub(crate) affinity_format: Option<String>,
    pub(crate) thread_limit: u32,
    pub(crate) teams: u32,
    pub(crate) teams_thread_limit: u32,
    pub(crate) allocator: Handle,
    pub(crate) allows_tool: bool,
    pub(crate) tool_libraries: String,
    pub(crate) tool_log: Option<String>,
    /// Whether a `target` region for another device must not fall back on the host.
    pub must_offload: bool,
    pub cancellation: bool,
    pub max_task_priority: u32,
}

impl Settings {
    pub(crate) fn read(env: &impl Environment) -> Self {
        let threads = env.read("OMP_NUM_THREADS", |text| list(text, team_size)).unwrap_or_default();
        let bind = env.read("OMP_PROC_BIND", binding).unwrap_or_default();
        let nested = env.read("OMP_NESTED", boolean).unwrap_or(threads.len() > 1 || bind.len() > 1);
        let max_active_levels = env
            .read("OMP_MAX_ACTIVE_LEVELS", |text| integer(text, 0))
            .map(|levels| levels.try_into().unwrap_or(MAX_ACTIVE_LEVELS))
            .unwrap_or(if nested { MAX_ACTIVE_LEVELS } else { 1 });
        let stacks = ["OMP_STACKSIZE", "GOMP_STACKSIZE", "KMP_STACKSIZE"];
        let policy =
            |text: &str| one_of(text, [("active", Duration::MAX), ("passive", Duration::ZERO)]);
        let displays = [("true", Some(false)), ("false", None), ("verbose", Some(true))];
        let offloading = [("mandatory", true), ("disabled", false), ("default", false)];
        Self {
            threads,
            bind,
            max_active_levels,
            dynamic: env.read("OMP_DYNAMIC", boolean).unwrap_or(false),
            schedule: env.read("OMP_SCHEDULE", schedule),
            stack_bytes: stacks.map(|name| env.read(name, stack_size)).into_iter().flatten().next(),
            spin: (env.read("KMP_BLOCKTIME", block_time))
                .or(env.read("GOMP_SPINCOUNT", spin_count))
                .or(env.read("OMP_WAIT_POLICY", policy)),
            default_device: env.read("OMP_DEFAULT_DEVICE", |text| integer(text, 0)).unwrap_or(0)
                as i32,
            display_environment: env
                .read("OMP_DISPLAY_ENV", |text| {
                    boolean(text)
                        .map(|shown| shown.then_some(false))
                        .or_else(|_| one_of(text, displays))
                })
                .flatten(),
            display_affinity: env.read("OMP_DISPLAY_AFFINITY", boolean).unwrap_or(false),
            affinity_format: env.get("OMP_AFFINITY_FORMAT"),
            thread_limit: env
                .read("OMP_THREAD_LIMIT", |text| integer(text, 1))
                .unwrap_or(Icvs::NO_LIMIT),
            teams: env.read("OMP_NUM_TEAMS", |text| integer(text, 1)).unwrap_or(0),
            teams_thread_limit: env
                .read("OMP_TEAMS_THREAD_LIMIT", |text| integer(text, 1))
                .unwrap_or(0),
            allocator: env
                .read("OMP_ALLOCATOR", allocators::parse)
                .unwrap_or(allocators::DEFAULT_MEMORY),
            allows_tool: env
                .read("OMP_TOOL", |text| one_of(text, [("enabled", true), ("disabled", false)]))
                .unwrap_or(true),
            tool_libraries: env.get("OMP_TOOL_LIBRARIES").unwrap_or_default().trim().into(),
            tool_log: env.get("OMP_TOOL_VERBOSE_INIT").map(|log| log.trim().into()),
            must_offload: env
                .read("OMP_TARGET_OFFLOAD", |text| one_of(text, offloading))
                .unwrap_or(false),
            cancellation: env.read("OMP_CANCELLATION", boolean).unwrap_or(false),
            max_task_priority: env
                .read("OMP_MAX_TASK_PRIORITY", |text| integer(text, 0))
                .unwrap_or(0),
        }
    }
}

fn one_of<T, const N: usize>(text: &str, choices: [(&str, T); N]) -> Parsed<T> {
    let names = choices.each_ref().map(|(name, _)| *name);
    let chosen = choices.into_iter().find(|(name, _)| *name == text.trim());
    let expected = || format!("expected {} or {}", names[..N - 1].join(", "), names[N - 1]);
    chosen.map(|(_, value)| value).ok_or_else(expected)
}

fn list<T>(text: &str, item: fn(&str) -> Parsed<T>) -> Parsed<Vec<T>> {
    text.split(',').map(item).collect()
}

/// The specification's two spellings, and those that libomp also takes.
pub(crate) fn boolean(text: &str) -> Parsed<bool> {
    match text {
        "1" | "on" | "yes" | ".true." => Ok(true),
        "0" | "off" | "no" | ".false." => Ok(false),
        _ => one_of(text, [("true", true), ("false", false)]),
    }
}

fn integer_up_to(text: &str, least: u32, most: u32) -> Parsed<u32> {
    let number = text.trim().parse().ok().filter(|number| (least..=most).contains(number));
    number.ok_or_else(|| format!("expected a whole number from {least} to {most}"))
}

fn integer(text: &str, least: u32) -> Parsed<u32> {
    integer_up_to(text, least, i32::MAX as u32)
}

fn team_size(text: &str) -> Parsed<u32> {
    integer_up_to(text, 1, MAX_TEAM_SIZE)
}

fn binding(text: &str) -> Parsed<Vec<Bind>> {
    let policy = |text: &str| {
        let primary = Bind::Primary;
        one_of(
            text,
            [
                ("close", Bind::Close),
                ("spread", Bind::Spread),
                ("primary", primary),
                ("master", primary),
            ],
        )
    };
    match boolean(text) {
        Ok(bound) => Ok(vec![if bound { Bind::True } else { Bind::False }]),
        Err(_) => {
            list(text, policy).map_err(|cause| format!("{cause} for each level, or true or false"))
        }
    }
}

fn schedule(text: &str) -> Parsed<Schedule> {
    use ScheduleKind::{Auto, Dynamic, Guided, Static};
    let (modifier, text) = text.split_once(':').unwrap_or(("nonmonotonic", text));
    let (kind, chunk) =
        text.split_once(',').map_or((text, None), |(kind, chunk)| (kind, Some(chunk)));
    Ok(Schedule {
        monotonic: one_of(modifier, [("monotonic", true), ("nonmonotonic", false)])?,
        kind: one_of(
            kind,
            [("static", Static), ("dynamic", Dynamic), ("guided", Guided), ("auto", Auto)],
        )?,
        chunk: chunk.map_or(Ok(0), |chunk| integer(chunk, 1))?.into(),
    })
}

/// A number times its unit. The unit `""` is the one meant when none is written.
fn quantity(text: &str, units: &[(&str, u64)]) -> Option<u64> {
    let (digits, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let (_, scale) = units.iter().find(|(name, _)| *name == unit.trim())?;
    Some(digits.parse::<u64>().ok()?.saturating_mul(*scale))
}

fn stack_size(text: &str) -> Parsed<usize> {
    // `64MB` and `64MiB` mean `64M`.
    let short = text
        .strip_suffix("ib")
        .or(text.strip_suffix('b'))
        .filter(|rest| rest.ends_with(['k', 'm', 'g']));
    let units = [("", 1 << 10), ("b", 1), ("k", 1 << 10), ("m", 1 << 20), ("g", 1 << 30)];
    let bytes =
        quantity(short.unwrap_or(text), &units).filter(|bytes| (1..=1 << 40).contains(bytes));
    bytes.map(|bytes| bytes as usize).ok_or("expected a size such as 64M, up to 1024G".into())
}

fn time(text: &str, nanoseconds_per_unit: &[(&str, u64)]) -> Option<Duration> {
    match text {
        "infinite" | "infinity" => Some(Duration::MAX),
        _ => quantity(text, nanoseconds_per_unit).map(Duration::from_nanos),
    }
}

fn block_time(text: &str) -> Parsed<Duration> {
    time(text, &[("", 1_000_000), ("us", 1_000), ("ms", 1_000_000), ("s", 1_000_000_000)])
        .ok_or("expected a time such as 20 (milliseconds), 50us or infinite".into())
}

fn spin_count(text: &str) -> Parsed<Duration> {
    let spins = |power| GOMP_SPIN.as_nanos() as u64 * 1000u64.pow(power);
    time(
        text,
        &[("", spins(0)), ("k", spins(1)), ("m", spins(2)), ("g", spins(3)), ("t", spins(4))],
    )
    .ok_or("expected a count such as 10000, 300k or infinite".into())
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    struct Fake<'a>(&'a [(&'a str, &'a str)], RefCell<Vec<String>>);

    impl Environment for Fake<'_> {
        fn get(&self, name: &str) -> Option<String> {
            self.0.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string())
        }

        fn warn(&self, message: String) {
            self.1.borrow_mut().push(message);
        }
    }

    fn read(variables: &[(&str, &str)]) -> (Settings, Vec<String>) {
        let env = Fake(variables, RefCell::default());
        (Settings::read(&env), env.1.into_inner())
    }

    #[test]
    fn case_and_spaces_do_not_matter() {
        let (settings, warnings) = read(&[
            ("OMP_NUM_THREADS", " 4, 2\r"),
            ("OMP_PROC_BIND", "Spread , CLOSE"),
            ("OMP_SCHEDULE", "Monotonic : Dynamic , 7"),
            ("OMP_DYNAMIC", "TRUE"),
        ]);
        assert_eq!(warnings, [""; 0]);
        assert_eq!(
            (settings.threads, settings.bind),
            (vec![4, 2], vec![Bind::Spread, Bind::Close])
        );
        let expected = Schedule { kind: ScheduleKind::Dynamic, chunk: 7, monotonic: true };
        assert_eq!((settings.schedule, settings.dynamic), (Some(expected), true));
        assert_eq!(settings.max_active_levels, MAX_ACTIVE_LEVELS);
    }

    #[test]
    fn sizes_and_times_take_units() {
        for (text, bytes) in [
            ("20", 20 << 10),
            ("2000500B", 2_000_500),
            ("10 M", 10 << 20),
            ("1GiB", 1 << 30),
            ("8kB", 8192),
        ] {
            assert_eq!(read(&[("OMP_STACKSIZE", text)]).0.stack_bytes, Some(bytes), "{text}");
        }
        for (name, text, spin) in [
            ("KMP_BLOCKTIME", "30", Duration::from_millis(30)),
            ("KMP_BLOCKTIME", "50us", Duration::from_micros(50)),
            ("GOMP_SPINCOUNT", "300k", Duration::from_millis(6)),
            ("GOMP_SPINCOUNT", "INFINITY", Duration::MAX),
        ] {
            assert_eq!(
                read(&[(name, text), ("OMP_WAIT_POLICY", "passive")]).0.spin,
                Some(spin),
                "{text}"
            );
        }
    }

    #[test]
    fn a_bad_value_gets_one_warning_and_the_default() {
        let defaults = format!("{:?}", read(&[]).0);
        for (name, value) in [
            ("OMP_NUM_THREADS", "0"),
            ("OMP_NUM_THREADS", "4,x"),
            ("OMP_NUM_THREADS", ""),
            ("OMP_NUM_THREADS", "1000000"),
            ("OMP_PROC_BIND", "true,close"),
            ("OMP_SCHEDULE", "dynamic,0"),
            ("OMP_SCHEDULE", "simd:static"),
            ("OMP_STACKSIZE", "1.5G"),
            ("OMP_STACKSIZE", "99999999999G"),
            ("OMP_WAIT_POLICY", "lazy"),
            ("OMP_THREAD_LIMIT", "-1"),
            ("OMP_DISPLAY_ENV", "loud"),
            ("KMP_BLOCKTIME", "soon"),
            ("OMP_ALLOCATOR", "omp_fast_mem_alloc"),
            ("OMP_ALLOCATOR", "omp_default_mem_space:alignment=3"),
            ("OMP_ALLOCATOR", "omp_default_mem_space:fallback=allocator_fb,fb_data=99999"),
            ("OMP_NUM_TEAMS", "0"),
            ("OMP_TOOL", "maybe"),
        ] {
            let (settings, warnings) = read(&[(name, value)]);
            assert_eq!(format!("{settings:?}"), defaults);
            assert!(
                matches!(&warnings[..], [line] if line.contains(&format!("{name}={value}:"))),
                "{warnings:?}"
            );
        }
    }
}
