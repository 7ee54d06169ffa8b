//! `raddle places`.

use std::ffi::OsString;

use clap::ValueEnum;
use raddle_launch::{Error, openmp_places};
use raddle_topology::CpuSet;
use raddle_topology::places::{Place, Resolver, detail_for};
use serde_json::json;

use crate::common::{INPUT_HELP, Json, Outcome, SUCCESS, machine, print};

#[derive(clap::Args)]
pub struct Options {
    /// A CPU list, or an expression of LIKWID (S0:0-3), hwloc (package:1.core:0-3) or OpenMP (cores)
    #[arg(value_name = "EXPR", required = true)]
    expression: Vec<String>,
    #[arg(long, value_name = "SRC", help = INPUT_HELP)]
    input: Option<OsString>,
    #[arg(long, default_value = "list")]
    format: Format,
    #[command(flatten)]
    json: Json,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// The CPUs, with commas between them
    List,
    /// A value for OMP_PLACES
    #[value(alias = "openmp")]
    Omp,
    /// A value for srun's --cpu-bind, with a mask for each place
    Slurm,
}

impl Options {
    pub fn execute(self) -> Outcome {
        let expression = self.expression.join(" ");
        let machine = machine(self.input.as_deref(), detail_for([&*expression]))?;
        let places = Resolver::strict(&machine.allowed_cpus, &|| &machine).resolve(&expression);
        let places = places.map_err(|fault| Error::Input(fault.to_string()))?;
        let line = match self.format {
            Format::List => {
                places.iter().flatten().map(u32::to_string).collect::<Vec<_>>().join(",")
            }
            Format::Omp => openmp_places(&places),
            Format::Slurm => {
                format!("mask_cpu:{}", places.iter().map(slurm_mask).collect::<Vec<_>>().join(","))
            }
        };
        if !self.json.takes_stdout() {
            print(|out| writeln!(out, "{line}"))?;
        }
        self.json.save("raddle-places", || json!({ "places": places }))?;
        Ok(SUCCESS)
    }
}

fn slurm_mask(place: &Place) -> String {
    let words = CpuSet::from_iter(place.iter().copied()).to_words();
    let digits: String = words.iter().rev().map(|word| format!("{word:08x}")).collect();
    format!("0x{}", digits.trim_start_matches('0'))
}
