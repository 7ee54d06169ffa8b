//! `raddle topo`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};
use raddle_launch::Error;
use raddle_report::machine as report;
use raddle_topology::sysfs::Detail;
use raddle_topology::{Machine, file};
use serde_json::json;

use crate::common::{FINDINGS, INPUT_HELP, Json, Outcome, SUCCESS, complain, machine, print, save};

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    action: Option<Action>,
    #[arg(long, value_name = "SRC", help = INPUT_HELP, global = true)]
    input: Option<OsString>,
    #[arg(long, default_value = "text")]
    format: Format,
    /// Show every object and its number, with no repeats folded
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    json: Json,
}

#[derive(Subcommand)]
enum Action {
    /// Write a machine file, with the PMUs and without host names, serial numbers or addresses
    Capture {
        /// The file to write, or - for standard output
        file: PathBuf,
    },
    /// List what differs between two machines, and exit with 66 if anything does
    Diff {
        /// Anything that --input takes
        first: OsString,
        /// The same. Without it, the present machine
        second: Option<OsString>,
        #[command(flatten)]
        json: Json,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    /// A machine file
    Json,
    /// hwloc's format 2
    Xml,
    Svg,
}

impl Options {
    pub fn execute(self) -> Outcome {
        match &self.action {
            None => self.show(),
            Some(Action::Capture { file }) => {
                let machine = in_full(self.input.as_ref())?;
                save(file, |out| file::write(&machine, out)).map(|()| SUCCESS)
            }
            Some(Action::Diff { first, second, json }) => {
                diff([Some(first), second.as_ref().or(self.input.as_ref())], json)
            }
        }
    }

    fn show(&self) -> Outcome {
        let wants_json = matches!(self.format, Format::Json) || self.json.json.is_some();
        let machine = machine(
            self.input.as_deref(),
            if wants_json { Detail::Pmus } else { Detail::Devices },
        )?;
        print(|out| match self.format {
            _ if self.json.takes_stdout() => Ok(()),
            Format::Text => out.write_all(report::text(&machine, !self.all).as_bytes()),
            Format::Json => file::write(&machine, out),
            Format::Xml => raddle_topology_io::xml::write(&machine, out),
            Format::Svg => out.write_all(report::svg(&machine).as_bytes()),
        })?;
        self.json.json.iter().try_for_each(|path| save(path, |out| file::write(&machine, out)))?;
        Ok(SUCCESS)
    }
}

/// The present machine comes from the kernel, and only its measured figures from a file.
fn in_full(source: Option<&OsString>) -> Result<Machine, Error> {
    match source {
        Some(source) => machine(Some(source), Detail::Pmus),
        None => Machine::allowance()
            .and_then(|allowed| Machine::discover(Detail::Pmus, &allowed, complain))
            .map(Machine::with_measurements)
            .map_err(Error::Input),
    }
}

fn diff(sources: [Option<&OsString>; 2], json: &Json) -> Outcome {
    let machines = [&in_full(sources[0])?, &in_full(sources[1])?];
    let names = sources
        .map(|source| source.map_or("this machine".into(), |source| source.to_string_lossy()));
    let differences = report::differences(machines, [&names[0], &names[1]]);
    if !json.takes_stdout() {
        let text =
            if differences.is_empty() { "No differences.".into() } else { differences.join("\n") };
        print(|out| writeln!(out, "{text}"))?;
    }
    json.save("raddle-machine-diff", || json!({ "differences": differences }))?;
    Ok(if differences.is_empty() { SUCCESS } else { FINDINGS })
}
