//! OpenMP's place lists (OpenMP 6.0, section 4.1.6), with libomp's extra names.

use std::collections::{BTreeSet, HashSet};

use super::{Level, Parsed, Place, Resolver};
use crate::MAX_CPUS;

const NAMES: [(&str, Level); 10] = [
    ("threads", Level::THREAD),
    ("cores", Level::CORE),
    ("ll_caches", Level::LastLevelCache),
    ("numa_domains", Level::NUMA),
    ("sockets", Level::PACKAGE),
    ("packages", Level::PACKAGE),
    ("dies", Level::DIE),
    ("l1_caches", Level::cache(1)),
    ("l2_caches", Level::cache(2)),
    ("l3_caches", Level::cache(3)),
];

pub(super) fn recognises(text: &str) -> bool {
    let is_interval = text.starts_with(|first: char| first.is_ascii_digit())
        && text
            .split([',', ' '])
            .any(|item| item.split_once(':').is_some_and(|(start, _)| !start.contains('-')));
    is_interval || text.contains(['{', '!']) || level_named(leading_word(text)).is_some()
}

fn leading_word(text: &str) -> &str {
    &text[..text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len())]
}

fn level_named(word: &str) -> Option<Level> {
    NAMES.iter().find(|(name, _)| word.eq_ignore_ascii_case(name)).map(|&(_, level)| level)
}

impl Resolver<'_> {
    pub(super) fn openmp<'t>(&self, text: &'t str) -> Parsed<'t, Vec<Place>> {
        let mut parser = Parser { resolver: self, rest: text };
        let is_named = text.starts_with(|first: char| first.is_ascii_alphabetic());
        let places = if is_named { parser.abstract_name()? } else { parser.place_list()? };
        if parser.rest.is_empty() {
            Ok(places)
        } else {
            Err((parser.rest, "expected the end".into()))
        }
    }
}

struct Parser<'r, 'a, 't> {
    resolver: &'r Resolver<'a>,
    rest: &'t str,
}

impl<'t> Parser<'_, '_, 't> {
    /// `NAME[:KIND][(COUNT[:STRIDE])]`
    fn abstract_name(&mut self) -> Parsed<'t, Vec<Place>> {
        let (start, name) = (self.rest, self.word());
        let expected =
            "expected threads, cores, ll_caches, numa_domains, sockets or a list of places";
        let level = level_named(name).ok_or((name, expected.into()))?;
        let mut scope = self.resolver.allowed.clone();
        if self.accept(':') {
            scope = scope.intersection(&self.resolver.cores_of_kind(self.word())?);
        }
        let mut sets = self.resolver.divide(&scope, level);
        if sets.is_empty() {
            return Err((name, format!("this machine describes no {level} that may be used")));
        }
        if self.accept('(') {
            let count = self.count()?;
            let stride = if self.accept(':') { self.count()? } else { 1 };
            self.require(')')?;
            if self.resolver.is_strict && (count - 1) * stride >= sets.len() {
                return Err((
                    self.since(start),
                    format!("there are only {} {name} that may be used", sets.len()),
                ));
            }
            sets = sets.into_iter().step_by(stride).take(count).collect();
        }
        self.resolver.places_of(name, sets)
    }

    fn place_list(&mut self) -> Parsed<'t, Vec<Place>> {
        let (mut listed, mut excluded) = (Vec::new(), HashSet::new());
        loop {
            let start = self.rest;
            if self.accept('!') {
                excluded.insert(self.place()?);
            } else {
                let (place, (length, stride)) = (self.place()?, self.interval()?);
                let part = self.since(start);
                self.resolver.spend(part, length.saturating_mul(place.len()))?;
                for offset in (0..length as i64).map(|index| index * stride) {
                    let moved = place.iter().map(|&cpu| cpu_number(part, i64::from(cpu) + offset));
                    listed.push((part, moved.collect::<Parsed<Place>>()?));
                }
            }
            if !self.accept(',') {
                let kept = listed.into_iter().filter(|(_, place)| !excluded.contains(place));
                return kept.map(|(part, place)| self.resolver.admit(part, place)).collect();
            }
        }
    }

    fn place(&mut self) -> Parsed<'t, Place> {
        let opening = self.rest;
        if !self.accept('{') {
            return Ok(vec![self.cpu()?]);
        }
        let (mut included, mut excluded) = (BTreeSet::new(), BTreeSet::new());
        loop {
            let start = self.rest;
            if self.accept('!') {
                excluded.insert(self.cpu()?);
            } else {
                let (first, (length, stride)) = (i64::from(self.cpu()?), self.interval()?);
                self.resolver.spend(self.since(start), length)?;
                for index in 0..length as i64 {
                    included.insert(cpu_number(self.since(start), first + index * stride)?);
                }
            }
            if !self.accept(',') {
                self.require('}')?;
                let place: Place = included.difference(&excluded).copied().collect();
                return if place.is_empty() {
                    Err((self.since(opening), "this place is empty".into()))
                } else {
                    Ok(place)
                };
            }
        }
    }

    /// The optional `:length[:stride]` after a CPU or a place.
    fn interval(&mut self) -> Parsed<'t, (usize, i64)> {
        if !self.accept(':') {
            return Ok((1, 1));
        }
        Ok((self.count()?, if self.accept(':') { self.number()?.1 } else { 1 }))
    }

    fn cpu(&mut self) -> Parsed<'t, u32> {
        self.number().and_then(|(digits, number)| cpu_number(digits, number))
    }

    fn count(&mut self) -> Parsed<'t, usize> {
        super::positive(self.number()?.0)
    }

    fn number(&mut self) -> Parsed<'t, (&'t str, i64)> {
        let after = self.rest.trim_start_matches(|c: char| c.is_ascii_digit() || "+-".contains(c));
        let digits = &self.rest[..self.rest.len() - after.len()];
        let number: i32 =
            digits.parse().map_err(|_| (self.rest, "expected a number".to_owned()))?;
        self.rest = after.trim_start();
        Ok((digits, number.into()))
    }

    fn word(&mut self) -> &'t str {
        let word = leading_word(self.rest);
        self.rest = self.rest[word.len()..].trim_start();
        word
    }

    fn accept(&mut self, token: char) -> bool {
        self.rest.strip_prefix(token).map(|after| self.rest = after.trim_start()).is_some()
    }

    fn require(&mut self, token: char) -> Parsed<'t, ()> {
        if self.accept(token) { Ok(()) } else { Err((self.rest, format!("expected `{token}`"))) }
    }

    /// The text read since `rest` was `start`.
    fn since(&self, start: &'t str) -> &'t str {
        start[..start.len() - self.rest.len()].trim_end()
    }
}

fn cpu_number(part: &str, number: i64) -> Parsed<'_, u32> {
    u32::try_from(number)
        .ok()
        .filter(|&cpu| cpu < MAX_CPUS)
        .ok_or_else(|| (part, format!("there is no CPU {number}")))
}
