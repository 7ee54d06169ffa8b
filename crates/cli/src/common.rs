//! What the commands share: statuses, `--input`, `--json` and the standard streams.

use std::ffi::OsStr;
use std::io::{self, BufWriter, Write, stderr, stdout};
use std::path::{Path, PathBuf};

use raddle_launch::Error;
use raddle_topology::Machine;
use raddle_topology::sysfs::Detail;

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
pub struct Json {
    /// Write the result to this file as JSON too
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
}

impl Json {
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
    let failure = |source| Error::Write { path: path.into(), source };
    let mut contents = Vec::new();
    write(&mut contents).map_err(failure)?;
    // A name for an open stream may lead to a regular file, which is not ours to replace.
    let is_stream = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"]
        .iter()
        .any(|name| path.starts_with(name));
    if is_stream || path.exists() && !path.is_file() {
        return std::fs::write(path, contents).map_err(failure);
    }
    raddle_launch::write_whole(&path.canonicalize().unwrap_or(path.into()), &contents, 0o666)
}

pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
    let mut out = BufWriter::with_capacity(1 << 16, stdout().lock());
    write(&mut out)
        .and_then(|()| out.flush())
        .map_err(|source| Error::Write { path: "standard output".into(), source })
}

pub fn complain(message: String) {
    // There is nowhere left to report a failure to.
    let _ = stderr().write_all(format!("raddle: {message}\n").as_bytes());
}
