//! What `raddle sim` and `raddle check` share: the cluster, the program, and `smpirun`'s spellings.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use raddle_launch::{Error, Wishes};
use raddle_platform::{Cluster, Request};
use raddle_sim::{Program, Subject};

use crate::common::complain;

/// How `smpirun` and `mpiexec` spell our options.
const SPELLINGS: [(&str, &str); 6] = [
    ("-np", "--ranks"),
    ("-platform", "--platform"),
    ("-hostfile", "--hostfile"),
    ("-machinefile", "--hostfile"),
    ("-replay", "--replay"),
    ("-ppn", "--ranks-per-node"),
];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Compute {
    /// It takes the time that it takes here, scaled by the speeds
    Measured,
    /// It takes no time, and runs repeat exactly
    Off,
}

/// Where ranks go, unless an option says.
#[derive(Clone, Copy, PartialEq)]
pub enum Packing {
    AsThePlatformSays,
    ToANode(u32),
    /// Unless a platform is named.
    OneNode,
}

#[derive(Args)]
pub struct Hosting {
    #[arg(long, value_name = "FILE", help = platform_help())]
    platform: Option<OsString>,
    /// The hosts to put the ranks on
    #[arg(long, value_name = "FILE")]
    hostfile: Option<PathBuf>,
    /// Put this many ranks on each node
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    ranks_per_node: Option<u32>,
    /// One of SimGrid's settings
    #[arg(long, value_name = "NAME:VALUE")]
    pub cfg: Vec<String>,
    /// Give each rank a process of its own, for debuggers and sanitizers
    #[arg(long)]
    isolate: bool,
}

fn platform_help() -> String {
    let names: Vec<_> = raddle_platform::shipped().map(|(name, _)| name).collect();
    format!("The cluster: a TOML file, SimGrid's XML, or one of {}", names.join(", "))
}

/// Rewrites what follows the command from `smpirun`'s way to ours. Unless `--` says that they are the
/// program's, it takes settings from after the program too.
pub fn respell<Options: Args>(arguments: &mut [OsString]) {
    let options = Options::augment_args(clap::Command::new(""));
    let takes_value = |word: &str| {
        let is_it = |option: &&clap::Arg| {
            word.strip_prefix("--") == option.get_long() && word.starts_with("--")
        };
        word == "-n"
            || options
                .get_arguments()
                .find(is_it)
                .is_some_and(|option| option.get_action().takes_values())
    };
    let mut next = 0;
    while let Some(word) =
        arguments.get(next).and_then(|word| word.to_str()).filter(|word| word.starts_with('-'))
    {
        let word = SPELLINGS
            .iter()
            .find(|spelling| spelling.0 == word)
            .map_or(word, |spelling| spelling.1)
            .to_owned();
        if word == "--" {
            return;
        }
        let length = 1 + usize::from(takes_value(&word));
        (arguments[next], next) = (word.into(), next + length);
    }
    if let Some(command) = arguments.get_mut(next..) {
        command.sort_by_key(|word| !word.as_encoded_bytes().starts_with(b"--cfg="));
    }
}

impl Hosting {
    pub fn cluster(
        &self,
        ranks: Option<u32>,
        threads: Option<u32>,
        packing: Packing,
    ) -> Result<Cluster, Error> {
        let usual = match packing {
            Packing::AsThePlatformSays => None,
            Packing::ToANode(each) => Some(each),
            Packing::OneNode => {
                ranks.filter(|_| self.platform.is_none() && self.hostfile.is_none())
            }
        };
        let request = Request {
            platform: self.platform.as_deref(),
            hostfile: self.hostfile.as_deref(),
            ranks,
            ranks_per_node: self.ranks_per_node.or(usual),
            threads,
            settings: &self.cfg,
        };
        raddle_platform::load(&request, complain).map_err(Error::Input)
    }

    pub fn ranks_on_a_node(&self, threads: u32) -> Result<u32, Error> {
        let request = Request {
            platform: self.platform.as_deref(),
            ranks: Some(1),
            settings: &self.cfg,
            ..Request::default()
        };
        let cluster = raddle_platform::load(&request, drop).map_err(Error::Input)?;
        Ok(self.ranks_per_node.unwrap_or(cluster.ranks_to_a_node(threads)))
    }

    pub fn program(
        &self,
        command: &[OsString],
        folds_from: Option<u64>,
        wishes: Wishes,
    ) -> Result<Subject, Error> {
        let wishes = Wishes { folds_memory: folds_from.is_some(), ..wishes };
        let (path, environment) = raddle_launch::with_simulated_mpi(command, wishes, complain)?;
        let (arguments, libraries) = (command.into(), &raddle_mpi_table::Abi::LIBRARIES);
        let program = Program { path, arguments, environment, libraries, folds_from };
        Ok(Subject::Program { program, isolates_ranks: self.isolate })
    }
}
