//! Place expressions: CPU lists, and those of LIKWID, hwloc, OpenMP and Intel's runtime.
//!
//! All of them resolve to a list of places. Logical numbers count only what is allowed.

mod hwloc;
mod intel;
mod likwid;
mod openmp;

use std::cell::Cell;
use std::fmt;
use std::ops::Range;

pub use hwloc::detail_for;
pub use intel::IntelAffinity;

use crate::{CpuSet, Kind, MAX_CPUS, Machine};

/// The CPUs that one thread may run on.
pub type Place = Vec<u32>;

/// The most CPUs that the steps of one expression may name together.
const MAX_NAMED_CPUS: usize = 64 * MAX_CPUS as usize;

/// What is wrong with an expression, and where.
#[derive(Debug, PartialEq)]
pub struct Fault {
    pub message: String,
    text: String,
    span: Range<usize>,
}

impl Fault {
    /// `part` must be a slice of `text`.
    pub fn at(text: &str, part: &str, message: impl Into<String>) -> Self {
        let start = offset(text, part);
        Self { message: message.into(), text: text.into(), span: start..start + part.len() }
    }

    /// The same fault, seen in the `text` of which its own text is the slice `part`.
    pub fn within(self, text: &str, part: &str) -> Self {
        let start = offset(text, part);
        Self { text: text.into(), span: start + self.span.start..start + self.span.end, ..self }
    }

    pub fn part(&self) -> &str {
        &self.text[self.span.clone()]
    }
}

fn offset(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

/// The message, the expression, and a line that points at the part.
impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let shown = |chars: &mut dyn Iterator<Item = char>| -> String {
            chars.take(60).map(|c| if c.is_control() { ' ' } else { c }).collect()
        };
        let before: String =
            shown(&mut self.text[..self.span.start].chars().rev()).chars().rev().collect();
        let (part, after) =
            (shown(&mut self.part().chars()), shown(&mut self.text[self.span.end..].chars()));
        let marks = "^".repeat(part.chars().count().max(1));
        write!(
            out,
            "{}\n  {before}{part}{after}\n  {}{marks}",
            self.message,
            " ".repeat(before.chars().count())
        )
    }
}

/// A fault whose text is still to be filled in: the part, and the message.
type Failure<'t> = (&'t str, String);
type Parsed<'t, T> = Result<T, Failure<'t>>;

pub struct Resolver<'a> {
    allowed: &'a CpuSet,
    /// Not called for a valid list of CPU numbers.
    machine: &'a dyn Fn() -> &'a Machine,
    /// Whether to refuse what is absent or forbidden, or to take what there is.
    is_strict: bool,
    named_cpus: Cell<usize>,
}

impl<'a> Resolver<'a> {
    pub fn strict(allowed: &'a CpuSet, machine: &'a dyn Fn() -> &'a Machine) -> Self {
        Self { allowed, machine, is_strict: true, named_cpus: Cell::new(0) }
    }

    /// For settings that are shared between machines. Places lose their forbidden CPUs, and may
    /// come out empty.
    pub fn lenient(allowed: &'a CpuSet, machine: &'a dyn Fn() -> &'a Machine) -> Self {
        Self { is_strict: false, ..Self::strict(allowed, machine) }
    }

    /// Any expressions, with `@` between them.
    pub fn resolve(&self, text: &str) -> Result<Vec<Place>, Fault> {
        let parts = text.split('@').map(str::trim).map(|part| {
            let places = if part.is_empty() {
                return Err((part, "expected CPUs such as 0-3, S0:0-3, core:0-3 or cores".into()));
            } else if likwid::recognises(part) {
                self.likwid(part)?
            } else if openmp::recognises(part) {
                self.openmp(part)?
            } else if part.starts_with(|first: char| first.is_ascii_digit() || first == '-')
                && !part.starts_with("0x")
            {
                self.cpu_list(part)?
            } else {
                self.hwloc(part)?
            };
            if places.is_empty() {
                Err((part, format!("this leaves no CPU; {}", self.what_is_allowed())))
            } else {
                Ok(places)
            }
        });
        finish(text, parts.collect::<Parsed<Vec<_>>>().map(|places| places.concat()))
    }

