//! The findings of a check: as a compiler would print them, as JSON, and as SARIF.

mod json;
mod text;

use std::path::Path;

pub use json::{json, sarif};
use raddle_sim::check::{Location, Shortfall};
pub use text::text;

/// As short as the working directory makes it.
fn relative(file: &str) -> &str {
    let inside =
        std::env::current_dir().ok().and_then(|here| Path::new(file).strip_prefix(here).ok());
    inside.and_then(Path::to_str).unwrap_or(file)
}

/// For a place that has no line.
fn in_object(Location { object, offset, function, .. }: &Location) -> String {
    let file = object.rsplit('/').next().filter(|name| !name.is_empty()).unwrap_or("unknown code");
    match function {
        Some((name, into)) => format!("{file}: {name}+{into:#x}"),
        None => format!("{file}+{offset:#x}"),
    }
}

fn reason(shortfall: Shortfall) -> &'static str {
    match shortfall {
        Shortfall::Runs => "that is the limit of --max-runs",
        Shortfall::Time => "that took the time of --max-seconds",
        Shortfall::TooLarge => "a run has too many wildcards to follow",
        Shortfall::Unrepeatable => "the program did not repeat what it had done before",
        Shortfall::Unfinished => "a run did not come to an end",
        Shortfall::Interrupted => "it was interrupted",
    }
}
