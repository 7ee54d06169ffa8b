//! Our own tables of events and groups, which build on each other. `docs/events.md` has their format.

use std::collections::BTreeMap;

use raddle_text::{Text, quote};
use raddle_topology::Processor;
use regex_lite::Regex;
use serde::Deserialize;

macro_rules! shipped {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("tables/", $name, ".toml"))),)*] };
}

/// The first that fits a CPU is taken.
const SHIPPED: &[(&str, &str)] = &shipped!(
    "icelake-server" "neoverse-n2-early" "skylake-server" "zen2-server" "zen3-server" "zen4-server"
    "zen5-server" "alderlake" "avx512" "common" "goldencove" "graniterapids" "icelake" "lunarlake"
    "meteorlake" "neoverse-n1" "neoverse-n2" "neoverse-n3" "neoverse-v1" "neoverse-v2"
    "neoverse-v3" "sapphirerapids" "skylake" "sunnycove" "tigerlake" "xeon" "zen-fabric" "zen"
    "zen2" "zen3" "zen4-fabric" "zen4" "zen5"
);
const MOST_LAYERS: usize = 64;
const LONGEST_SERIES: u64 = 256;

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
pub(crate) enum Texts {
    One(String),
    Many(Vec<String>),
}

impl Texts {
    pub(crate) fn all(&self) -> &[String] {
        match self {
            Self::One(text) => std::slice::from_ref(text),
            Self::Many(texts) => texts,
        }
    }
}

/// Events whose codes are evenly spaced.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Series {
    first: String,
    count: u64,
    step: u64,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Recipe {
    pub(crate) about: String,
    pub(crate) events: Vec<String>,
    pub(crate) metrics: Vec<(String, String)>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Table {
    pub(crate) name: Option<String>,
    cpus: Option<String>,
    extends: Option<Texts>,
    /// The event numbers that take two counters, and the whole codes that take none.
    pub(crate) paired: Vec<u64>,
    pub(crate) fixed: Vec<u64>,
    pub(crate) counters: BTreeMap<String, u32>,
    pub(crate) events: BTreeMap<String, Texts>,
    series: BTreeMap<String, Series>,
    pub(crate) quantities: BTreeMap<String, Texts>,
    pub(crate) estimates: BTreeMap<String, Vec<String>>,
    pub(crate) remedies: BTreeMap<String, String>,
    pub(crate) groups: BTreeMap<String, Recipe>,
}

/// As perf names an x86 CPU.
pub(crate) fn identity(Processor { vendor, family, model, stepping, .. }: &Processor) -> String {
    let [family, model, stepping] = [family, model, stepping].map(|number| number.unwrap_or(0));
    format!("{}-{family}-{model:X}-{stepping:X}", vendor.as_deref().unwrap_or("unknown"))
}

/// A pattern need not name the stepping.
pub(crate) fn fits(pattern: &str, identity: &str) -> Result<bool, String> {
    let pattern = Regex::new(&format!("^(?:{pattern})(?:-[0-9A-F]+)?$"))
        .map_err(|error| format!("{} is not a pattern: {error}", quote(pattern)))?;
    Ok(pattern.is_match(identity))
}

fn parse(name: &str, content: &str) -> Result<Table, String> {
    toml::from_str(content).map_err(|error: toml::de::Error| {
        Text { name: name.into(), content: content.into() }
            .mistake(error.span().map_or(0, |span| span.start), error.message())
    })
}

impl Table {
    /// The user's tables come before ours.
    pub(crate) fn of(processor: &Processor, users: &[Text]) -> Result<Self, String> {
        let users = users.iter().map(|text| (text.name.as_str(), text.content.as_str()));
        let (all, identity): (Vec<_>, _) =
            (users.chain(SHIPPED.iter().copied()).collect(), identity(processor));
        let vendor = identity.split('-').next().unwrap_or_default();
        let mut chosen =
            SHIPPED.iter().copied().find(|table| table.0 == "common").expect("it is shipped");
        for (position, &(name, content)) in all.iter().enumerate() {
            // Ours are many, so only as much of them is read as must be.
            let head = if position < all.len() - SHIPPED.len() {
                content
            } else {
                content.split("\n[").next().filter(|head| head.contains(vendor)).unwrap_or("")
            };
            let fit = parse(name, head)?.cpus.map(|pattern| fits(&pattern, &identity)).transpose();
            if fit.map_err(|cause| format!("{name}: {cause}"))? == Some(true) {
                chosen = (name, content);
                break;
            }
        }
        let mut table = Self::default();
        table.add(chosen, &all, &mut 0)?;
        table.expand_series()?;
        Ok(table)
    }

    fn add(
        &mut self,
        (name, content): (&str, &str),
        all: &[(&str, &str)],
        layers: &mut usize,
    ) -> Result<(), String> {
        *layers += 1;
        if *layers > MOST_LAYERS {
            return Err(format!("{name}: the tables extend each other in a circle"));
        }
        let layer = parse(name, content)?;
        for base in layer.extends.iter().flat_map(Texts::all) {
            let is_it = |other: &&(&str, &str)| {
                other.0 != name && std::path::Path::new(other.0).file_stem() == Some(base.as_ref())
            };
            self.add(
                *all.iter()
                    .find(is_it)
                    .ok_or_else(|| format!("{name}: there is no table {}", quote(base)))?,
                all,
                layers,
            )?;
        }
        self.name = layer.name.or(self.name.take());
        self.paired.extend(layer.paired);
        self.fixed.extend(layer.fixed);
        self.counters.extend(layer.counters);
        self.events.extend(layer.events);
        self.series.extend(layer.series);
        self.quantities.extend(layer.quantities);
        self.estimates.extend(layer.estimates);
        self.remedies.extend(layer.remedies);
        self.groups.extend(layer.groups);
        Ok(())
    }

    /// A series' own name is the sum of its events.
    fn expand_series(&mut self) -> Result<(), String> {
        for (name, Series { first, count, step }) in std::mem::take(&mut self.series) {
            let parts = first.split_once("event=").and_then(|(before, rest)| {
                let (code, after) = rest.split_at(rest.find([',', '/'])?);
                Some((before, crate::encoding::number(code)?, after))
            });
            let (before, code, after) =
                parts.filter(|_| count <= LONGEST_SERIES).ok_or_else(|| {
                    format!(
                        "the series {} needs an `event=`, and a count up to {LONGEST_SERIES}",
                        quote(&name)
                    )
                })?;
            let names: Vec<_> = (0..count).map(|nth| format!("{name}_{nth}")).collect();
            for (name, nth) in names.iter().zip(0..) {
                self.events.insert(
                    name.clone(),
                    Texts::One(format!(
                        "{before}event={:#x}{after}",
                        code.saturating_add(step.saturating_mul(nth))
                    )),
                );
            }
            self.quantities.insert(name, Texts::One(names.join(" + ")));
        }
        Ok(())
    }
}