    /// The value of `OMP_PLACES`.
    pub fn resolve_openmp(&self, text: &str) -> Result<Vec<Place>, Fault> {
        finish(text, self.openmp(text.trim()))
    }

    /// The value of `GOMP_CPU_AFFINITY`.
    pub fn resolve_cpu_list(&self, text: &str) -> Result<Vec<Place>, Fault> {
        finish(text, self.cpu_list(text))
    }

    fn cpu_list<'t>(&self, text: &'t str) -> Parsed<'t, Vec<Place>> {
        let mut places = Vec::new();
        self.for_each_listed(text, |item, cpu| {
            places.push(self.admit(item, [cpu])?);
            Ok(())
        })?;
        Ok(places)
    }

    /// Visits the numbers of a list such as `0,4-6 8-14:2,3-1` in order, each with its item.
    fn for_each_listed<'t>(
        &self,
        text: &'t str,
        mut visit: impl FnMut(&'t str, u32) -> Parsed<'t, ()>,
    ) -> Parsed<'t, ()> {
        for item in
            text.split(|c: char| c == ',' || c.is_whitespace()).filter(|item| !item.is_empty())
        {
            let number = |digits: &str| match digits.parse::<u64>() {
                Ok(number) if number < MAX_CPUS.into() => Ok(number as u32),
                Ok(_) => Err((
                    item,
                    format!(
                        "this is past the limit of {MAX_CPUS} CPUs; {}",
                        self.what_is_allowed()
                    ),
                )),
                Err(_) => Err((item, "expected a number or a range such as 0-3".to_owned())),
            };
            let (range, stride) = item.split_once(':').unwrap_or((item, "1"));
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (first, last, stride) = (number(first)?, number(last)?, number(stride)?);
            if stride == 0 {
                return Err((item, "a stride cannot be 0".into()));
            }
            self.spend(item, first.abs_diff(last) as usize / stride as usize + 1)?;
            for distance in (0..=first.abs_diff(last)).step_by(stride as usize) {
                visit(item, if first <= last { first + distance } else { first - distance })?;
            }
        }
        Ok(())
    }

    /// The place of CPUs that `part` names by their numbers.
    fn admit<'t>(&self, part: &'t str, cpus: impl IntoIterator<Item = u32>) -> Parsed<'t, Place> {
        let (place, refused): (Place, Place) =
            cpus.into_iter().partition(|&cpu| self.allowed.contains(cpu));
        let Some(&cpu) = refused.first().filter(|_| self.is_strict) else { return Ok(place) };
        let cause = match (self.machine)() {
            machine if machine.cpus.contains(cpu) => format!("CPU {cpu} is forbidden"),
            machine if machine.offline_cpus.contains(cpu) => format!("CPU {cpu} is offline"),
            _ => format!("there is no CPU {cpu}"),
        };
        Err((part, format!("{cause}; {}", self.what_is_allowed())))
    }

    fn what_is_allowed(&self) -> String {
        format!("the CPUs that may be used are {}", self.allowed)
    }

    fn spend<'t>(&self, part: &'t str, cpus: usize) -> Parsed<'t, ()> {
        self.named_cpus.set(self.named_cpus.get().saturating_add(cpus));
        match self.named_cpus.get() {
            ..=MAX_NAMED_CPUS => Ok(()),
            _ => Err((
                part,
                format!("the expression names more than the limit of {MAX_NAMED_CPUS} CPUs in all"),
            )),
        }
    }

    /// `scope` cut up by the objects of `level`, in logical order. CPUs in none are left out.
    fn divide(&self, scope: &CpuSet, level: Level) -> Vec<CpuSet> {
        let machine = (self.machine)();
        let mut parts = std::collections::BTreeMap::<usize, Vec<u32>>::new();
        for cpu in scope.iter() {
            level.of(machine, cpu).inspect(|&object| parts.entry(object).or_default().push(cpu));
        }
        parts.into_values().map(CpuSet::from_iter).collect()
    }

    fn places_of<'t>(
        &self,
        part: &'t str,
        sets: impl IntoIterator<Item = CpuSet>,
    ) -> Parsed<'t, Vec<Place>> {
        let place = |cpus: CpuSet| {
            self.spend(part, cpus.len()).map(|()| (self.machine)().in_logical_order(&cpus))
        };
        sets.into_iter().map(place).collect()
    }

    /// The CPUs of the cores that Intel's runtime calls `intel_core`, `intel_atom` or `effN`.
    fn cores_of_kind<'t>(&self, name: &'t str) -> Parsed<'t, CpuSet> {
        let (kinds, lower) = (&(self.machine)().core_kinds, name.trim().to_ascii_lowercase());
        let rank = lower.strip_prefix("eff").and_then(|rank| rank.parse::<usize>().ok());
        let wanted = kinds.iter().enumerate().filter(|&(index, kind)| match &*lower {
            // Before Linux 5.13 the kinds have no names, but the Core is always the fastest.
            "intel_core" => {
                kind.name.as_deref().map_or(index + 1 == kinds.len(), |name| name == "IntelCore")
            }
            "intel_atom" => {
                kind.name.as_deref().map_or(index + 1 < kinds.len(), |name| name != "IntelCore")
            }
            _ => Some(index) == rank,
        });
        match CpuSet::union_of(wanted.map(|(_, kind)| &kind.cpus)) {
            none if none.is_empty() => Err((
                name,
                format!("there is no such kind of core; this machine has {}", kinds.len().max(1)),
            )),
            cpus => Ok(cpus),
        }
    }
}

