//! What `--pin` and `--mem` ask for.

use std::cell::LazyCell;

use raddle_topology::memory::Policy;
use raddle_topology::places::{Place, Resolver};
use raddle_topology::{CpuSet, Machine, affinity};

use crate::{Error, Share};

pub struct Placement {
    /// Empty without `--pin`.
    pub(crate) places: Vec<CpuSet>,
    /// All the CPUs that the program may use.
    pub(crate) cpus: CpuSet,
    pub memory: Option<Policy>,
    pub warning: Option<String>,
    /// With one node, every policy comes to the same.
    has_choice_of_nodes: bool,
}

/// Each rank gets as many places, which are neighbours in the machine, in the order in which they were named.
fn part(
    places: Vec<CpuSet>,
    nth: usize,
    ranks: usize,
    machine: &Machine,
) -> Result<Vec<CpuSet>, Error> {
    if places.len() < ranks {
        let places = raddle_text::words::count(places.len(), "place");
        return Err(Error::Input(format!(
            "--pin: the {ranks} ranks of this node cannot share {places}; name more, or give each rank its own with --no-split"
        )));
    }
    let mut numbered: Vec<_> = places.into_iter().enumerate().collect();
    numbered.sort_by_key(|(_, place)| place.first().and_then(|cpu| machine.lineage(cpu).next()));
    let (start, length) = (nth * numbered.len() / ranks, numbered.len() / ranks);
    let mut own: Vec<_> = numbered.drain(start..start + length).collect();
    own.sort_by_key(|&(number, _)| number);
    Ok(own.into_iter().map(|(_, place)| place).collect())
}

impl Placement {
    /// `machine` is read only for what cannot be told from `allowed`.
    pub fn resolve(
        pin: Option<&str>,
        memory: Option<&str>,
        allowed: &CpuSet,
        share: Share,
        machine: impl FnOnce() -> Machine,
    ) -> Result<Self, Error> {
        let machine = LazyCell::new(machine);
        let places =
            pin.map(|text| Resolver::strict(allowed, &|| &machine).resolve(text)).transpose();
        let places = places.map_err(|fault| Error::Input(format!("--pin: {fault}")))?;
        let mut places: Vec<CpuSet> = places.into_iter().flatten().map(CpuSet::from_iter).collect();
        let mut warning = None;
        match share {
            Share::Part(nth, ranks) if pin.is_some() => {
                places = part(places, nth as usize, ranks as usize, &machine)?
            }
            Share::Unknown if places.len() > 1 => {
                places = vec![CpuSet::union_of(&places)];
                warning = Some(format!(
                    "the launcher has bound several ranks to CPUs {}, so their threads are not pinned within those; bind each rank to its own cores, or to none",
                    places[0]
                ));
            }
            _ => {}
        }
        let cpus = if places.is_empty() { allowed.clone() } else { CpuSet::union_of(&places) };
        let memory = memory.map(|text| Policy::parse(text, &machine, &cpus)).transpose();
        let memory = memory.map_err(|fault| Error::Input(format!("--mem: {fault}")))?;
        Ok(Self {
            has_choice_of_nodes: memory.is_some() && machine.nodes.len() > 1,
            places,
            cpus,
            memory,
            warning,
        })
    }

    /// Empty without `--pin`.
    pub fn places(&self) -> &[CpuSet] {
        &self.places
    }

    /// None without `--pin`.
    pub fn pinned_cpus(&self) -> Option<&CpuSet> {
        (!self.places.is_empty()).then_some(&self.cpus)
    }

    /// Confines this process, and so the program that it becomes.
    pub(crate) fn apply(&self) -> Result<(), Error> {
        if !self.places.is_empty() {
            affinity::bind(&self.cpus).map_err(|error| {
                Error::Input(format!("cannot bind to CPUs {}: {error}", self.cpus))
            })?;
        }
        match self.memory.as_ref().map(|policy| (policy, policy.apply())) {
            Some((policy, Err(error))) if self.has_choice_of_nodes => {
                Err(Error::Input(format!("cannot set the memory policy {policy}: {error}")))
            }
            _ => Ok(()),
        }
    }
}

/// Places as a value for `OMP_PLACES`.
pub fn openmp_places(places: &[Place]) -> String {
    let braced = |place: &Place| {
        format!("{{{}}}", place.iter().map(u32::to_string).collect::<Vec<_>>().join(","))
    };
    places.iter().map(braced).collect::<Vec<_>>().join(",")
}
