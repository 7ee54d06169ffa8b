//! The events that a machine has, by name.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::PathBuf;

use perf_event_open_sys::bindings::PERF_TYPE_SOFTWARE;
use raddle_text::{Text, nearest, quote};
use raddle_topology::sysfs::{self, Detail};
use raddle_topology::{Description, Folder, Kind, Machine, Pmu};

use crate::encoding::{GENERIC, family, is_core};
use crate::tables::Table;
use crate::{Counter, Reach, perf_tables};

const LONGEST_CHAIN_OF_NAMES: usize = 8;
/// For one event, whose names may each stand for several more.
const MOST_NAMES: usize = 4096;
const SMALL_CORES: [&str; 2] = ["cpu_atom", "cpu_lowpower"];

pub struct Catalog {
    pub(crate) facts: Description,
    /// Whether it is the machine that we run on.
    pub(crate) is_live: bool,
    machine: OnceCell<Option<Machine>>,
    pub(crate) table: Table,
    /// By [`key`].
    entries: BTreeMap<String, Entry>,
}

pub struct Entry {
    pub name: String,
    pub about: String,
    /// Other events, whose sum it is.
    meanings: Vec<String>,
}

/// An event's counters, or why this machine cannot count it.
pub type Listing = Result<Vec<Counter>, String>;

/// So that LIKWID's `L1D_REPLACEMENT` is perf's `l1d.replacement`.
pub(crate) fn key(name: &str) -> String {
    name.trim().to_ascii_lowercase().replace(['.', '-'], "_")
}

impl Catalog {
    /// Shared units are many, and are read only if they may be `needed`.
    pub fn live(folders: &[PathBuf], are_shared_units_needed: bool) -> Result<Self, String> {
        let root = Folder::live()?;
        let is_shared = |name: &str| name.starts_with("uncore_") || name.starts_with("amd_");
        let facts = sysfs::describe_pmus(&root, |name| are_shared_units_needed || !is_shared(name));
        Self::new(facts, OnceCell::new(), folders)
    }

    pub fn of(machine: Machine, folders: &[PathBuf]) -> Result<Self, String> {
        Self::new(Description::clone(&machine), OnceCell::from(Some(machine)), folders)
    }

    fn new(
        mut facts: Description,
        machine: OnceCell<Option<Machine>>,
        folders: &[PathBuf],
    ) -> Result<Self, String> {
        facts.pmus.sort_by(|one, other| {
            (one.name.len(), &one.name).cmp(&(other.name.len(), &other.name))
        });
        let (mut tables, mut described) = (Vec::new(), Vec::new());
        for folder in folders {
            let (ours, perfs) =
                (perf_tables::files(folder, "toml")?, perf_tables::load(folder, &facts.processor)?);
            if ours.is_empty() && perfs.is_empty() {
                return Err(format!("{}: there are no tables of events there", folder.display()));
            }
            tables.extend(ours.iter().map(|path| Text::read(path)).collect::<Result<Vec<_>, _>>()?);
            described.push(perfs);
        }
        let table = Table::of(&facts.processor, &tables)?;
        let entry = |name: &str, meanings| {
            (key(name), Entry { name: name.into(), about: String::new(), meanings })
        };
        let named = facts.pmus.iter().flat_map(|pmu| {
            pmu.events.keys().filter(|name| !name.contains('.')).map(move |name| (pmu, name))
        });
        let mut entries = BTreeMap::new();
        for (pmu, name) in named {
            let (key, new) = entry(name, Vec::new());
            let (meanings, raw) = (
                &mut entries.entry(key).or_insert(new).meanings,
                format!("{}/{name}/", family(&pmu.name)),
            );
            if !meanings.contains(&raw) {
                meanings.push(raw);
            }
        }
        entries.extend(
            GENERIC.iter().flat_map(|generic| generic.2).map(|name| entry(name, Vec::new())),
        );
        entries.extend(
            table.events.iter().map(|(name, meanings)| entry(name, meanings.all().to_vec())),
        );
        for events in described {
            let mut layer = BTreeMap::new();
            for event in events {
                let (key, new) = entry(&event.name, Vec::new());
                // A hybrid has an event once for each kind of core.
                let meanings =
                    &mut layer.entry(key).or_insert(Entry { about: event.about, ..new }).meanings;
                meanings.retain(|raw| raw.split('/').next() != event.raw.split('/').next());
                meanings.push(event.raw);
            }
            entries.extend(layer);
        }
        Ok(Self { facts, is_live: machine.get().is_none(), machine, table, entries })
    }

    pub fn processor_name(&self) -> &str {
        self.facts.processor.name.as_deref().unwrap_or("an unnamed CPU")
    }

    /// None for a CPU that has only the kernel's generic events.
    pub fn table_name(&self) -> Option<&str> {
        self.table.name.as_deref()
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }

    pub fn entry(&self, name: &str) -> Option<&Entry> {
        self.entries.get(&key(name))
    }

    pub fn cpus(&self) -> &raddle_topology::CpuSet {
        &self.facts.cpus
    }

    pub(crate) fn machine(&self) -> Option<&Machine> {
        self.machine
            .get_or_init(|| Machine::live(Detail::Cpus, &self.facts.cpus, drop).ok())
            .as_ref()
    }

    /// Sockets are numbered as `raddle topo` shows them.
    pub(crate) fn socket_of(&self, cpu: u32) -> u32 {
        let position = |machine: &Machine| {
            machine.objects_of(Kind::Package).position(|socket| socket.cpus.contains(cpu))
        };
        self.machine().and_then(position).unwrap_or(0) as u32
    }

    pub fn has_core_pmu(&self) -> bool {
        self.cores().next().is_some()
    }

