//! `raddle run`.

use std::ffi::OsString;

use clap::ValueEnum;
use raddle_launch::{Error, Launch, OpenMp, Placement};
use raddle_topology::Machine;
use raddle_topology::sysfs::Detail;
use serde_json::json;

use crate::common::{INPUT_HELP, Json, Outcome, SUCCESS, complain, machine, print};

#[derive(clap::Args)]
#[command(mut_arg("json", |json| json.requires("dry_run")))]
pub struct Options {
    /// Give thread N the Nth place of an expression such as 0-3,8 or S0:0-3 or gpu:0.core:all
    #[arg(long, value_name = "EXPR")]
    pin: Option<String>,
    /// Where pages come from: local, or bind, prefer or interleave with optional :NODES
    #[arg(long, value_name = "POLICY")]
    mem: Option<String>,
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
enum Runtime {
    /// raddle's, wherever it can serve the program
    Raddle,
    /// The one that the program was built with
    Native,
}

impl Options {
    pub fn execute(self) -> Outcome {
        if self.dry_run {
            return self.preview();
        }
        let allowed = Machine::allowance().map_err(Error::Input)?;
        let placement =
            Placement::resolve(self.pin.as_deref(), self.mem.as_deref(), &allowed, || {
                machine(None, Detail::Devices).unwrap_or_else(|error| {
                    complain(error.to_string());
                    std::process::exit(error.exit_status())
                })
            })?;
        let openmp = match self.omp {
            Runtime::Raddle => OpenMp::Raddle,
            Runtime::Native => OpenMp::Native,
        };
        match (Launch { command: &self.command, placement: &placement, openmp })
            .exec(|line| complain(line.into()))? {}
    }

    fn preview(&self) -> Outcome {
        let machine = machine(self.input.as_deref(), Detail::Devices)?;
        let placement = Placement::resolve(
            self.pin.as_deref(),
            self.mem.as_deref(),
            &machine.allowed_cpus,
            || machine.clone(),
        )?;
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
