//! Which rank of a job this process is, by what its launcher has put in the environment.

use std::{env, fs};

use raddle_topology::{CpuSet, affinity};
use raddle_trace::census::parent_of;

/// The variables for the rank, the job's size, the rank on its node, and the ranks there. Slurm comes last, since
/// the others may have had their daemons started by it.
const LAUNCHERS: [[&str; 4]; 5] = [
    [
        "OMPI_COMM_WORLD_RANK",
        "OMPI_COMM_WORLD_SIZE",
        "OMPI_COMM_WORLD_LOCAL_RANK",
        "OMPI_COMM_WORLD_LOCAL_SIZE",
    ],
    [
        "MV2_COMM_WORLD_RANK",
        "MV2_COMM_WORLD_SIZE",
        "MV2_COMM_WORLD_LOCAL_RANK",
        "MV2_COMM_WORLD_LOCAL_SIZE",
    ],
    ["PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"],
    ["PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"],
    [SLURM_RANK, "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", SLURM_LAYOUT],
];
const SLURM_RANK: &str = "SLURM_PROCID";
const SLURM_LAYOUT: &str = "SLURM_STEP_TASKS_PER_NODE";
/// From here on, a step's number means a batch script or an interactive shell.
const SLURM_SPECIAL_STEPS: u32 = 0xffff_fff0;

#[derive(Clone, Copy)]
pub struct Rank {
    pub number: u32,
    pub of: Option<u32>,
    /// Its number on its node, and the ranks there.
    pub local: Option<(u32, u32)>,
    variable: &'static str,
}

/// What a rank has of the places that `--pin` names.
#[derive(Clone, Copy, PartialEq)]
pub enum Share {
    All,
    /// This one of so many.
    Part(u32, u32),
    /// The launcher has bound several ranks to the same CPUs, and does not say which.
    Unknown,
}

fn number(name: &str) -> Option<u32> {
    env::var(name).ok()?.trim().parse().ok()
}

/// From a list such as `4(x3),2`.
fn tasks_on_node(layout: &str, mut node: u32) -> Option<u32> {
    for item in layout.split(',') {
        let (tasks, nodes) =
            item.strip_suffix(')').and_then(|item| item.split_once("(x")).unwrap_or((item, "1"));
        match node.checked_sub(nodes.parse().ok()?) {
            Some(later) => node = later,
            None => return tasks.parse().ok(),
        }
    }
    None
}

impl Rank {
    pub fn of_this_process() -> Option<Self> {
        // A batch script has the job's variables too, as rank 0.
        let is_in_step = || number("SLURM_STEP_ID").is_some_and(|step| step < SLURM_SPECIAL_STEPS);
        let ranks = LAUNCHERS
            .iter()
            .filter(|names| names[0] != SLURM_RANK || is_in_step())
            .filter_map(|&[variable, of, local, locals]| {
                let locals = match locals {
                    SLURM_LAYOUT => env::var(locals)
                        .ok()
                        .and_then(|layout| tasks_on_node(&layout, number("SLURM_NODEID")?)),
                    _ => number(locals),
                };
                Some(Self {
                    number: number(variable)?,
                    of: number(of),
                    local: number(local).zip(locals).filter(|(local, locals)| local < locals),
                    variable,
                })
            });
        ranks.min_by_key(|rank| rank.local.is_none())
    }

    /// Whether it speaks for its node.
    pub fn is_first_on_node(&self) -> bool {
        self.local.map_or(self.number, |local| local.0) == 0
    }

    /// The CPUs that the launcher's own process may use within our cpuset. It is the first ancestor that is not of this rank.
    fn launchers_cpus(&self, own: &CpuSet) -> Option<CpuSet> {
        let mark = format!("{}={}", self.variable, self.number);
        let is_of_rank = |process: &u32| {
            let variables = fs::read(format!("/proc/{process}/environ")).unwrap_or_default();
            variables.split(|&byte| byte == 0).any(|variable| variable == mark.as_bytes())
        };
        let launcher =
            std::iter::successors(Some(std::os::unix::process::parent_id()), |&it| parent_of(it))
                .find(|process| !is_of_rank(process))?;
        // The kernel applies the cpuset to any mask that it is given.
        affinity::bind(&affinity::of_thread(launcher).ok()?).ok()?;
        let cpus = affinity::current();
        affinity::bind(own).and(cpus).ok()
    }

    /// `own` is this process's affinity mask. Without it, the rank is taken to be unbound.
    pub fn share(&self, own: Option<&CpuSet>) -> Share {
        let Some((local, locals @ 2..)) = self.local else { return Share::All };
        let is_unbound = self.variable == SLURM_RANK
            && env::var("SLURM_CPU_BIND_TYPE").is_ok_and(|how| how == "none");
        match own
            .filter(|_| !is_unbound)
            .and_then(|own| Some((own.len(), self.launchers_cpus(own)?.len())))
        {
            Some((own, all)) if own < all && own * locals as usize <= all => Share::All,
            Some((own, all)) if own < all => Share::Unknown,
            _ => Share::Part(local, locals),
        }
    }
}

#[test]
fn slurm_folds_nodes_that_are_alike() {
    assert_eq!(
        [0, 2, 3, 4].map(|node| tasks_on_node("4(x3),2", node)),
        [Some(4), Some(4), Some(2), None]
    );
}
