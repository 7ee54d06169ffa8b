//! `KMP_AFFINITY` and `KMP_HW_SUBSET`, the settings of Intel's and LLVM's runtimes.

use std::cmp::Reverse;

use super::{Fault, Level, Parsed, Place, Resolver, finish, positive, whole_number};
use crate::{CpuSet, Kind};

/// What `KMP_AFFINITY` asks for.
#[derive(Debug, Default, PartialEq)]
pub struct IntelAffinity {
    /// `None` if threads are not to be bound.
    pub places: Option<Vec<Place>>,
    /// Whether a team is spread over the places. Otherwise its threads take them in turn.
    pub is_balanced: bool,
    pub is_verbose: bool,
}

/// Any start of a name will do, and so will its plural.
fn level_named(name: &str) -> Parsed<'_, Level> {
    let names = [
        ("sockets", Level::PACKAGE),
        ("packages", Level::PACKAGE),
        ("threads", Level::THREAD),
        ("fine", Level::THREAD),
        ("cores", Level::CORE),
        ("numa_domains", Level::NUMA),
        ("nodes", Level::NUMA),
        ("dies", Level::DIE),
        ("tiles", Level::cache(2)),
        ("modules", Level::Of(Kind::Cluster)),
        ("ll_caches", Level::LastLevelCache),
        ("l1_caches", Level::cache(1)),
        ("l2_caches", Level::cache(2)),
        ("l3_caches", Level::cache(3)),
    ];
    let lower = name.trim().to_ascii_lowercase();
    let found = names.iter().find(|(full, _)| !lower.is_empty() && full.starts_with(&lower));
    found.map(|&(_, level)| level).ok_or_else(|| {
        (name, "expected socket, numa_domain, die, ll_cache, tile, core or thread".into())
    })
}

/// Splits at the commas that are outside brackets and braces.
fn items(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let is_separator = move |c| {
        depth += i32::from("[{".contains(c)) - i32::from("]}".contains(c));
        c == ',' && depth == 0
    };
    text.split(is_separator).map(str::trim)
}

/// Orders levels from the coarsest to the finest, where this one divides the CPUs into `parts`.
fn fineness(level: Level, parts: usize) -> impl Ord {
    let usual = [Level::PACKAGE, Level::NUMA, Level::DIE, Level::LastLevelCache, Level::cache(3)];
    let tie = usual.iter().position(|&other| other == level).unwrap_or(usual.len());
    (parts, level == Level::THREAD, level == Level::CORE, tie, Reverse(level.to_string()))
}

