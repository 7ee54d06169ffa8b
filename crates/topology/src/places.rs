//! OpenMP's place lists, as in `OMP_PLACES` (OpenMP 5.2, section 21.1.6).

use std::collections::{BTreeSet, HashSet};

use crate::{CpuSet, Kind, MAX_CPUS, Machine, Object};

/// The most CPUs that all the places of one list may name together.
const MAX_LISTED_CPUS: usize = 16 * MAX_CPUS as usize;

/// The places that `text` names. `machine` is called only for an abstract name such as `cores`;
/// an explicit list comes back as written, whether or not its CPUs exist.
pub fn parse<'m>(text: &str, machine: impl FnOnce() -> &'m Machine) -> Result<Vec<CpuSet>, String> {
    let text = text.to_ascii_lowercase();
    let mut parser = Parser { rest: text.trim(), listed_cpus: 0 };
    let named = parser.rest.starts_with(|first: char| first.is_ascii_alphabetic());
    let places = if named { parser.abstract_name(machine)? } else { parser.place_list()? };
    if parser.rest.is_empty() { Ok(places) } else { Err(parser.expected("the end")) }
}

struct Parser<'a> {
    rest: &'a str,
    listed_cpus: usize,
}

impl Parser<'_> {
    fn abstract_name<'m>(
        &mut self,
        machine: impl FnOnce() -> &'m Machine,
    ) -> Result<Vec<CpuSet>, String> {
        let names = [
            ("threads", Some(Kind::Thread)),
            ("cores", Some(Kind::Core)),
            ("ll_caches", None),
            ("numa_domains", Some(Kind::NumaNode)),
            ("sockets", Some(Kind::Package)),
        ];
        let (name, kind) =
            names.into_iter().find(|(name, _)| self.accept(name)).ok_or_else(|| {
                self.expected(
                    "threads, cores, ll_caches, numa_domains, sockets or a list of places",
                )
            })?;
        let mut limit = usize::MAX;
        if self.accept("(") {
            limit = self.count()?;
            self.require(")")?;
        }
        let objects: Vec<&Object> = match kind {
            Some(kind) => machine().objects(kind).collect(),
            None => machine().last_level_caches().collect(),
        };
        if objects.is_empty() {
            return Err(format!("the kernel does not describe this machine's {name}"));
        }
        Ok(objects.iter().take(limit).map(|object| object.cpus.clone()).collect())
    }

    fn place_list(&mut self) -> Result<Vec<CpuSet>, String> {
        let mut places = Vec::new();
        let mut excluded = HashSet::new();
        loop {
            if self.accept("!") {
                excluded.insert(self.place()?);
            } else {
                let place = self.place()?;
                for offset in self.offsets()? {
                    let moved = place.iter().map(|cpu| self.cpu(i64::from(cpu) + offset));
                    places.push(moved.collect::<Result<_, _>>()?);
                }
            }
            if !self.accept(",") {
                places.retain(|place| !excluded.contains(place));
                return Ok(places);
            }
        }
    }

    fn place(&mut self) -> Result<CpuSet, String> {
        if !self.accept("{") {
            let cpu = self.number()?;
            return Ok(CpuSet::from_iter([self.cpu(cpu)?]));
        }
        let (mut included, mut excluded) = (BTreeSet::new(), BTreeSet::new());
        loop {
            if self.accept("!") {
                let cpu = self.number()?;
                excluded.insert(self.cpu(cpu)?);
            } else {
                let first = self.number()?;
                for offset in self.offsets()? {
                    included.insert(self.cpu(first + offset)?);
                }
            }
            if !self.accept(",") {
                self.require("}")?;
                let place: CpuSet = included.difference(&excluded).copied().collect();
                return if place.is_empty() { Err("a place is empty".into()) } else { Ok(place) };
            }
        }
    }

    /// The optional `:length[:stride]` after a CPU or a place.
    fn offsets(&mut self) -> Result<impl Iterator<Item = i64> + use<>, String> {
        let (mut length, mut stride) = (1, 1);
        if self.accept(":") {
            length = self.count()?;
            if self.accept(":") {
                stride = self.number()?;
            }
        }
        Ok((0..length as i64).map(move |index| index * stride))
    }

    fn cpu(&mut self, number: i64) -> Result<u32, String> {
        self.listed_cpus += 1;
        if self.listed_cpus > MAX_LISTED_CPUS {
            return Err(format!("the places name more than {MAX_LISTED_CPUS} CPUs in all"));
        }
        let cpu = u32::try_from(number).ok().filter(|&cpu| cpu < MAX_CPUS);
        cpu.ok_or_else(|| format!("there is no CPU {number}"))
    }

    fn count(&mut self) -> Result<usize, String> {
        match self.number()? {
            count @ 1.. => Ok(count as usize),
            count => Err(format!("{count} is not a positive count")),
        }
    }

    fn number(&mut self) -> Result<i64, String> {
        let after = self.rest.trim_start_matches(|c: char| c.is_ascii_digit() || "+-".contains(c));
        let digits = &self.rest[..self.rest.len() - after.len()];
        let number: i32 = digits.parse().map_err(|_| self.expected("a number"))?;
        self.rest = after.trim_start();
        Ok(number.into())
    }

    fn accept(&mut self, token: &str) -> bool {
        let after = self.rest.strip_prefix(token);
        after.map(|after| self.rest = after.trim_start()).is_some()
    }

    fn require(&mut self, token: &str) -> Result<(), String> {
        if self.accept(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn expected(&self, what: &str) -> String {
        match self.rest {
            "" => format!("expected {what} at the end"),
            rest => format!("expected {what} at `{}`", rest.escape_debug()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse_cpu_list;

    /// Two packages of two cores, numbered as on most Intel servers, under one L2 cache.
    fn resolve(text: &str) -> Result<String, String> {
        let set = |list| CpuSet::from_iter(parse_cpu_list(list).unwrap());
        let groups = [
            (Kind::Cache(2), "0-7"),
            (Kind::Cache(1), "0,4"),
            (Kind::Package, "0,2,4,6"),
            (Kind::Package, "1,3,5,7"),
            (Kind::Core, "0,4"),
            (Kind::Core, "1,5"),
            (Kind::Core, "2,6"),
            (Kind::Core, "3,7"),
        ];
        let machine =
            Machine::new(&set("0-7"), groups.map(|(kind, cpus)| Object { kind, cpus: set(cpus) }));
        let places = parse(text, || &machine)?;
        Ok(places.iter().map(CpuSet::to_string).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn places_resolve() {
        for (text, places) in [
            ("threads", "0 4 2 6 1 5 3 7"),
            (" Cores ( 3 ) ", "0,4 2,6 1,5"),
            ("sockets", "0,2,4,6 1,3,5,7"),
            ("ll_caches", "0-7"),
            ("{0:4}:2:4", "0-3 4-7"),
            ("{0, 2}, {7:3:-2}", "0,2 3,5,7"),
            ("{0:4,!2}", "0-1,3"),
            ("{0}:4,!{2}", "0 1 3"),
            ("3:2:-1,0,0", "3 2 0 0"),
        ] {
            assert_eq!(resolve(text).as_deref(), Ok(places), "{text}");
        }
    }

    #[test]
    fn errors_name_the_cause() {
        for (text, cause) in [
            ("", "a number"),
            ("nodes", "at `nodes`"),
            ("cores(0)", "positive"),
            ("numa_domains", "does not describe"),
            ("{0,1", "`}`"),
            ("{0}:2:-1", "no CPU -1"),
            ("{0,!0}", "empty"),
            ("{0} {1}", "at `{1}`"),
            ("{0}:2000000000:0", "more than"),
        ] {
            let error = resolve(text).unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
