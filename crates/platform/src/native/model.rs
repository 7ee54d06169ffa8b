//! The model of a platform file. Its defaults describe an interconnect that bypasses the kernel.

use toml::Spanned;

use super::file::{File, Range, Size, Time};
use crate::{BySize, Costs, Model, Overhead};
use raddle_text::Text;

const EAGER_LIMIT: u64 = 16 << 10;
/// A message past the eager limit waits for a request and a reply.
const RENDEZVOUS_TRIPS: f64 = 3.0;
const PAYLOAD_SHARE: f64 = 0.95;
const OVERHEAD: Overhead = Overhead { seconds: 100e-9, seconds_per_byte: 0.0 };
const CLOCK_STEP: f64 = 25e-9;
const POLL_STEP: f64 = 250e-9;

pub fn model(text: &Text, file: &File) -> Result<Model, String> {
    let keys = &file.model;
    let network = costs(text, keys.eager_limit, keys.in_order, &keys.sizes)?;
    let node = match &file.nodes.get_ref().model {
        Some(own) => costs(text, own.eager_limit, own.in_order, &own.sizes)?,
        None => network.clone(),
    };
    Ok(Model {
        costs: [network, node],
        weight_s: None,
        tcp_gamma: None,
        cross_traffic: 0.0,
        envelope_bytes: 0,
        clock_step: seconds(keys.clock_step, CLOCK_STEP),
        test_step: seconds(keys.test_step, POLL_STEP),
        probe_step: seconds(keys.probe_step, POLL_STEP),
    })
}

fn costs(
    text: &Text,
    eager_limit: Option<Size>,
    is_in_order: bool,
    sizes: &[Spanned<Range>],
) -> Result<Costs, String> {
    let mut ranges: Vec<(u64, &Range)> = Vec::new();
    for range in sizes {
        let from = range.get_ref().from.map_or(0, |size| size.0 as u64);
        if ranges.last().is_some_and(|last| last.0 >= from) {
            return Err(
                text.mistake(range.span().start, "`from` must grow from each range to the next")
            );
        }
        ranges.push((from, range.get_ref()));
    }
    let eager_below = eager_limit.map_or(EAGER_LIMIT, |size| size.0 as u64).saturating_add(1);
    let latency_factor = match ranges.iter().any(|range| range.1.latency_factor.is_some()) {
        true => by_size(&ranges, 1.0, |range, last| range.latency_factor.map_or(last, |f| f.0)),
        false => BySize(vec![(0, 1.0), (eager_below, RENDEZVOUS_TRIPS)]),
    };
    let send_overhead = by_size(&ranges, OVERHEAD, |range, last| {
        overhead(range.send_overhead, range.send_overhead_per_byte, last)
    });
    let exchange_overhead = by_size(&ranges, Overhead::default(), |range, last| {
        overhead(range.exchange_overhead, range.exchange_overhead_per_byte, last)
    });
    let exchanges_cost = exchange_overhead.0.iter().any(|step| step.1 != Overhead::default());
    Ok(Costs {
        latency_factor,
        bandwidth_factor: by_size(&ranges, PAYLOAD_SHARE, |range, last| {
            range.bandwidth_factor.map_or(last, |factor| factor.0)
        }),
        is_in_order,
        eager_below,
        detached_below: eager_below,
        isend_overhead: send_overhead.clone(),
        send_overhead,
        receive_overhead: by_size(&ranges, OVERHEAD, |range, last| {
            overhead(range.receive_overhead, range.receive_overhead_per_byte, last)
        }),
        exchange_overhead: exchanges_cost.then_some(exchange_overhead),
    })
}

/// Each range's value is made from its keys and the value before it.
fn by_size<T: Copy>(
    ranges: &[(u64, &Range)],
    first: T,
    next: impl Fn(&Range, T) -> T,
) -> BySize<T> {
    let mut last = first;
    let steps = ranges.iter().map(|&(from, range)| {
        last = next(range, last);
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
