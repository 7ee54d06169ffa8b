//! `raddle report`.

use std::path::PathBuf;

use clap::ValueEnum;
use raddle_launch::Error;
use raddle_results::Saved;

use crate::common::{Json, Outcome, SUCCESS, save};

#[derive(clap::Args)]
pub struct Options {
    /// What --json saved, or a folder of `stat -o`. Two runs are compared, and the ranks of one are merged
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// [default: by the name of the output, or else text]
    #[arg(long)]
    format: Option<Format>,
    /// Write the report to this file
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Show every row and every thread in text
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    json: Json,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    /// One file that needs no network
    #[value(alias = "htm")]
    Html,
    Csv,
    /// The timeline, for ui.perfetto.dev
    #[value(alias = "json")]
    Perfetto,
}

impl Options {
    pub fn execute(self) -> Outcome {
        let named = self
            .output
            .extension()
            .and_then(|extension| Format::from_str(extension.to_str()?, true).ok());
        let format = self.format.or(named).unwrap_or(Format::Text);
        for written in [Some(&self.output), self.json.json.as_ref()].into_iter().flatten() {
            let is_it = |read: &PathBuf| {
                read.canonicalize()
                    .is_ok_and(|read| written.canonicalize().is_ok_and(|written| written == read))
            };
            if self.files.iter().any(is_it) {
                return Err(Error::Input(format!(
                    "{written:?} is a result to read, and would be replaced"
                )));
            }
        }
        match &raddle_analysis::runs(&self.files).map_err(Error::Input)?[..] {
            [(name, run)] => self.show(format, name, run),
            [first, second] => {
                self.compare(format, [first, second].map(|(name, run)| (&**name, run)))
            }
            runs => Err(Error::Input(format!(
                "these are {} runs, and only two can be compared",
                runs.len()
            ))),
        }
        .map(|()| SUCCESS)
    }

    fn write(&self, text: String) -> Result<(), Error> {
        save(&self.output, |out| out.write_all(text.as_bytes()))
    }

    fn show(&self, format: Format, name: &str, run: &Saved) -> Result<(), Error> {
        match format {
            _ if self.json.takes_stdout() && self.output == *"-" => {}
            Format::Text => self.write(raddle_report::text(run, self.all))?,
            Format::Html => self.write(raddle_report::html(run))?,
            Format::Csv => self.write(raddle_report::csv(run))?,
            Format::Perfetto => {
                let lack = || {
                    format!(
                        "{name} has no timeline; graph, sim, and stat of an OpenMP or MPI program save one"
                    )
                };
                let timeline = run.timeline().ok_or_else(|| Error::Input(lack()))?;
                save(&self.output, |out| raddle_report::timeline::perfetto(timeline, out))?
            }
        }
        self.json.save_result(run)
    }

    fn compare(&self, format: Format, runs: [(&str, &Saved); 2]) -> Result<(), Error> {
        let [(first, one), (second, other)] = runs.map(|(name, run)| (name, run.command()));
        if one != other {
            return Err(Error::Input(format!(
                "{first} is of raddle {one} and {second} of raddle {other}, so they cannot be compared"
            )));
        }
        let page = raddle_report::comparison(runs);
        self.write(match format {
            Format::Text if self.json.json.is_none() => {
                if self.all { page.with_all_rows() } else { page }.text()
            }
            Format::Html if self.json.json.is_none() => page.html_without_pictures(),
            Format::Csv if self.json.json.is_none() => page.csv(),
            _ => return Err(Error::Input("a comparison can only be text, HTML or CSV".into())),
        })
    }
}
