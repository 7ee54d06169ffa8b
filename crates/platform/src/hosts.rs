//! The hosts and their names. A numbered range of hosts is stored once, however long it is.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::HostId;
use crate::limits::{MAX_HOSTS, MAX_NAME_BYTES};
use crate::zones::Point;
use raddle_text::quote;

#[derive(Clone, Copy)]
pub struct Processor {
    /// Flop/s of a core.
    pub speed: Option<f64>,
    pub cores: u32,
}

struct Run {
    first: HostId,
    count: u32,
    prefix: Arc<str>,
    /// The first host's number, and the suffix. Without them the prefix is the name.
    numbering: Option<(u32, Arc<str>)>,
    processor: Processor,
    /// Of the first host. The others follow it in its zone.
    point: Point,
}

impl Run {
    fn name(&self, offset: u32) -> String {
        match &self.numbering {
            Some((number, suffix)) => format!("{}{}{suffix}", self.prefix, number + offset),
            None => self.prefix.to_string(),
        }
    }
}

/// By suffix, then by first number: the index of a run.
type Family = HashMap<Arc<str>, BTreeMap<u32, usize>>;

#[derive(Default)]
pub struct Hosts {
    runs: Vec<Run>,
    named: HashMap<Arc<str>, HostId>,
    by_prefix: HashMap<Arc<str>, Family>,
}

impl Hosts {
    pub fn count(&self) -> u32 {
        self.runs.last().map_or(0, |run| run.first + run.count)
    }

    pub fn add(&mut self, name: &str, processor: Processor, point: Point) -> Result<(), String> {
        let (first, prefix) = (self.count(), Arc::<str>::from(name));
        self.push(Run {
            first,
            count: 1,
            prefix: prefix.clone(),
            numbering: None,
            processor,
            point,
        })?;
        self.named.insert(prefix, first);
        Ok(())
    }

    pub fn add_numbered(
        &mut self,
        (prefix, suffix): (&str, &str),
        numbers: RangeInclusive<u32>,
        processor: Processor,
        point: Point,
    ) -> Result<(), String> {
        let (low, high) = numbers.into_inner();
        let inside = self.family(prefix, suffix).and_then(|runs| runs.range(low..=high).next());
        if let Some((_, &run)) = inside {
            return Err(twice(&self.runs[run].name(0)));
        }
        let (prefix, suffix) = (Arc::<str>::from(prefix), Arc::<str>::from(suffix));
        self.push(Run {
            first: self.count(),
            count: (high - low).saturating_add(1),
            prefix: prefix.clone(),
            numbering: Some((low, suffix.clone())),
            processor,
            point,
        })?;
        let family = self.by_prefix.entry(prefix).or_default().entry(suffix).or_default();
        family.insert(low, self.runs.len() - 1);
        Ok(())
    }

    fn push(&mut self, run: Run) -> Result<(), String> {
        if run.count > MAX_HOSTS - run.first {
            return Err(format!("the platform has more than the limit of {MAX_HOSTS} hosts"));
        }
        for name in [run.name(0), run.name(run.count - 1)] {
            if name.len() > MAX_NAME_BYTES {
                return Err(format!("a host's name is over the limit of {MAX_NAME_BYTES} bytes"));
            }
            if self.find(&name).is_some() {
                return Err(twice(&name));
            }
        }
        self.runs.push(run);
        Ok(())
    }

    fn family(&self, prefix: &str, suffix: &str) -> Option<&BTreeMap<u32, usize>> {
        self.by_prefix.get(prefix)?.get(suffix)
    }

    pub fn find(&self, name: &str) -> Option<HostId> {
        self.named.get(name).copied().or_else(|| self.numbered(name).next())
    }

    /// Tries each string of digits in the name as the host's number.
    fn numbered(&self, name: &str) -> impl Iterator<Item = HostId> {
        let bytes = name.as_bytes();
        let starts = (0..bytes.len().min(MAX_NAME_BYTES)).filter(|&at| bytes[at].is_ascii_digit());
        starts.filter(|&start| self.by_prefix.contains_key(&name[..start])).flat_map(move |start| {
            let most = if bytes[start] == b'0' { 1 } else { 10 };
            let digits = bytes[start..].iter().take(most).take_while(|byte| byte.is_ascii_digit());
            (start + 1..=start + digits.count()).filter_map(move |end| {
                let number: u32 = name[start..end].parse().ok()?;
                let family = self.family(&name[..start], &name[end..])?;
                let (low, &run) = family.range(..=number).next_back()?;
                let run = &self.runs[run];
                (number - low < run.count).then(|| run.first + (number - low))
            })
        })
    }

    /// Whether another range could take digits of this one's prefix or suffix for its own number,
    /// as `n` and 10 to 19 do with `n1` and 0 to 9.
    fn is_ambiguous(&self, prefix: &str, suffix: &str) -> bool {
        let mut digits = prefix.match_indices(|letter: char| letter.is_ascii_digit());
        suffix.starts_with(|letter: char| letter.is_ascii_digit())
            || digits.any(|(at, _)| self.by_prefix.contains_key(&prefix[..at]))
    }

    /// Fails if a name is also inside another range.
    pub fn check_names(&self) -> Result<(), String> {
        let repeated = |run: &Run| match &run.numbering {
            None => self.numbered(&run.prefix).next().map(|_| run.name(0)),
            Some((_, suffix)) if self.is_ambiguous(&run.prefix, suffix) => (0..run.count)
                .map(|offset| run.name(offset))
                .find(|name| self.numbered(name).nth(1).is_some()),
            Some(_) => None,
        };
        self.runs.iter().find_map(repeated).map_or(Ok(()), |name| Err(twice(&name)))
    }

    #[inline]
    fn run(&self, host: HostId) -> &Run {
        &self.runs[self.runs.partition_point(|run| run.first <= host) - 1]
    }

    pub fn name(&self, host: HostId) -> String {
        let run = self.run(host);
        run.name(host - run.first)
    }

    pub fn processor(&self, host: HostId) -> Processor {
        self.run(host).processor
    }

    #[inline]
    pub fn point(&self, host: HostId) -> Point {
        let run = self.run(host);
        run.point.after(host - run.first)
    }

    /// In the order of their names' bytes. Names whose numbers are equally long are in order
    /// already, so this merges such stretches and spells only the names that are asked for.
    pub fn alphabetical(&self) -> impl Iterator<Item = HostId> {
        let head = |host, last| Reverse((self.name(host), host, last));
        let mut heads = BinaryHeap::new();
        for run in &self.runs {
            let low = run.numbering.as_ref().map_or(0, |numbering| u64::from(numbering.0));
            let end = low + u64::from(run.count);
            let host = |number: u64| run.first + (number - low) as u32;
            let mut start = low;
            while start < end {
                let longer = 10u64.pow(start.max(1).ilog10() + 1).min(end);
                heads.push(head(host(start), host(longer - 1)));
                start = longer;
            }
        }
        std::iter::from_fn(move || {
            let Reverse((_, host, last)) = heads.pop()?;
            heads.extend((host < last).then(|| head(host + 1, last)));
            Some(host)
        })
    }
}

pub fn twice(name: &str) -> String {
    format!("the name {} is given twice", quote(name))
}
