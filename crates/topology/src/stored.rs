//! The machine files that `raddle bench` keeps for its user.
//!
//! Nodes of many types may share a home folder, so a file is named after the hardware. Figures
//! from a part of a machine are named after that part too, and never replace the whole's.

use std::env;
use std::fs::File;
use std::path::PathBuf;

use crate::{Description, Machine, Measurements, TOPOLOGY_VARIABLE, file};

/// raddle's folder among the user's caches.
pub fn cache_folder() -> Option<PathBuf> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let caches = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))?;
    Some(caches.join("raddle"))
}

/// FNV-1a, since `std`'s hash may change between releases.
fn digest(text: &str) -> u64 {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    text.bytes().fold(0xcbf2_9ce4_8422_2325, step)
}

impl Machine {
    /// Where figures belong that were measured on the whole of it, or under its allowance.
    pub fn stored_path(&self, is_whole_machine: bool) -> Option<PathBuf> {
        // Memory counts in coarse steps, since its size differs a little from boot to boot.
        let bytes: f64 = self.nodes.iter().map(|node| node.bytes.unwrap_or(0) as f64).sum();
        let mut name =
            format!("{:016x}", digest(&format!("{} {:.0}", self.hardware(), 3.0 * bytes.log2())));
        if !is_whole_machine {
            let allowance = format!("{} {}", self.allowed_cpus, self.allowed_nodes);
            name += &format!("-{:016x}", digest(&allowance));
        }
        Some(cache_folder()?.join("machines").join(name + ".json"))
    }

    /// The present machine with its figures: the user's own, or else those of the site's file.
    /// They must be of the same hardware, and cover all that is allowed now.
    pub fn with_measurements(self) -> Self {
        let site = env::var_os(TOPOLOGY_VARIABLE).map(PathBuf::from);
        let paths = [self.stored_path(true), self.stored_path(false), site];
        let found = paths.into_iter().flatten().find_map(|path| {
            let stored = file::read(File::open(path).ok()?).ok()?;
            self.figures_of(stored)
        });
        self.with_measured(found)
    }

    fn figures_of(&self, stored: Description) -> Option<Measurements> {
        let stored = Self::new(stored, drop).ok()?;
        let mut nodes = self.nodes.iter().zip(&stored.nodes);
        let is_alike = stored.hardware() == self.hardware()
            && nodes.all(|(own, other)| own.has_about_the_memory_of(other));
        stored.measured.clone().filter(|measured| is_alike && measured.cover(self))
    }

    fn hardware(&self) -> String {
        let nodes: Vec<_> = self.nodes.iter().map(|node| (node.id, &node.local_cpus)).collect();
        let objects: Vec<_> =
            self.objects.iter().map(|object| (object.kind, &object.cpus, object.cache)).collect();
        serde_json::to_string(&(&self.processor, nodes, objects)).unwrap_or_default()
    }
}