    pub(crate) fn cores(&self) -> impl Iterator<Item = &Pmu> {
        self.facts.pmus.iter().filter(|pmu| is_core(pmu))
    }

    /// The outer error is a mistake in `text`.
    pub fn look_up(&self, text: &str) -> Result<Listing, String> {
        let text = text.trim();
        let is_modifier = |parts: &(&str, &str)| {
            !parts.1.is_empty() && parts.1.bytes().all(|byte| b"uk".contains(&byte))
        };
        let (event, modifiers) = match text
            .rfind([':', '/'])
            .map(|at| (text[..=at].trim_end_matches(':'), &text[at + 1..]))
            .filter(is_modifier)
        {
            Some((event, modifiers)) => (event, Some(modifiers)),
            None => (text, None),
        };
        let mut listing = self.follow(event, 0, &mut 0)?;
        for (counter, modifiers) in
            listing.iter_mut().flatten().filter_map(|counter| Some((counter, modifiers?)))
        {
            (counter.code.excludes_user, counter.code.excludes_kernel) =
                (!modifiers.contains('u'), !modifiers.contains('k'));
        }
        Ok(listing)
    }

    fn follow(&self, text: &str, depth: usize, names: &mut usize) -> Result<Listing, String> {
        *names += 1;
        if depth > LONGEST_CHAIN_OF_NAMES || *names > MOST_NAMES {
            return Err(format!(
                "the event {} is defined by itself, or by too many others",
                quote(text)
            ));
        }
        if let Some(place) = text.strip_prefix("mem:") {
            let counter = Counter::breakpoint(place)
                .ok_or_else(|| format!("{} is not mem:ADDRESS[/LENGTH][:rwx]", quote(text)))?;
            return Ok(Ok(vec![counter]));
        }
        if let Some((pmu, terms)) = text.split_once('/') {
            let terms = terms
                .strip_suffix('/')
                .ok_or_else(|| format!("{} is not pmu/term=value/", quote(text)))?;
            // A table's event is known, so it is this kernel that lacks the term.
            return self.on_pmu(pmu.trim(), terms).or_else(|cause| {
                if depth > 0 {
                    Ok(Err(format!("this kernel does not have it: {cause}")))
                } else {
                    Err(cause)
                }
            });
        }
        let Some(entry) = self.entry(text) else {
            return match text
                .strip_prefix('r')
                .filter(|digits| u64::from_str_radix(digits, 16).is_ok())
            {
                Some(digits) => self.on_pmu("cpu", &format!("config=0x{digits}")),
                None => Err(match nearest(text, self.entries().map(|entry| entry.name.as_str())) {
                    Some(other) => {
                        format!("unknown event {}; did you mean `{other}`?", quote(text))
                    }
                    None => format!(
                        "unknown event {}; `raddle events` lists them, and --events-dir adds perf's tables",
                        quote(text)
                    ),
                }),
            };
        };
        if let Some(&(type_number, number, names)) = GENERIC
            .iter()
            .find(|generic| entry.meanings.is_empty() && generic.2.contains(&entry.name.as_str()))
        {
            let is_hybrid = self.cores().count() > 1;
            return Ok(match self.cores().next() {
                _ if type_number == PERF_TYPE_SOFTWARE => {
                    Ok(vec![Counter::software(number.into())])
                }
                Some(_) => Ok(self
                    .cores()
                    .map(|pmu| Counter::hardware(pmu, is_hybrid, number, names))
                    .collect()),
                None => Err(self.lack_of("cpu")),
            });
        }
        // A hybrid's small cores may be absent or switched off.
        let listings: Vec<_> = entry
            .meanings
            .iter()
            .map(|meaning| self.follow(meaning, depth + 1, names))
            .collect::<Result<_, _>>()?;
        let counters: Vec<_> = listings.iter().flatten().flatten().cloned().collect();
        Ok(if counters.is_empty() {
            listings.into_iter().next().unwrap_or(Err("this CPU does not have it".into()))
        } else {
            Ok(counters)
        })
    }

    fn on_pmu(&self, name: &str, terms: &str) -> Result<Listing, String> {
        let name = name.to_ascii_lowercase();
        let is_meant = |pmu: &&Pmu| {
            pmu.name == name
                || family(&pmu.name) == name
                || name == "cpu" && is_core(pmu) && !SMALL_CORES.contains(&pmu.name.as_str())
        };
        let mut counters = Vec::new();
        for pmu in self.facts.pmus.iter().filter(is_meant) {
            let counter = Counter::encode(pmu, terms)?;
            match &pmu.cpumask {
                Some(cpus) => counters.extend(cpus.iter().map(|cpu| Counter {
                    reach: Reach::Shared { cpu, socket: self.socket_of(cpu) },
                    ..counter.clone()
                })),
                None => counters.push(counter),
            }
        }
        Ok(if counters.is_empty() { Err(self.lack_of(&name)) } else { Ok(counters) })
    }

    pub(crate) fn lack_of(&self, pmu: &str) -> String {
        match (self.cores().next(), self.table.remedies.get(pmu)) {
            _ if !self.is_live && self.facts.pmus.is_empty() => "the input does not describe any PMU; `raddle topo capture` on that machine does".into(),
            (None, _) if pmu.starts_with("cpu") || self.table.remedies.contains_key(pmu) => {
                "there is no hardware PMU, as is usual in a virtual machine; have its host pass the PMU through, or use bare metal".into()
            }
            (_, Some(remedy)) => format!("the kernel shows no {pmu}; {remedy}"),
            _ => format!("the kernel shows no PMU {} in /sys/bus/event_source/devices", quote(pmu)),
        }
    }
}
