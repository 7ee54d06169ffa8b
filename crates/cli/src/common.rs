//! What the commands share: statuses, `--input`, `--json` and the standard streams.

use std::ffi::OsStr;
use std::io::{self, BufWriter, Write, stderr, stdout};
use std::path::{Path, PathBuf};

use raddle_launch::{Error, Placement, Rank, Share, without_write_signals};
use raddle_results::Saved;
use raddle_topology::places::detail_for;
use raddle_topology::sysfs::Detail;
use raddle_topology::{CpuSet, Machine};

/// The exit status.
pub type Outcome = Result<i32, Error>;

pub const SUCCESS: i32 = 0;
pub const FINDINGS: i32 = 66;

pub const INPUT_HELP: &str = "Use this machine instead of the present one: a captured root \
    (folder or tar archive), hwloc XML, a machine file, or a description such as 'package:2 core:8 pu:2'";

pub fn machine(input: Option<&OsStr>, detail: Detail) -> Result<Machine, Error> {
    let machine = match input {
        Some(source) => raddle_topology_io::load(source, detail, complain),
        None => Machine::allowance().and_then(|allowed| Machine::live(detail, &allowed, complain)),
    };
    machine.map_err(Error::Input)
}

#[derive(clap::Args)]
pub struct Placing {
    /// Give thread N the Nth place of an expression such as 0-3,8 or S0:0-3 or gpu:0.core:all
    #[arg(short = 'C', long, value_name = "EXPR")]
    pin: Option<String>,
    /// Give this rank all those places, and not its share among the ranks of the node
    #[arg(long, requires = "pin")]
    no_split: bool,
    /// Where pages come from: local, or bind, prefer or interleave with optional :NODES
    #[arg(long, value_name = "POLICY")]
    mem: Option<String>,
}

impl Placing {
    fn share(&self, own_cpus: Option<&CpuSet>) -> Share {
        Rank::of_this_process()
            .filter(|_| self.pin.is_some() && !self.no_split)
            .map_or(Share::All, |rank| rank.share(own_cpus))
    }

    /// On another machine.
    pub fn on(&self, machine: &Machine) -> Result<Placement, Error> {
        Placement::resolve(
            self.pin.as_deref(),
            self.mem.as_deref(),
            &machine.allowed_cpus,
            self.share(None),
            || machine.clone(),
        )
    }

    /// It reads the machine only if it must.
    pub fn here(&self) -> Result<Placement, Error> {
        let allowed = Machine::allowance().map_err(Error::Input)?;
        Placement::resolve(
            self.pin.as_deref(),
            self.mem.as_deref(),
            &allowed,
            self.share(Some(&allowed)),
            || {
                machine(None, detail_for(self.pin.iter().chain(&self.mem).map(String::as_str)))
                    .unwrap_or_else(|error| std::process::exit(status_of(Err(error))))
            },
        )
    }
}

#[derive(clap::Args)]
pub struct Json {
    /// Write the result to this file as JSON too
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
}

impl Json {
    /// Then nothing else may go there, or it would not parse.
    pub fn takes_stdout(&self) -> bool {
        self.json.as_ref().is_some_and(|path| path == "-")
    }

    pub fn save_result(&self, result: &Saved) -> Result<(), Error> {
        self.json.iter().try_for_each(|path| save(path, |out| result.write(out)))
    }

    /// `fields` must make an object.
    pub fn save(
        &self,
        format: &str,
        fields: impl FnOnce() -> serde_json::Value,
    ) -> Result<(), Error> {
        self.json.as_deref().map_or(Ok(()), |path| {
            let mut document = fields();
            (document["format"], document["version"]) = (format.into(), 1.into());
            save(path, |out| writeln!(out, "{document:#}"))
        })
    }
}

/// A regular file is replaced whole or not at all. `-` is standard output.
pub fn save(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Error> {
    if path == Path::new("-") {
        return print(write);
    }
    let mut contents = Vec::new();
    write(&mut contents).map_err(Error::writing(path))?;
    if is_stream(path) {
        return std::fs::write(path, contents).map_err(Error::writing(path));
    }
    raddle_launch::write_whole(&path.canonicalize().unwrap_or(path.into()), &contents, 0o666)
}

/// A name for an open stream may lead to a regular file, which is not ours to replace.
pub fn is_stream(path: &Path) -> bool {
    let names = ["-", "/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"];
    names.iter().any(|name| path.starts_with(name))
        || path.exists() && !path.is_file() && !path.is_dir()
}

/// Fails if [`save`] is bound to.
pub fn check_destination(path: &Path) -> Result<(), Error> {
    if is_stream(path) {
        Ok(())
    } else {
        raddle_launch::check_writable(&path.canonicalize().unwrap_or(path.into()))
    }
}

pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
    let mut out = BufWriter::with_capacity(1 << 16, stdout().lock());
    write(&mut out)
        .and_then(|()| out.flush())
        .map_err(|source| Error::Write { path: "standard output".into(), source })
}

/// On standard error, as the other stream is the program's.
pub fn tell(text: &str) {
    // There is nowhere left to report a failure to, and it must not cost the result or the program's status.
    let _ = without_write_signals(|| stderr().write_all(text.as_bytes()));
}

pub fn complain(message: String) {
    tell(&format!("raddle: {message}\n"));
}

/// A failure to save a result is ours to end with only if the program has had none.
pub fn unless_failed(has_failed: bool, saved: Result<(), Error>) -> Result<(), Error> {
    match saved {
        Err(error) if has_failed => complain(error.to_string()),
        saved => saved?,
    }
    Ok(())
}

/// Says what went wrong, if anything did.
pub fn status_of(outcome: Outcome) -> i32 {
    outcome.unwrap_or_else(|error| {
        complain(error.to_string());
        error.exit_status()
    })
}
