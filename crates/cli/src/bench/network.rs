//! `raddle bench network`.

use std::path::{Path, PathBuf};

use raddle_calibration::{Job, Node, PlatformFile, table};
use raddle_launch::{Error, Rank};
use raddle_text::words::percent;
use raddle_topology::sysfs::Detail;
use raddle_topology::{Machine, file};

use crate::common::{
    Outcome, SUCCESS, check_destination, complain, is_stream, machine, print, save, tell,
};

const USUAL_SPREAD: f64 = 0.25;

#[derive(clap::Args)]
pub struct Options {
    /// The platform to write. If it exists, only the paths that this run measures change
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Measure only this path, node or network, even if MPI thinks that the ranks take the other
    #[arg(long, value_name = "PATH", value_parser = path_named)]
    path: Option<raddle_platform::Path>,
    /// The MPI library [default: the launcher's]
    #[arg(long, value_name = "LIBRARY")]
    mpi: Option<PathBuf>,
    /// How long to measure each path
    #[arg(long, value_name = "SECONDS", value_parser = super::seconds, default_value = "10")]
    time: f64,
}

fn path_named(name: &str) -> Result<raddle_platform::Path, String> {
    use raddle_platform::Path::{Network, Node};
    raddle_text::choose("path", name, &[("node", Node), ("network", Network)])
}

impl Options {
    pub fn execute(&self) -> Outcome {
        let launched = Rank::of_this_process().and_then(|rank| rank.of);
        let Some(job) = Job::join(self.mpi.as_deref(), launched).map_err(Error::Input)? else {
            return Ok(SUCCESS);
        };
        let output = self.output.as_deref();
        let stored = output.filter(|path| !is_stream(path));
        let mut platform = stored.map_or(Ok(PlatformFile::default()), earlier_platform)?;
        let machine_path = stored.map(|path| path.with_extension("machine.json"));
        let machine = whole_node()?;
        let file = machine_path.as_deref().and_then(|path| path.file_name()?.to_str());
        let node =
            Node { cores: raddle_platform::cores_of(&machine), file: file.map(String::from) };
        platform.describe_nodes(&node, job.node_count());

        for (path, partner) in job.partners(self.path) {
            complain(format!(
                "timing ranks 0 and {partner} through {}",
                job.library_path().display()
            ));
            let calibration = job.calibrate(path, partner, self.time);
            match output.is_some_and(is_stream) {
                true => tell(&table(&calibration)),
                false => print(|out| out.write_all(table(&calibration).as_bytes()))?,
            }
            if calibration.spread() > USUAL_SPREAD {
                let spread = percent(calibration.spread());
                complain(format!(
                    "the times vary by {spread}; give each rank an idle core of its own"
                ));
            }
            platform.set(&calibration, &node);
        }
        if let Some(path) =
            machine_path.as_deref().filter(|_| file.is_some() && platform.machine() == file)
        {
            save(path, |out| file::write(&machine, out))?;
            if machine.measured.is_none() {
                complain(format!(
                    "{} has no speeds; to add them, run `raddle bench` on a node first",
                    path.display()
                ));
            }
        }
        output
            .iter()
            .try_for_each(|path| save(path, |out| out.write_all(platform.text().as_bytes())))?;
        Ok(SUCCESS)
    }
}

fn earlier_platform(path: &Path) -> Result<PlatformFile, Error> {
    check_destination(path)?;
    if !path.exists() {
        return Ok(PlatformFile::default());
    }
    PlatformFile::read(path).map_err(|cause| {
        Error::Input(format!(
            "{cause}\n  The file is left as it is. Mend it, or give -o another name"
        ))
    })
}

/// All of it, although the launcher may have bound this rank to one core.
fn whole_node() -> Result<Machine, Error> {
    let own = machine(None, Detail::Pmus)?;
    let cpus = own.cpus.clone();
    Ok(own.with_allowance(&cpus, None).with_measurements())
}
