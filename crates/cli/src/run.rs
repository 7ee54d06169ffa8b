//! `raddle run`.

use std::ffi::OsString;

use clap::ValueEnum;
use raddle_launch::{Launch, OpenMp};
use raddle_topology::sysfs::Detail;
use serde_json::json;

use crate::common::{INPUT_HELP, Json, Outcome, Placing, SUCCESS, complain, machine, print};

// How a program is started, or what it would be started on.
#[derive(clap::Args)]
pub struct Launching {
    #[command(flatten)]
    pub placing: Placing,
    /// The OpenMP runtime to use
    #[arg(long, value_name = "RUNTIME", default_value = "raddle")]
    pub omp: Runtime,
    /// Show what would be done, and run nothing
    #[arg(long)]
    pub dry_run: bool,
    #[arg(long, value_name = "SRC", help = INPUT_HELP, requires = "dry_run")]
    pub input: Option<OsString>,
}

#[derive(clap::Args)]
#[command(mut_arg("json", |json| json.requires("dry_run")))]
pub struct Options {
    #[command(flatten)]
    launching: Launching,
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
        if self.launching.dry_run {
            return self.preview();
        }
        let placement = self.launching.placing.here()?;
        match (Launch {
            command: &self.command,
            placement: &placement,
            openmp: self.launching.omp.into(),
        })
        .exec(|line| complain(line.into()))? {}
    }

    fn preview(&self) -> Outcome {
        let machine = machine(self.launching.input.as_deref(), Detail::Devices)?;
        let placing = &self.launching.placing;
        let placement =
            if self.launching.input.is_some() { placing.on(&machine) } else { placing.here() }?;
        // It is the quota only where it is below the affinity mask.
        let parallelism = std::thread::available_parallelism().map(usize::from).ok();
        let quota = parallelism
            .filter(|&cpus| self.launching.input.is_none() && cpus < machine.allowed_cpus.len());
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
