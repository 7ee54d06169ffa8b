//! LIKWID's expressions (`likwid-pin(1)`). Every place is one CPU.
//!
//! Domains keep their numbers under any allowance, and hold only the CPUs that are allowed.

use super::{Level, Parsed, Place, Resolver, indexes, positive, whole_number};
use crate::{CpuSet, Kind};

const DOMAINS: [(char, Level); 5] = [
    ('N', Level::Of(Kind::Machine)),
    ('S', Level::PACKAGE),
    ('D', Level::DIE),
    ('C', Level::LastLevelCache),
    ('M', Level::NUMA),
];

pub(super) fn recognises(text: &str) -> bool {
    let head = text.split(':').next().unwrap_or(text).trim();
    ["L", "E"].iter().any(|prefix| head.eq_ignore_ascii_case(prefix)) || domain_name(head).is_some()
}

/// The level of `S1` or `S`, and the digits of its number.
fn domain_name(name: &str) -> Option<(Level, &str)> {
    let (letter, digits) = name.split_at_checked(1)?;
    let &(_, level) =
        DOMAINS.iter().find(|(known, _)| letter.to_ascii_uppercase().starts_with(*known))?;
    digits.bytes().all(|byte| byte.is_ascii_digit()).then_some((level, digits))
}

impl Resolver<'_> {
    pub(super) fn likwid<'t>(&self, text: &'t str) -> Parsed<'t, Vec<Place>> {
        let fields: Vec<&str> = text.split(':').map(str::trim).collect();
        let is = |field: &str, word: &str| field.eq_ignore_ascii_case(word);
        let cpus = match fields[..] {
            [e, domain, ref numbers @ ..] if is(e, "E") => {
                self.in_strides(text, domain, numbers)?
            }
            [l, list] if is(l, "L") => self.by_index("N", self.allowed, list)?,
            [l, domain, list] if is(l, "L") => {
                self.by_index(domain, &self.domain(domain)?, list)?
            }
            [letter, method, ref count @ ..]
                if count.len() < 2 && method.starts_with(char::is_alphabetic) =>
            {
                self.across_domains(letter, method, count.first().copied())?
            }
            [domain, list] => self.by_index(domain, &self.domain(domain)?, list)?,
            [domain] => self.cores_first(&self.domain(domain)?),
            _ => {
                return Err((
                    text,
                    "expected a form such as S0:0-3, L:N:0-3, E:N:8:1:2 or M:scatter".into(),
                ));
            }
        };
        self.spend(text, cpus.len())?;
        Ok(cpus.into_iter().map(|cpu| vec![cpu]).collect())
    }

    fn domains(&self, level: Level) -> Vec<CpuSet> {
        let domains = self.divide(&(self.machine)().cpus, level);
        domains.iter().map(|cpus| cpus.intersection(self.allowed)).collect()
    }

    fn domain<'t>(&self, name: &'t str) -> Parsed<'t, CpuSet> {
        let found = domain_name(name).and_then(|(level, digits)| {
            let index = if name.eq_ignore_ascii_case("N") { 0 } else { digits.parse().ok()? };
            self.domains(level).into_iter().nth(index)
        });
        match found {
            None => Err((name, format!("there is no domain {name}; {}", self.usable_domains()))),
            Some(cpus) if cpus.is_empty() => {
                Err((name, format!("all CPUs of {name} are forbidden; {}", self.usable_domains())))
            }
            Some(cpus) => Ok(cpus),
        }
    }

    fn usable_domains(&self) -> String {
        let numbered = DOMAINS[1..].iter().filter_map(|&(letter, level)| {
            let usable: CpuSet = self
                .domains(level)
                .iter()
                .zip(0..)
                .filter(|(cpus, _)| !cpus.is_empty())
                .map(|(_, index)| index)
                .collect();
            (!usable.is_empty()).then(|| format!(", {letter}{usable}"))
        });
        format!("the domains that may be used are N{}", numbered.collect::<String>())
    }

    /// The first thread of each core, then the second of each, and so on.
    fn cores_first(&self, cpus: &CpuSet) -> Vec<u32> {
        interleave(
            self.divide(cpus, Level::CORE).iter().map(|core| core.iter().collect()).collect(),
        )
    }

    fn by_index<'t>(&self, name: &str, domain: &CpuSet, list: &'t str) -> Parsed<'t, Vec<u32>> {
        let (ordered, mut cpus) = (self.cores_first(domain), Vec::new());
        self.for_each_listed(list, |item, index| {
            let absent = || {
                (
                    item,
                    format!(
                        "{name} has no CPU {index} that may be used; it has {}",
                        indexes(ordered.len())
                    ),
                )
            };
            cpus.push(*ordered.get(index as usize).ok_or_else(absent)?);
            Ok(())
        })?;
        Ok(cpus)
    }

    /// `E:DOMAIN[:COUNT[:CHUNK:STRIDE[:OFFSET]]]`, which counts the threads of a core together.
    fn in_strides<'t>(
        &self,
        text: &'t str,
        name: &'t str,
        numbers: &[&'t str],
    ) -> Parsed<'t, Vec<u32>> {
        let ordered = (self.machine)().in_logical_order(&self.domain(name)?);
        let (count, chunk, stride, offset) = match *numbers {
            [] => return Ok(ordered),
            [count] => (count, 1, 1, 0),
            [count, chunk, stride] => (count, positive(chunk)?, positive(stride)?, 0),
            [count, chunk, stride, offset] => {
                (count, positive(chunk)?, positive(stride)?, whole_number(offset)?)
            }
            _ => {
                return Err((
                    text,
                    "expected E:DOMAIN:COUNT or E:DOMAIN:COUNT:CHUNK:STRIDE".into(),
                ));
            }
        };
        let wanted = positive(count)?;
        self.spend(count, wanted)?;
        let at = |nth: usize| {
            ordered.get(
                (nth / chunk).checked_mul(stride)?.checked_add(offset)?.checked_add(nth % chunk)?,
            )
        };
        let cpus: Vec<u32> = (0..wanted).map_while(at).copied().collect();
        if cpus.len() < wanted {
            return Err((
                count,
                format!(
                    "{name} has {} CPUs that may be used, which gives only {}",
                    ordered.len(),
                    cpus.len()
                ),
            ));
        }
        Ok(cpus)
    }

    /// `scatter` deals threads to the domains in turn. The other two give each domain a block of
    /// them: `balanced` fills core after core, and `cbalanced` uses all cores before any twice.
    fn across_domains<'t>(
        &self,
        letter: &'t str,
        method: &'t str,
        count: Option<&'t str>,
    ) -> Parsed<'t, Vec<u32>> {
        let Some((level, "")) = domain_name(letter) else {
            return Err((
                letter,
                format!("expected N, S, D, C or M, with no number, before {method}"),
            ));
        };
        let mut domains = self.domains(level);
        domains.retain(|cpus| !cpus.is_empty());
        if domains.is_empty() {
            return Err((
                letter,
                format!("this machine describes no {level}; {}", self.usable_domains()),
            ));
        }
        let mut scattered = interleave(domains.iter().map(|cpus| self.cores_first(cpus)).collect());
        if let Some(count) = count {
            let wanted = positive(count)?;
            if wanted > scattered.len() {
                return Err((count, format!("only {} CPUs may be used", scattered.len())));
            }
            scattered.truncate(wanted);
        }
        let chosen = CpuSet::from_iter(scattered.iter().copied());
        let in_order = |cpus: &CpuSet| (self.machine)().in_logical_order(cpus);
        match &*method.to_ascii_lowercase() {
            "scatter" => Ok(scattered),
            "cbalanced" => {
                Ok(domains.iter().flat_map(|cpus| in_order(&cpus.intersection(&chosen))).collect())
            }
            "balanced" => Ok(domains
                .iter()
                .flat_map(|cpus| in_order(cpus).into_iter().take(cpus.intersection(&chosen).len()))
                .collect()),
            _ => Err((method, "expected scatter, balanced or cbalanced".into())),
        }
    }
}

/// The first of each list, then the second of each, and so on.
fn interleave(lists: Vec<Vec<u32>>) -> Vec<u32> {
    let mut ranked: Vec<(usize, u32)> =
        lists.into_iter().flat_map(|list| list.into_iter().enumerate()).collect();
    ranked.sort_by_key(|&(rank, _)| rank);
    ranked.into_iter().map(|(_, cpu)| cpu).collect()
}