impl Resolver<'_> {
    /// The value of `KMP_AFFINITY`: `[MODIFIER,...]TYPE[,PERMUTE][,OFFSET]`.
    pub fn resolve_intel_affinity(&self, text: &str) -> Result<IntelAffinity, Fault> {
        finish(text, self.intel_affinity(text))
    }

    /// The CPUs that `KMP_HW_SUBSET` leaves, for a value such as `2s,4c@2,1t`.
    pub fn resolve_intel_subset(&self, text: &str) -> Result<CpuSet, Fault> {
        finish(text, self.intel_subset(text))
    }

    fn intel_affinity<'t>(&self, text: &'t str) -> Parsed<'t, IntelAffinity> {
        let mut affinity = IntelAffinity::default();
        let (mut kind, mut numbers, mut granularity, mut listed) =
            (None, Vec::new(), Level::CORE, None);
        for item in items(text) {
            let (key, value) = item
                .split_once('=')
                .map_or((item, None), |(key, value)| (key.trim(), Some(value.trim())));
            match (&*key.to_ascii_lowercase(), value) {
                ("granularity" | "gran", Some(value)) => granularity = level_named(value)?,
                ("proclist", Some(value)) => listed = Some(self.processor_list(value)?),
                (word @ ("verbose" | "noverbose"), None) => affinity.is_verbose = word == "verbose",
                // The allowance always holds.
                (
                    "respect" | "norespect" | "warnings" | "nowarnings" | "reset" | "noreset",
                    None,
                ) => {}
                (
                    word @ ("none" | "disabled" | "compact" | "scatter" | "balanced" | "explicit"
                    | "logical" | "physical"),
                    None,
                ) => {
                    kind = Some((item, word.to_owned()));
                }
                (_, None)
                    if item.starts_with(|first: char| first.is_ascii_digit())
                        && numbers.len() < 2 =>
                {
                    numbers.push(whole_number(item)?)
                }
                _ => {
                    return Err((
                        item,
                        "expected compact, scatter, balanced, explicit, none or a modifier".into(),
                    ));
                }
            }
        }
        let Some((item, kind)) = kind.or(listed.as_ref().map(|_| (text, "explicit".into()))) else {
            return Ok(affinity);
        };
        let number = |index: usize| numbers.get(index).copied().unwrap_or(0);
        let threads_per_core =
            || self.divide(self.allowed, Level::CORE).first().map_or(1, CpuSet::len);
        let (mut places, offset) = match &*kind {
            "none" | "disabled" => return Ok(affinity),
            "explicit" => (listed.ok_or((item, "explicit needs proclist=[...]".to_owned()))?, 0),
            "compact" => (self.permuted(|_| number(0)), number(1)),
            "scatter" => {
                (self.permuted(|levels| (levels - 1).saturating_sub(number(0))), number(1))
            }
            "logical" => (self.permuted(|_| 0), number(0).saturating_mul(threads_per_core())),
            "physical" => (self.permuted(|_| 1), number(0).saturating_mul(threads_per_core())),
            _ => (self.permuted(|_| 0), 0),
        };
        affinity.is_balanced = kind == "balanced";
        let turn = offset.checked_rem(places.len()).unwrap_or(0);
        places.rotate_left(turn);

        // Each CPU widens to the object of the granularity around it.
        let machine = (self.machine)();
        let widened = places.iter().map(|place| {
            let objects = place
                .iter()
                .filter_map(|&cpu| granularity.of(machine, cpu).or(Level::CORE.of(machine, cpu)));
            CpuSet::union_of(objects.map(|object| &machine.objects[object].cpus))
                .intersection(self.allowed)
        });
        affinity.places = Some(self.places_of(text, widened)?);
        Ok(affinity)
    }

    /// `[0,2-4,{5,6}]`
    fn processor_list<'t>(&self, text: &'t str) -> Parsed<'t, Vec<Place>> {
        let inside = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        let places = items(inside.ok_or((text, "expected a list in square brackets".to_owned()))?)
            .map(|item| match item.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
                Some(together) => Ok(vec![self.cpu_list(together)?.concat()]),
                None => self.cpu_list(item),
            });
        Ok(places.collect::<Parsed<Vec<_>>>()?.concat())
    }

    /// Each allowed CPU as a place. A CPU has a rank among its siblings at each level, and they
    /// are sorted by those ranks, with the innermost `promoted(levels)` of them counting most.
    fn permuted(&self, promoted: impl Fn(usize) -> usize) -> Vec<Place> {
        let divided = |level| (level, self.divide(self.allowed, level));
        let mut levels = Vec::from([Level::PACKAGE, Level::CORE, Level::THREAD].map(divided));
        // Another level counts only if it divides the CPUs in a way of its own.
        for (level, parts) in
            [Level::NUMA, Level::DIE, Level::LastLevelCache, Level::cache(2)].map(divided)
        {
            if parts.len() > 1 && levels.iter().all(|(_, known)| *known != parts) {
                levels.push((level, parts));
            }
        }
        levels.sort_by_cached_key(|(level, parts)| fineness(*level, parts.len()));
        let mut groups = vec![(Vec::new(), self.allowed.clone())];
        for &(level, _) in &levels {
            let divided = groups.into_iter().flat_map(|(ranks, cpus)| {
                let mut parts = self.divide(&cpus, level);
                parts.push(cpus.difference(&CpuSet::union_of(&parts)));
                parts
                    .into_iter()
                    .enumerate()
                    .map(move |(rank, part)| ([&ranks[..], &[rank]].concat(), part))
            });
            groups = divided.filter(|(_, cpus)| !cpus.is_empty()).collect();
        }
        let promoted = promoted(levels.len()).min(levels.len());
        for (ranks, _) in &mut groups {
            ranks.rotate_right(promoted);
            ranks[..promoted].reverse();
        }
        groups.sort_by(|(a, _), (b, _)| a.cmp(b));
        groups.into_iter().map(|(_, cpus)| cpus.iter().collect()).collect()
    }

    fn intel_subset<'t>(&self, text: &'t str) -> Parsed<'t, CpuSet> {
        // With a colon in front, counts are over the whole machine instead of for each parent.
        let (is_absolute, list) =
            text.trim().strip_prefix(':').map_or((false, text), |list| (true, list));
        let mut layers = Vec::new();
        for item in list.split([',', 'x']) {
            let choices = item
                .split('&')
                .map(|choice| self.subset_choice(choice.trim()))
                .collect::<Parsed<Vec<_>>>()?;
            layers.push((choices[0].level, choices));
        }
        for level in [Level::PACKAGE, Level::CORE] {
            if !is_absolute
                && !self.divide(self.allowed, level).is_empty()
                && layers.iter().all(|(named, _)| *named != level)
            {
                layers.push((
                    level,
                    vec![Choice { text, level, count: None, offset: 0, among: None }],
                ));
            }
        }
        layers.sort_by_cached_key(|&(level, _)| {
            fineness(level, self.divide(self.allowed, level).len())
        });
        let mut scopes = vec![self.allowed.clone()];
        for (level, choices) in layers {
            let mut chosen = Vec::new();
            for choice in choices {
                let mut most = 0;
                for scope in &scopes {
                    self.spend(choice.text, scope.len())?;
                    let parts = self.divide(
                        &choice
                            .among
                            .as_ref()
                            .map_or(scope.clone(), |cpus| scope.intersection(cpus)),
                        level,
                    );
                    most = most.max(parts.len());
                    chosen.extend(
                        parts
                            .into_iter()
                            .skip(choice.offset)
                            .take(choice.count.unwrap_or(usize::MAX)),
                    );
                }
                if choice.offset.saturating_add(choice.count.unwrap_or(1)) > most {
                    return Err((
                        choice.text,
                        format!("there are only {most} of these that may be used"),
                    ));
                }
            }
            scopes = if is_absolute && level != Level::CORE {
                vec![CpuSet::union_of(&chosen)]
            } else {
                chosen
            };
        }
        Ok(CpuSet::union_of(&scopes))
    }

    /// `[COUNT|*]LEVEL[@OFFSET][:KIND]`
    fn subset_choice<'t>(&self, text: &'t str) -> Parsed<'t, Choice<'t>> {
        let name_at = text.find(|c: char| !c.is_ascii_digit() && c != '*').unwrap_or(text.len());
        let (count, rest) = text.split_at(name_at);
        let after = |mark: char| {
            rest.split_once(mark).and_then(|(_, after)| after.split(['@', ':']).next())
        };
        Ok(Choice {
            text,
            level: level_named(rest.split(['@', ':']).next().unwrap_or(rest))?,
            count: (!matches!(count, "" | "*")).then(|| positive(count)).transpose()?,
            offset: after('@').map_or(Ok(0), whole_number)?,
            among: after(':').map(|kind| self.cores_of_kind(kind)).transpose()?,
        })
    }
}

/// How many objects of a level to take within each of those above it.
struct Choice<'t> {
    text: &'t str,
    level: Level,
    /// `None` for all.
    count: Option<usize>,
    offset: usize,
    /// The CPUs of one kind of core.
    among: Option<CpuSet>,
}
