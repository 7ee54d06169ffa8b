//! `raddle events`.

use std::ffi::OsString;
use std::path::PathBuf;

use raddle_counters::{Catalog, Plan, Request, Scope};
use raddle_launch::Error;
use raddle_report::stat::{events_json, events_text, groups_text};
use raddle_text::is_same_word;
use raddle_topology::sysfs::Detail;

use crate::common::{INPUT_HELP, Json, Outcome, SUCCESS, machine, print};

#[derive(clap::Args)]
#[command(mut_arg("json", |json| json.num_args(0..=1).default_missing_value("-")))]
pub struct Options {
    /// Events to encode, or groups to show the events of; without any, all are listed
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    #[arg(long, value_name = "SRC", help = INPUT_HELP)]
    input: Option<OsString>,
    #[command(flatten)]
    tables: Tables,
    #[command(flatten)]
    json: Json,
}

#[derive(clap::Args)]
pub struct Tables {
    /// Add the events of this folder: Linux perf's JSON tables, or tables in raddle's format
    #[arg(long, value_name = "DIR")]
    pub events_dir: Vec<PathBuf>,
}

impl Options {
    pub fn execute(self) -> Outcome {
        let catalog = match &self.input {
            Some(source) => {
                Catalog::of(machine(Some(source), Detail::Pmus)?, &self.tables.events_dir)
            }
            None => Catalog::live(&self.tables.events_dir, true),
        };
        let catalog = catalog.map_err(Error::Input)?;
        let (mut groups, mut events) = (Plan::survey(&catalog).map_err(Error::Input)?, Vec::new());
        let mut names = Vec::new();
        for name in &self.names {
            if groups.iter().any(|group| is_same_word(&group.0.name, name)) {
                let request = Request { groups: vec![name.clone()], events: Vec::new() };
                let plan = Plan::new(&catalog, &request, &Scope::Threads).map_err(Error::Input)?;
                names.extend(
                    plan.groups[0].events.iter().map(|&event| plan.events[event].name.clone()),
                );
            } else {
                names.push(name.clone());
            }
        }
        if self.names.is_empty() {
            let listings = catalog.entries().filter_map(|entry| {
                Some((entry.name.clone(), Ok(catalog.look_up(&entry.name).ok()?.ok()?)))
            });
            events.extend(listings);
        } else {
            groups.retain(|group| self.names.iter().any(|name| is_same_word(&group.0.name, name)));
        }
        for name in names {
            events.push((name.clone(), catalog.look_up(&name).map_err(Error::Input)?));
        }
        if !self.json.takes_stdout() {
            let groups = if groups.is_empty() {
                String::new()
            } else {
                groups_text(&catalog, &groups) + "\n"
            };
            print(|out| write!(out, "{groups}{}", events_text(&catalog, &events)))?;
        }
        self.json.save("raddle-events", || events_json(&events, &groups)).map(|()| SUCCESS)
    }
}
