//! `raddle bench`.

mod characterise;
mod network;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use raddle_counters::{Catalog, allow_many_files};
use raddle_kernels::{Bed, InstructionSet, Job, Kernel, openmp, spread, tiers};
use raddle_launch::{Error, Placement};
use raddle_results::Saved;
use raddle_results::bench::Bench;
use raddle_text::units::{parse_seconds, parse_size};
use raddle_text::words::count;
use raddle_topology::sysfs::Detail;
use raddle_topology::{CpuSet, Machine};

use crate::common::{FINDINGS, Json, Outcome, Placing, SUCCESS};
use crate::common::{check_destination, complain, machine, print, save};
use crate::events::Tables;

const KERNEL_SECONDS: f64 = 0.2;
/// Counters that take turns need many of them.
const VALIDATION_SECONDS: f64 = 0.5;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub struct Options {
    #[command(subcommand)]
    action: Option<Action>,
    /// load, store, copy, stream, triad, peakflops, peakflops_sp or latency. With _mem, as in
    /// triad_mem, stores are streaming. Without a kernel, the machine is characterised
    #[arg(value_name = "KERNEL", group = "job")]
    kernels: Vec<String>,
    /// Of all arrays and threads together, such as 24kB, 32KiB or 2GB [default: one for each level]
    #[arg(short, long, value_name = "BYTES", value_delimiter = ',', value_parser = parse_size)]
    #[arg(requires = "kernels", conflicts_with = "validate")]
    size: Vec<u64>,
    /// Run so many threads, as far apart as they go [default: 1]
    #[arg(short = 'n', long, value_name = "N", requires = "job", conflicts_with = "pin")]
    threads: Option<NonZeroUsize>,
    #[command(flatten)]
    placing: Placing,
    /// sse2, avx2, avx512 or neon [default: the fastest for each kernel and size]
    #[arg(long, value_name = "SET", value_parser = InstructionSet::named)]
    isa: Option<InstructionSet>,
    /// How long to measure each kernel and size, or the whole machine [default: 0.2, or 14]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time: Option<f64>,
    /// Run kernels of known FLOPs and bytes under this group, and exit with 66 if it miscounts
    #[arg(long, value_name = "GROUP", group = "job", conflicts_with = "svg")]
    validate: Option<String>,
    #[command(flatten)]
    tables: Tables,
    /// Write the machine file, with the figures, to this file too
    #[arg(short, long, value_name = "FILE", conflicts_with = "job")]
    output: Option<PathBuf>,
    /// Draw the plots in this file
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    #[command(flatten)]
    json: Json,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Under mpiexec or srun: time messages through the site's MPI, and fit a platform to them
    Network(network::Options),
    /// The child of a characterisation
    #[command(hide = true)]
    TimeRuntime { library: PathBuf, seconds: f64, teams: Vec<u32> },
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    parse_seconds(text)
        .or(text.parse().ok())
        .filter(|seconds| (0.001..=3600.0).contains(seconds))
        .ok_or("expected 0.001 to 3600 seconds")
}

/// Within the affinity mask and the CPU quota.
fn most_threads() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

impl Options {
    pub fn execute(self) -> Outcome {
        if let Some(Action::Network(options)) = &self.action {
            return options.execute();
        }
        if let Some(Action::TimeRuntime { library, seconds, teams }) = &self.action {
            let lines = openmp::serve(library, *seconds, teams).map_err(Error::Input)?;
            return print(|out| out.write_all(lines.as_bytes())).map(|()| SUCCESS);
        }
        let destinations = || [&self.json.json, &self.svg, &self.output].into_iter().flatten();
        destinations().try_for_each(|path| check_destination(path))?;
        let machine = machine(None, Detail::Pmus)?.with_measured(None);
        let placement = self.placing.on(&machine)?;
        let bench = match self.measure(machine, &placement) {
            Ok(bench) => bench,
            Err(raddle_kernels::Error::Refused(cause)) => return Err(Error::Input(cause)),
            Err(wrong) => {
                complain(wrong.to_string());
                return Ok(FINDINGS);
            }
        };
        let is_refuted = bench.validation.as_ref().is_some_and(|it| !it.is_confirmed());
        let (svg, facts) = (raddle_report::bench::svg(&bench), bench.machine.clone());
        let result = Saved::from(bench);
        if !destinations().any(|path| path == Path::new("-")) {
            print(|out| out.write_all(raddle_report::text(&result, false).as_bytes()))?;
        }
        if let Some(facts) = facts.filter(|facts| facts.measured.is_some()) {
            characterise::keep(facts, self.output.as_deref())?;
        }
        self.svg.iter().try_for_each(|path| save(path, |out| out.write_all(svg.as_bytes())))?;
        self.json.save_result(&result)?;
        Ok(if is_refuted { FINDINGS } else { SUCCESS })
    }

    fn measure(
        &self,
        machine: Machine,
        placement: &Placement,
    ) -> Result<Bench, raddle_kernels::Error> {
        if self.kernels.is_empty() && self.validate.is_none() {
            return characterise::run(machine, placement, self.isa, self.time);
        }
        let places = self.places(&machine, placement)?;
        // With one node, every policy comes to the same.
        let memory = placement.memory.as_ref().filter(|_| machine.nodes.len() > 1);
        let bed = Bed { machine: &machine, places: &places, memory, set: self.isa };
        // All are checked before any is run.
        let (jobs, seconds) = (self.jobs(bed)?, self.time.unwrap_or(KERNEL_SECONDS));
        let results = jobs.iter().map(|job| job.time(seconds)).collect::<Result<_, _>>()?;
        let validate = |group: &String| {
            // No program is started, so the old limit is not needed again.
            let _ = allow_many_files();
            let catalog = Catalog::live(&self.tables.events_dir, true)?;
            raddle_kernels::validate(bed, &catalog, group, self.time.unwrap_or(VALIDATION_SECONDS))
        };
        let validation = self.validate.as_ref().map(validate).transpose()?;
        Ok(Bench { results, validation, machine: Some((*machine).clone()) })
    }

    fn places(&self, machine: &Machine, placement: &Placement) -> Result<Vec<CpuSet>, String> {
        if !placement.places().is_empty() {
            return Ok(placement.places().to_vec());
        }
        let (threads, most) = (self.threads.map_or(1, usize::from), most_threads());
        if threads > most {
            let cpus = count(most, "CPU");
            return Err(format!(
                "--threads {threads}: the affinity mask and the quota allow {cpus}"
            ));
        }
        Ok(spread(machine, &machine.allowed_cpus)
            .into_iter()
            .take(threads)
            .map(CpuSet::single)
            .collect())
    }

    fn jobs<'a>(&self, bed: Bed<'a>) -> Result<Vec<Job<'a>>, raddle_kernels::Error> {
        let mut jobs = Vec::new();
        for name in self.kernels.iter().flat_map(|list| list.split(',')) {
            let (kernel, set) = Kernel::parse(name)?;
            let mut sizes = self.size.clone();
            if sizes.is_empty() {
                let levels = if matches!(kernel, Kernel::PeakFlops(_)) { 1 } else { usize::MAX };
                let tiers = tiers(bed.machine, &CpuSet::union_of(bed.places));
                sizes.extend(tiers.iter().take(levels).map(|tier| tier.bytes));
            }
            for bytes in sizes {
                jobs.push(Job::new(Bed { set: set.or(bed.set), ..bed }, kernel, bytes)?);
            }
        }
        Ok(jobs)
    }
}
