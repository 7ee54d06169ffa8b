//! SimGrid's network models, and its way of writing values by message size.

use crate::units::{Quantity, number};
use crate::{BySize, Costs, Model, Overhead};
use raddle_text::{choose, quote};

pub const CROSS_TRAFFIC: f64 = 0.05;

/// SMPI's published calibration: a size, and the factors of latency and bandwidth above it.
const CALIBRATION: [(u64, f64, f64); 9] = [
    (0, 2.01467, 0.812084),
    (257, 1.95341, 0.338112),
    (732, 1.9503, 0.341987),
    (1426, 1.61075, 0.608902),
    (3484, 1.88101, 0.77493),
    (5776, 2.18796, 1.08739),
    (9376, 2.59299, 0.58729),
    (15424, 3.48845, 0.697866),
    (65472, 11.6436, 0.940694),
];

#[derive(Clone, Copy, PartialEq)]
pub enum NetworkModel {
    Smpi,
    Lv08,
    Cm02,
}

impl NetworkModel {
    pub fn parse(name: &str) -> Result<Self, String> {
        choose("model", name, &[("SMPI", Self::Smpi), ("LV08", Self::Lv08), ("CM02", Self::Cm02)])
            .map_err(|_| format!("{} is not modelled; raddle has SMPI, LV08 and CM02", quote(name)))
    }

    /// As smpirun has it when nothing else is set.
    pub fn model(self) -> Model {
        let (latency_factor, bandwidth_factor, weight_s) = match self {
            Self::Smpi => (
                above(1.0, CALIBRATION.map(|(size, latency, _)| (size, latency)).into()),
                above(1.0, CALIBRATION.map(|(size, _, bandwidth)| (size, bandwidth)).into()),
                8775.0,
            ),
            Self::Lv08 => (BySize::always(13.01), BySize::always(0.97), 20537.0),
            Self::Cm02 => (BySize::always(1.0), BySize::always(1.0), 0.0),
        };
        let costs =
            Costs { latency_factor, bandwidth_factor, detached_below: 65_536, ..Costs::bare() };
        Model {
            costs: costs.on_both_paths(),
            weight_s: Some(weight_s),
            tcp_gamma: Some(4_194_304.0),
            cross_traffic: CROSS_TRAFFIC,
            envelope_bytes: 16,
            clock_step: 1e-8,
            test_step: 1e-4,
            probe_step: 1e-4,
        }
    }
}

/// In SimGrid a value holds above its size, and not at it.
fn above<T: Copy>(first: T, steps: Vec<(u64, T)>) -> BySize<T> {
    BySize::from_steps(
        first,
        steps.into_iter().map(|(size, value)| (size.saturating_add(1), value)),
    )
}

/// `size:values;size:values`, sorted by size.
fn steps<T>(
    text: &str,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<Vec<(u64, T)>, String> {
    let step = |step: &str| {
        let cause = || format!("{} is not `size:value`", quote(step));
        let (size, values) = step.split_once(':').ok_or_else(cause)?;
        Ok((number(size)? as u64, parse(values)?))
    };
    let listed = text.split(';').filter(|step| !step.trim().is_empty());
    let mut steps = listed.map(step).collect::<Result<Vec<_>, String>>()?;
    steps.sort_by_key(|step| step.0);
    Ok(steps)
}

/// One factor, or `size:factor;...`.
pub fn factors(text: &str, parse: fn(&str) -> Result<f64, String>) -> Result<BySize<f64>, String> {
    match text.contains(':') {
        true => Ok(above(1.0, steps(text, parse)?)),
        false => parse(text).map(BySize::always),
    }
}

/// `size:seconds:seconds per byte;...`. The smallest size's values also hold below it.
pub fn overheads(text: &str) -> Result<BySize<Overhead>, String> {
    let steps = steps(text, |values| {
        let times: Vec<_> =
            values.split(':').map(|time| Quantity::Time.parse(time)).collect::<Result<_, _>>()?;
        Ok(Overhead { seconds: times[0], seconds_per_byte: times.get(1).copied().unwrap_or(0.0) })
    })?;
    Ok(above(steps.first().map(|step| step.1).unwrap_or_default(), steps))
}
