//! `raddle install`, with the manual pages and completions that the options give.

use std::io;
use std::path::PathBuf;

use clap::{Args, Command};
use clap_complete::Shell;
use clap_mangen::Man;
use raddle_launch::Error;

use crate::common::{Outcome, SUCCESS, print};

const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "share/bash-completion/completions/raddle"),
    (Shell::Zsh, "share/zsh/site-functions/_raddle"),
    (Shell::Fish, "share/fish/vendor_completions.d/raddle.fish"),
];

#[derive(Args)]
pub struct Options {
    /// The folder to put them under
    #[arg(long, value_name = "DIR")]
    prefix: PathBuf,
}

fn add_pages(command: &Command, files: &mut Vec<(String, Vec<u8>)>) -> io::Result<()> {
    let (page, mut text) = (Man::new(command.clone()), Vec::new());
    page.render(&mut text)?;
    files.push((format!("share/man/man1/{}", page.get_filename()), text));
    command
        .get_subcommands()
        .filter(|inner| !inner.is_hide_set())
        .try_for_each(|inner| add_pages(inner, files))
}

impl Options {
    pub fn execute(self, command: Command) -> Outcome {
        let (mut command, mut files) = (command.disable_help_subcommand(true), Vec::new());
        command.build();
        add_pages(&command, &mut files).map_err(Error::writing(&self.prefix))?;
        for (shell, path) in COMPLETIONS {
            let mut text = Vec::new();
            clap_complete::generate(shell, &mut command, "raddle", &mut text);
            files.push((path.into(), text));
        }
        let folder = raddle_launch::install(&self.prefix, &files)?;
        print(|out| {
            writeln!(
                out,
                "Installed the OpenMP runtime, the MPI simulator and libraddle in {}",
                folder.display()
            )
        })?;
        Ok(SUCCESS)
    }
}
