//! A result in a file, under a format name and a version.

use std::io::{self, Write};
use std::path::Path;

use raddle_text::Text;
use serde::{Deserialize, Serialize};

use crate::bench::Bench;
use crate::check::Check;
use crate::graph::Graph;
use crate::sim::Sim;
use crate::sweep::Sweep;
use crate::{Stat, Timeline};

const VERSION: u64 = 1;
const PREFIX: &str = "raddle-";

#[derive(Serialize)]
struct Document<'a> {
    format: String,
    version: u64,
    #[serde(flatten)]
    result: &'a Saved,
}

#[derive(Deserialize)]
struct Header {
    format: Option<String>,
    version: Option<u64>,
}

macro_rules! results {
    ($($kind:ident $command:literal),*) => {
        #[derive(Serialize)]
        #[serde(untagged)]
        pub enum Saved { $($kind(Box<$kind>),)* }

        $(impl From<$kind> for Saved {
            fn from(result: $kind) -> Self {
                Self::$kind(result.into())
            }
        })*

        impl Saved {
            const COMMANDS: &[&str] = &[$($command),*];

            /// The one that made it.
            pub fn command(&self) -> &'static str {
                match self { $(Self::$kind(_) => $command,)* }
            }

            fn of_command(command: &str, json: &str) -> Option<serde_json::Result<Self>> {
                match command {
                    $($command => Some(serde_json::from_str(json).map(Self::$kind)),)*
                    _ => None,
                }
            }
        }
    };
}

results!(Stat "stat", Graph "graph", Sim "sim", Sweep "sweep", Check "check", Bench "bench");

impl Saved {
    pub fn timeline(&self) -> Option<&Timeline> {
        match self {
            Self::Stat(stat) => stat.activity.as_ref(),
            Self::Graph(graph) => graph.activity.as_ref(),
            Self::Sim(sim) => sim.activity.as_ref(),
            _ => None,
        }
    }

    fn document(&self) -> Document<'_> {
        Document { format: format!("{PREFIX}{}", self.command()), version: VERSION, result: self }
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut *out, &self.document())?;
        writeln!(out)
    }

    /// On one line, for when there are thousands.
    pub fn write_compactly(&self, out: &mut dyn Write) -> io::Result<()> {
        serde_json::to_writer(&mut *out, &self.document())?;
        writeln!(out)
    }

    /// The error names the file.
    pub fn read(path: &Path) -> Result<Self, String> {
        let text = Text::read(path)?;
        Self::parse(&text.content).map_err(|cause| format!("{}: {cause}", text.name))
    }

    pub fn parse(json: &str) -> Result<Self, String> {
        let explain = |error: serde_json::Error| match error.is_eof() {
            true => format!("the result is cut off at line {}", error.line()),
            false => format!("the result is malformed: {error:.300}", error = error.to_string()),
        };
        let foreign = || {
            format!("it is not a result that --json of raddle {} wrote", Self::COMMANDS.join(", "))
        };
        if !json.trim_start().starts_with('{') {
            return Err(foreign());
        }
        // The header comes first, since a newer body may not parse.
        let Header { format, version } = serde_json::from_str(json).map_err(explain)?;
        let command =
            format.as_deref().and_then(|format| format.strip_prefix(PREFIX)).ok_or_else(foreign)?;
        let result = match version {
            Some(VERSION) => {
                Self::of_command(command, json).ok_or_else(foreign)?.map_err(explain)?
            }
            Some(newer @ 2..) => {
                return Err(format!(
                    "it is a result of version {newer}, from a newer raddle; this one reads version {VERSION}"
                ));
            }
            _ => return Err("the result has no valid \"version\"".into()),
        };
        let is_whole = match &result {
            Self::Stat(stat) => stat.is_consistent(),
            Self::Graph(graph) => graph.outline.is_consistent(),
            _ => true,
        };
        if is_whole && result.timeline().is_none_or(Timeline::is_consistent) {
            Ok(result)
        } else {
            Err("the result is malformed: its lists do not fit each other".into())
        }
    }
}