fn finish<T>(text: &str, parsed: Parsed<T>) -> Result<T, Fault> {
    parsed.map_err(|(part, message)| Fault::at(text, part, message))
}

/// A way to divide CPUs.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Level {
    /// A unified cache stands for a data cache too.
    Of(Kind),
    LastLevelCache,
}

impl Level {
    const PACKAGE: Self = Self::Of(Kind::Package);
    const NUMA: Self = Self::Of(Kind::NumaDomain);
    const DIE: Self = Self::Of(Kind::Die);
    const CORE: Self = Self::Of(Kind::Core);
    const THREAD: Self = Self::Of(Kind::Thread);

    const fn cache(level: u8) -> Self {
        Self::Of(Kind::Cache(level, crate::CacheUse::Unified))
    }

    /// A CPU that is in no core is one by itself, and a package with no dies is one die.
    fn of(self, machine: &Machine, cpu: u32) -> Option<usize> {
        let Self::Of(wanted) = self else { return machine.last_level_cache(cpu) };
        let level = wanted.data_cache_level();
        machine
            .around(cpu, |kind| {
                kind == wanted || level.is_some() && kind.data_cache_level() == level
            })
            .or_else(|| match wanted {
                Kind::Core => Self::THREAD.of(machine, cpu),
                Kind::Die => Self::PACKAGE.of(machine, cpu),
                _ => None,
            })
    }
}

impl fmt::Display for Level {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Of(kind @ Kind::Cache(..)) => write!(out, "{kind} cache"),
            Self::Of(kind) => write!(out, "{kind}"),
            Self::LastLevelCache => write!(out, "last-level cache"),
        }
    }
}

/// `none`, `only 0` or `0-3`.
fn indexes(count: usize) -> String {
    match count {
        0 => "none".into(),
        1 => "only 0".into(),
        _ => format!("0-{}", count - 1),
    }
}

fn positive(digits: &str) -> Parsed<'_, usize> {
    digits
        .trim()
        .parse()
        .ok()
        .filter(|&count| count > 0)
        .ok_or_else(|| (digits, "expected a number above 0".into()))
}

fn whole_number(digits: &str) -> Parsed<'_, usize> {
    digits.trim().parse().map_err(|_| (digits, "expected a whole number".into()))
}
