//! One simulated run: its ranks, MPI and the platform put together.

mod timeline;

use std::sync::Arc;

use raddle_mpi::{Algorithms, Observer, Progress, Settings};
pub use raddle_mpi::{Failure, Outcome, Split};
use raddle_platform::Cluster;
pub use raddle_ranks::Program;
use raddle_ranks::Ranks;
pub use timeline::{Arrow, Slice, Timeline};

pub struct Simulation {
    pub program: Program,
    pub cluster: Cluster,
    pub measures_computation: bool,
    pub isolates_ranks: bool,
    pub keeps_timeline: bool,
}

pub struct Run {
    pub outcome: Outcome,
    pub platform: String,
    pub platform_description: String,
    /// The name of each rank's.
    pub hosts: Vec<String>,
    /// The least and the greatest that measured computation was multiplied by. None if it was off.
    pub compute_factors: Option<(f64, f64)>,
    /// Why each rank had a process of its own, if it had.
    pub reason_for_processes: Option<String>,
    pub timeline: Option<Timeline>,
    /// Why some of the ranks' output was lost.
    pub output_error: Option<std::io::Error>,
}

impl Simulation {
    /// The caller must have no other threads, and must start no programs afterwards.
    pub fn run(self, warn: &dyn Fn(String)) -> Result<Run, String> {
        let Self { program, cluster, measures_computation, isolates_ranks, keeps_timeline } = self;
        let mut algorithms = Algorithms::default();
        cluster
            .algorithms
            .iter()
            .try_for_each(|(collective, name)| algorithms.choose(collective, name))?;
        let compute_factors = measures_computation.then(|| compute_factors(&cluster, warn));
        let extremes = |factors: &Vec<f64>| {
            factors.iter().fold((f64::MAX, 0.0), |(least, most), &factor| {
                (factor.min(least), factor.max(most))
            })
        };
        let (platform, factor_range) = (&cluster.platform, compute_factors.as_ref().map(extremes));
        let hosts: Vec<String> =
            cluster.hosts.iter().map(|&host| platform.host_name(host)).collect();
        let (name, platform_description) = (platform.name().into(), platform.description().into());

        let progress = Arc::new(Progress::default());
        let shown = progress.clone();
        let ranks = Ranks::new(
            program,
            hosts.len() as u32,
            isolates_ranks.then(|| "--isolate was given".into()),
            Arc::new(move || format!("{:.6} s simulated", shown.seconds())),
        );
        let ranks = ranks.map_err(|error| format!("cannot prepare the ranks: {error}"))?;
        let timeline = keeps_timeline.then(|| timeline::Recorder::new(hosts.len()));
        let observer = timeline.as_ref().map(|timeline| timeline as &dyn Observer);
        let warn = &|warning| ranks.say(&format!("raddle: {warning}\n"));
        let outcome = raddle_mpi::simulate(
            &ranks,
            Settings { cluster, compute_factors, algorithms, observer, progress: &progress, warn },
        );
        let output_error = ranks.finish(outcome.failure.is_some()).err();
        Ok(Run {
            timeline: timeline.map(|timeline| timeline.finish(outcome.seconds)),
            outcome,
            platform: name,
            platform_description,
            hosts,
            compute_factors: factor_range,
            reason_for_processes: ranks.reason_for_processes().map(str::to_owned),
            output_error,
        })
    }
}

fn compute_factors(cluster: &Cluster, warn: &dyn Fn(String)) -> Vec<f64> {
    let platform = &cluster.platform;
    let mut hosts = cluster.hosts.clone();
    hosts.sort_unstable();
    if let Some(crowd) = hosts
        .chunk_by(|a, b| a == b)
        .find(|ranks| ranks.len() > platform.host_cores(ranks[0]) as usize)
    {
        let (name, cores) = (platform.host_name(crowd[0]), platform.host_cores(crowd[0]));
        warn(format!(
            "{} has more ranks ({}) than cores ({cores}). Sharing a core is not modelled: each rank computes as if it had one",
            name.escape_debug(),
            crowd.len()
        ));
    }
    let factor = |&host| {
        cluster.own_speed.zip(platform.host_speed(host)).map_or(1.0, |(ours, theirs)| ours / theirs)
    };
    cluster.hosts.iter().map(factor).collect()
}
