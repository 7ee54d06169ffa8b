//! The `raddle` command: arguments in, one call, output out.

// Rust's own start-up ignores `SIGPIPE` and reopens closed standard streams. A program that we
// start must find both as our caller left them.
#![no_main]

use std::ffi::{OsString, c_int};
use std::io::{Write, stderr, stdout};
use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use raddle_launch::{Error, Launch, OpenMp};

// With the unwinder linked in, each launch loads one shared library less.
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

/// Runs OpenMP programs on a faster runtime, without recompiling them
#[derive(Parser)]
#[command(name = "raddle", version)]
enum Command {
    /// Place a program and run it on raddle's OpenMP runtime
    Run {
        /// Bind thread N to the Nth CPU of a list such as 0-3,8
        #[arg(long, value_name = "CPUS")]
        pin: Option<String>,
        /// The OpenMP runtime to use
        #[arg(long, value_name = "RUNTIME", default_value = "raddle")]
        omp: Runtime,
        /// The program and its arguments
        #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// Lay out the libraries, for linking against them directly
    Install {
        /// The folder to put them under
        #[arg(long, value_name = "DIR")]
        prefix: PathBuf,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum Runtime {
    /// raddle's, wherever it can serve the program
    Raddle,
    /// The one that the program was built with
    Native,
}

#[unsafe(no_mangle)]
extern "C" fn main() -> c_int {
    execute(Command::parse()).map_or_else(
        |error| {
            complain(&error.to_string());
            error.exit_status()
        },
        |()| 0,
    )
}

fn execute(command: Command) -> Result<(), Error> {
    match command {
        Command::Run { pin, omp, command } => {
            let openmp = match omp {
                Runtime::Raddle => OpenMp::Raddle,
                Runtime::Native => OpenMp::Native,
            };
            match (Launch { command: &command, pin: pin.as_deref(), openmp }).exec(complain)? {}
        }
        Command::Install { prefix } => {
            let folder = raddle_launch::install(&prefix)?;
            writeln!(stdout(), "Installed the OpenMP runtime in {}", folder.display())
                .map_err(|source| Error::Write { path: "standard output".into(), source })
        }
    }
}

fn complain(message: &str) {
    // There is nowhere left to report a failure to.
    let _ = stderr().write_all(format!("raddle: {message}\n").as_bytes());
}
