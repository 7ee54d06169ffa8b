//! The machine as a collection of CPU sets. Objects nest by inclusion; no order of levels is assumed.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::CpuSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Package,
    NumaNode,
    /// A data or unified cache of the given level.
    Cache(u8),
    Core,
    Thread,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    pub kind: Kind,
    pub cpus: CpuSet,
}

#[derive(Debug)]
pub struct Machine {
    objects: Vec<Object>,
    paths: BTreeMap<u32, Vec<u32>>,
}

impl Machine {
    /// Builds the model of `cpus` from the objects that group them.
    pub fn new(cpus: &CpuSet, groups: impl IntoIterator<Item = Object>) -> Self {
        let threads =
            cpus.iter().map(|cpu| Object { kind: Kind::Thread, cpus: CpuSet::from_iter([cpu]) });
        let mut objects: Vec<Object> = groups
            .into_iter()
            .map(|group| Object { cpus: group.cpus.intersection(cpus), ..group })
            .filter(|group| !group.cpus.is_empty())
            .chain(threads)
            .collect();

        objects.sort_by_key(|object| (Reverse(object.cpus.len()), object.kind));
        let mut paths = BTreeMap::<u32, Vec<u32>>::new();
        for object in &objects {
            for cpu in object.cpus.iter() {
                paths.entry(cpu).or_default().extend(object.cpus.first());
            }
        }
        objects.sort_by_key(|object| object.cpus.first().map(|cpu| &paths[&cpu]));
        Self { objects, paths }
    }

    /// The objects of one kind, with neighbours in the hierarchy next to each other.
    pub fn objects(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.objects.iter().filter(move |object| object.kind == kind)
    }

    /// The outermost cache of each CPU. On a hybrid machine they may be of different levels.
    pub fn last_level_caches(&self) -> impl Iterator<Item = &Object> {
        let caches = || self.objects.iter().filter(|object| matches!(object.kind, Kind::Cache(_)));
        let mut outermost = BTreeMap::new();
        for cache in caches() {
            for cpu in cache.cpus.iter() {
                let known = outermost.entry(cpu).or_insert(cache.kind);
                *known = cache.kind.max(*known);
            }
        }
        caches().filter(move |cache| cache.cpus.iter().any(|cpu| outermost[&cpu] == cache.kind))
    }

    /// The objects around `cpu`, outermost first, each named by its lowest CPU. The longer the
    /// start that two paths share, the closer their CPUs are. An unknown CPU has an empty path.
    pub fn path(&self, cpu: u32) -> &[u32] {
        self.paths.get(&cpu).map_or(&[], Vec::as_slice)
    }
}
