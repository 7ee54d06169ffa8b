//! `raddle bench` with no kernel: its progress, and keeping its figures.

use std::fs::DirBuilder;
use std::io::{IsTerminal, stderr};
use std::mem::discriminant;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use raddle_kernels::{InstructionSet, Plan, Settings, Step, characterise};
use raddle_launch::{Error, Placement};
use raddle_results::bench::Bench;
use raddle_topology::{Description, Machine, file};

use crate::common::{complain, save, tell};

const SECONDS: f64 = 14.0;
const CLEAR_LINE: &str = "\r\x1b[K";

pub fn run(
    mut machine: Machine,
    placement: &Placement,
    set: Option<InstructionSet>,
    seconds: Option<f64>,
) -> Result<Bench, raddle_kernels::Error> {
    if placement.memory.is_some() {
        return Err("--mem needs a kernel; a characterisation places its own memory"
            .to_owned()
            .into());
    }
    if let Some(cpus) = placement.pinned_cpus() {
        let nodes = machine.allowed_nodes.clone();
        machine = machine.with_allowance(cpus, Some(&nodes));
    }
    let (plan, is_terminal) = (Plan::new(&machine, super::most_threads()), stderr().is_terminal());
    // A log gets a line only for each kind of step.
    let progress = |number: usize, step: &Step| {
        let line = format!("raddle: step {} of {}: {step}", number + 1, plan.steps.len());
        if is_terminal {
            tell(&format!("{CLEAR_LINE}{line}"));
        } else if number == 0 || discriminant(&plan.steps[number - 1]) != discriminant(step) {
            tell(&(line + "\n"));
        }
    };
    let openmp_child = || {
        let mut child = Command::new("/proc/self/exe");
        child.args(["bench", "time-runtime"]).arg(raddle_launch::runtime_library()?);
        Ok(child)
    };
    let seconds = seconds.unwrap_or(SECONDS);
    let settings = Settings { set, seconds, openmp_child: &openmp_child, progress: &progress };
    let bench = characterise(&machine, &plan, &settings);
    tell(if is_terminal { CLEAR_LINE } else { "" });
    bench
}

/// Stores the machine file for later commands, and writes it to `output`.
pub fn keep(facts: Description, output: Option<&Path>) -> Result<(), Error> {
    let machine = Machine::new(facts, drop).map_err(Error::Input)?;
    complain(match store(&machine) {
        Ok(path) => format!("the figures are stored in {}", path.display()),
        Err(cause) => format!("the figures are not stored for later commands: {cause}"),
    });
    output.map_or(Ok(()), |path| save(path, |out| file::write(&machine, out)))
}

fn store(machine: &Machine) -> Result<PathBuf, String> {
    let measured = machine.measured.as_ref().ok_or("there are none")?;
    if measured.instruction_set != InstructionSet::widest().name() {
        return Err(format!("{} is not the best that this CPU has", measured.instruction_set));
    }
    let path = machine
        .stored_path(measured.is_whole_machine)
        .ok_or("neither XDG_CACHE_HOME nor HOME names a folder")?;
    let folder = path.parent().unwrap_or(&path);
    // Libraries are loaded from beside it, and only if nobody else can write there.
    let created = DirBuilder::new().recursive(true).mode(0o755).create(folder);
    created.map_err(|error| format!("cannot create {}: {error}", folder.display()))?;
    save(&path, |out| file::write(machine, out)).map_err(|error| error.to_string())?;
    Ok(path)
}
