//! `raddle run`.

use std::ffi::OsString;

use clap::ValueEnum;
use raddle_launch::{Launch, OpenMp};
use raddle_topology::sysfs::Detail;
use serde_json::json;

use crate::common::{INPUT_HELP, Json, Outcome, Placing, SUCCESS, complain, machine, print};

#[derive(clap::Args)]
#[command(mut_arg("json", |json| json.requires("dry_run")))]
pub struct Options {
    #[command(flatten)]
    placing: Placing,
    /// The OpenMP runtime to use
    #[arg(long, value_name = "RUNTIME", default_value = "raddle")]
    omp: Runtime,
    /// Show where the threads would run, and run nothing
    #[arg(long)]
    dry_run: bool,
    #[arg(long, value_name = "SRC", help = INPUT_HELP, requires = "dry_run")]
    input: Option<OsString>,
    #[command(flatten)]
    json: Json,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required_unless_present = "dry_run", trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Runtime {
    /// raddle's, wherever it can serve the program
    Raddle,
    /// The one that the program was built with
    Native,
}

impl From<Runtime> for OpenMp {
    fn from(runtime: Runtime) -> Self {
        match runtime {
            Runtime::Raddle => Self::Raddle,
            Runtime::Native => Self::Native,
        }
    }
}

impl Options {
    pub fn execute(self) -> Outcome {
        if self.dry_run {
            return self.preview();
        }
        let placement = self.placing.here()?;
        match (Launch { command: &self.command, placement: &placement, openmp: self.omp.into() })
            .exec(|line| complain(line.into()))? {}
    }

    fn preview(&self) -> Outcome {
        let machine = machine(self.input.as_deref(), Detail::Devices)?;
        let placement = self.placing.on(&machine)?;
        // It is the quota only where it is below the affinity mask.
        let parallelism = std::thread::available_parallelism().map(usize::from).ok();
        let quota =
            parallelism.filter(|&cpus| self.input.is_none() && cpus < machine.allowed_cpus.len());
        let preview = placement.preview(&machine, quota.unwrap_or(usize::MAX));
        let memory = placement.memory.as_ref();
        print(|out| {
            write!(out, "{}", raddle_report::machine::placement(&machine, &preview.threads, memory))
        })?;
        self.json.save("raddle-placement", || {
            json!({ "threads": preview.threads, "memory": memory.map(ToString::to_string), "warnings": preview.warnings })
        })?;
        preview.warnings.into_iter().for_each(complain);
        Ok(SUCCESS)
    }
}
