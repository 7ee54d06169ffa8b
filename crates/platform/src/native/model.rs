//! The model of a platform file. Its defaults describe an interconnect that bypasses the kernel.

use super::file::{self, Costs, Time};
use crate::{BySize, Model, Overhead};
use raddle_text::Text;

const EAGER_LIMIT: u64 = 16 << 10;
/// A message past the eager limit waits for a request and a reply.
const RENDEZVOUS_TRIPS: f64 = 3.0;
const PAYLOAD_SHARE: f64 = 0.95;
const OVERHEAD: Overhead = Overhead { seconds: 100e-9, seconds_per_byte: 0.0 };
const CLOCK_STEP: f64 = 25e-9;
const POLL_STEP: f64 = 250e-9;

pub fn model(text: &Text, keys: &file::Model) -> Result<Model, String> {
    let mut ranges: Vec<(u64, &Costs)> = Vec::new();
    for costs in &keys.sizes {
        let from = costs.get_ref().from.map_or(0, |size| size.0 as u64);
        if ranges.last().is_some_and(|last| last.0 >= from) {
            return Err(
                text.mistake(costs.span().start, "`from` must grow from each range to the next")
            );
        }
        ranges.push((from, costs.get_ref()));
    }
    let eager_below = keys.eager_limit.map_or(EAGER_LIMIT, |size| size.0 as u64).saturating_add(1);
    let latency_factor = match ranges.iter().any(|range| range.1.latency_factor.is_some()) {
        true => by_size(&ranges, 1.0, |costs, last| costs.latency_factor.map_or(last, |f| f.0)),
        false => BySize(vec![(0, 1.0), (eager_below, RENDEZVOUS_TRIPS)]),
    };
    let send_overhead = by_size(&ranges, OVERHEAD, |costs, last| {
        overhead(costs.send_overhead, costs.send_overhead_per_byte, last)
    });
    Ok(Model {
        latency_factor,
        bandwidth_factor: by_size(&ranges, PAYLOAD_SHARE, |costs, last| {
            costs.bandwidth_factor.map_or(last, |factor| factor.0)
        }),
        weight_s: None,
        tcp_gamma: None,
        cross_traffic: 0.0,
        envelope_bytes: 0,
        eager_below,
        detached_below: eager_below,
        isend_overhead: send_overhead.clone(),
        send_overhead,
        receive_overhead: by_size(&ranges, OVERHEAD, |costs, last| {
            overhead(costs.receive_overhead, costs.receive_overhead_per_byte, last)
        }),
        clock_step: seconds(keys.clock_step, CLOCK_STEP),
        test_step: seconds(keys.test_step, POLL_STEP),
        probe_step: seconds(keys.probe_step, POLL_STEP),
    })
}

/// Each range's value is made from its keys and the value before it.
fn by_size<T: Copy>(
    ranges: &[(u64, &Costs)],
    first: T,
    next: impl Fn(&Costs, T) -> T,
) -> BySize<T> {
    let mut last = first;
    let steps = ranges.iter().map(|&(from, costs)| {
        last = next(costs, last);
        (from, last)
    });
    BySize::from_steps(first, steps)
}

fn overhead(fixed: Option<Time>, per_byte: Option<Time>, last: Overhead) -> Overhead {
    Overhead {
        seconds: seconds(fixed, last.seconds),
        seconds_per_byte: seconds(per_byte, last.seconds_per_byte),
    }
}

pub fn seconds(time: Option<Time>, default: f64) -> f64 {
    time.map_or(default, |time| time.0)
}
