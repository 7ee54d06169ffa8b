//! The machine that this process runs on, under its present allowance.

use std::env;
use std::fs::File;
use std::path::Path;

use crate::sysfs::{self, Detail};
use crate::{CpuSet, Folder, Machine, affinity, file, memory};

/// Names a machine file that spares a large machine its discovery.
pub const TOPOLOGY_VARIABLE: &str = "RADDLE_TOPOLOGY";

impl Machine {
    /// From the site's machine file if that matches, and otherwise from the kernel.
    pub fn live(detail: Detail, allowed: &CpuSet, warn: impl Fn(String)) -> Result<Self, String> {
        if let Some(path) = env::var_os(TOPOLOGY_VARIABLE).filter(|path| !path.is_empty()) {
            match Self::from_site_file(Path::new(&path), detail) {
                Ok(machine) => {
                    return Ok(machine.with_allowance(allowed, memory::allowed_nodes().as_ref()));
                }
                Err(cause) => {
                    warn(format!("ignoring {TOPOLOGY_VARIABLE}={}: {cause}", path.display()))
                }
            }
        }
        Self::discover(detail, allowed, warn)
    }

    /// From the kernel. Without `/sys`, the machine is just the allowed CPUs.
    pub fn discover(
        detail: Detail,
        allowed: &CpuSet,
        warn: impl FnOnce(String),
    ) -> Result<Self, String> {
        let mut facts = sysfs::describe(&Folder::live()?, detail);
        if facts.cpus.is_empty() {
            facts.cpus = allowed.clone();
            facts.nodes.iter_mut().for_each(|node| node.local_cpus = allowed.clone());
        }
        Ok(Self::new(facts, warn)?.with_allowance(allowed, memory::allowed_nodes().as_ref()))
    }

    /// The CPUs that [`Self::live`] should take as allowed, for a thread that is not yet bound.
    pub fn allowance() -> Result<CpuSet, String> {
        affinity::current().map_err(|error| format!("cannot read the affinity mask: {error}"))
    }

    fn from_site_file(path: &Path, detail: Detail) -> Result<Self, String> {
        let mut facts = file::read(File::open(path).map_err(|error| error.to_string())?)?;
        facts.pmus.retain(|_| detail >= Detail::Pmus);
        facts.devices.retain(|_| detail >= Detail::Devices);
        // Whoever captured it has heard of its contradictions.
        let machine = Self::new(facts, drop)?;
        match sysfs::mismatch(&Folder::live()?, &machine, detail) {
            Some(what) => Err(format!("it does not match this machine's {what}")),
            None => Ok(machine),
        }
    }
}
