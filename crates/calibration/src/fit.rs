//! From measured times to the simulator's model.
//!
//! The simulator gives a lone message `send + latency + bytes / bandwidth + receive`, with the two
//! overheads only if it is eager, and adds the exchange overhead if its rank is busy with another.
//! Each term is a line in each range of sizes. So the fit splits each measured time into those terms,
//! and joins each term's values at neighbouring sizes.

use raddle_platform::Overhead;

use crate::survey::{Point, Survey};

/// The least part of a message's time that is left to the wire, and of that to the bandwidth.
const LEAST_SHARE: f64 = 0.05;
/// A stream is held up by the wire if a message takes so many times what either rank spends on it.
const WIRE_BOUND: f64 = 1.5;
/// A range is halved, up to so many times, while it misses a time at its ends by more than this.
const MOST_HALVINGS: u32 = 3;
const TOLERANCE: f64 = 0.02;

/// The terms of a message's time, from a size up.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub from: u64,
    pub wire: Overhead,
    pub send: Overhead,
    pub receive: Overhead,
    pub exchange: Overhead,
}

pub struct Fit {
    pub eager_limit: u64,
    /// Of the smallest message on the wire, and the best bytes a second. Factors are relative to them.
    pub latency: f64,
    pub bandwidth: f64,
    pub ranges: Vec<Range>,
}

/// Seconds at one size.
#[derive(Clone, Copy)]
struct Terms {
    bytes: u64,
    wire: f64,
    send: f64,
    receive: f64,
    exchange: f64,
}

impl Terms {
    /// `best_rate` is that of the fastest stream, in bytes a second.
    fn of(point: &Point, best_rate: f64) -> Self {
        // The model cannot make an exchange faster than a lone message, so such a pair meets halfway.
        // Nor can it let a link save up for a burst, so the rate that it sustains comes first.
        let halfway = point.ping_pong.midpoint(point.exchange);
        let alone = point.ping_pong.min(halfway).max(point.stream);
        // In a stream, neither rank can have spent more on a message than the time between two.
        let [send, receive] = point.overheads.unwrap_or_default().map(|it| it.min(point.stream));
        // If neither rank explains the pace of a stream, it is the wire's.
        let is_wire_bound = point.stream > WIRE_BOUND * send.max(receive);
        let pace = if is_wire_bound { point.stream } else { point.bytes as f64 / best_rate };
        // Real overheads overlap the wire and each other. The model's cannot, so they give way.
        let room = alone - pace.clamp(LEAST_SHARE * alone, alone);
        let scale = if room < send + receive { room / (send + receive) } else { 1.0 };
        let (send, receive) = (scale * send, scale * receive);
        let exchange = (point.exchange - alone).max(0.0);
        Self { bytes: point.bytes, wire: alone - send - receive, send, receive, exchange }
    }

    fn alone(&self) -> f64 {
        self.send + self.wire + self.receive
    }

    fn halfway_to(&self, other: &Self) -> Self {
        Self {
            bytes: self.bytes.midpoint(other.bytes),
            wire: self.wire.midpoint(other.wire),
            send: self.send.midpoint(other.send),
            receive: self.receive.midpoint(other.receive),
            exchange: self.exchange.midpoint(other.exchange),
        }
    }
}

/// The line through a term at two sizes. If that would be flatter than `least_slope`, or below zero
/// at no bytes, it is turned about its middle.
fn line(ends: [&Terms; 2], term: fn(&Terms) -> f64, least_slope: f64) -> Overhead {
    let ([near, far], [low, high]) = (ends.map(|end| end.bytes as f64), ends.map(term));
    let (bytes, seconds) = (near.midpoint(far), low.midpoint(high));
    let slope = if far > near { (high - low) / (far - near) } else { 0.0 };
    let seconds_per_byte = slope.max(least_slope).min(seconds / bytes);
    Overhead { seconds: (seconds - seconds_per_byte * bytes).max(0.0), seconds_per_byte }
}

impl Range {
    fn new(from: u64, ends: [&Terms; 2], least_slope: f64) -> Self {
        Self {
            from,
            wire: line(ends, |it| it.wire, least_slope),
            send: line(ends, |it| it.send, 0.0),
            receive: line(ends, |it| it.receive, 0.0),
            exchange: line(ends, |it| it.exchange, 0.0),
        }
    }

    fn predict(&self, bytes: u64) -> [f64; 2] {
        let alone = self.send.of(bytes) + self.wire.of(bytes) + self.receive.of(bytes);
        [alone, alone + self.exchange.of(bytes)]
    }

    fn meets(&self, terms: &Terms) -> bool {
        let times = [terms.alone(), terms.alone() + terms.exchange];
        let mut pairs = self.predict(terms.bytes).into_iter().zip(times);
        pairs.all(|(predicted, time)| (predicted / time - 1.0).abs() <= TOLERANCE)
    }
}

/// Adds the ranges from one size to the next: several, where a term is too steep for one line.
fn join(ends @ [near, far]: [&Terms; 2], least_slope: f64, halvings: u32, ranges: &mut Vec<Range>) {
    let range = Range::new(near.bytes, ends, least_slope);
    if halvings == 0 || far.bytes - near.bytes < 2 || ends.iter().all(|end| range.meets(end)) {
        return ranges.push(range);
    }
    let middle = near.halfway_to(far);
    join([near, &middle], least_slope, halvings - 1, ranges);
    join([&middle, far], least_slope, halvings - 1, ranges);
}

impl Fit {
    pub fn of(survey: &Survey) -> Self {
        let Survey { eager_limit, ref points } = *survey;
        let best_rate = points.iter().map(|it| it.bytes as f64 / it.stream).fold(0.0, f64::max);
        let terms: Vec<Terms> = points.iter().map(|point| Terms::of(point, best_rate)).collect();
        let rate = |it: &Terms| it.bytes as f64 / it.alone();
        let bandwidth = terms.iter().map(rate).fold(0.0, f64::max);
        let mut ranges = Vec::new();
        // Times jump at the limit, so no line crosses it.
        for protocol in
            terms.chunk_by(|one, next| (one.bytes > eager_limit) == (next.bytes > eager_limit))
        {
            if let [only] = protocol {
                ranges.push(Range::new(only.bytes, [only, only], 1.0 / bandwidth));
            }
            for [near, far] in protocol.array_windows() {
                join([near, far], LEAST_SHARE / bandwidth, MOST_HALVINGS, &mut ranges);
            }
        }
        // Larger messages go at the rate of the largest, since a slope between two sizes is too unsure.
        let last = terms.last().expect("a survey has sizes");
        ranges.pop_if(|range| range.from == last.bytes);
        let exchange = line([last, last], |it| it.exchange, f64::INFINITY);
        ranges.push(Range { exchange, ..Range::new(last.bytes, [last, last], f64::INFINITY) });
        // Below the smallest, a slope between two sizes would be mostly noise too.
        ranges.insert(0, Range::new(0, [&terms[0]; 2], 1.0 / bandwidth));
        Self { eager_limit, latency: terms[0].wire, bandwidth, ranges }
    }

    /// The times of a lone message and of an exchange.
    pub fn predict(&self, bytes: u64) -> [f64; 2] {
        let range = self.ranges.iter().rfind(|range| range.from <= bytes).expect("one is from 0");
        range.predict(bytes)
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    const LIMIT: u64 = 5000;

    /// 1 GB/s, and a latency of 2 µs that a handshake triples.
    pub(crate) fn known(bytes: u64) -> Point {
        let size = bytes as f64;
        let overheads = (bytes <= LIMIT).then_some([3e-7 + 1e-10 * size, 2e-7]);
        let [send, receive] = overheads.unwrap_or_default();
        let ping_pong = send + receive + size / 1e9 + if bytes <= LIMIT { 2e-6 } else { 6e-6 };
        let stream = if bytes <= LIMIT { send.max(size / 1e9) } else { ping_pong };
        let exchange = ping_pong + 2e-10 * size;
        Point { bytes, ping_pong, exchange, stream, overheads, spread: 0.0 }
    }

    pub(crate) fn fit_to(point: impl Fn(u64) -> Point) -> Fit {
        let sizes = [8, 64, 1024, LIMIT, LIMIT + 1, 1 << 14, 1 << 18, 1 << 24];
        Fit::of(&Survey { eager_limit: LIMIT, points: sizes.map(point).into() })
    }

    #[track_caller]
    pub(crate) fn assert_near(value: f64, expected: f64) {
        assert!((value - expected).abs() <= 2e-3 * expected + 1e-15, "{value} is not {expected}");
    }

    #[test]
    fn a_known_model_is_recovered() {
        let fit = fit_to(known);
        assert_near(fit.bandwidth, 1e9);
        for range in &fit.ranges[1..fit.ranges.len() - 1] {
            let is_eager = range.from <= LIMIT;
            assert_near(range.wire.seconds, if is_eager { 2e-6 } else { 6e-6 });
            assert_near(range.wire.seconds_per_byte, 1e-9);
            assert_near(range.send.of(1000), if is_eager { 4e-7 } else { 0.0 });
            assert_near(range.receive.of(1000), if is_eager { 2e-7 } else { 0.0 });
        }
        for bytes in [8, 300, LIMIT, LIMIT + 1, 100_000, 1 << 30] {
            assert_near(fit.predict(bytes)[0], known(bytes).ping_pong);
            assert_near(fit.predict(bytes)[1], known(bytes).exchange);
        }
    }

    #[test]
    fn a_steep_rise_leaves_the_size_before_it_right() {
        let rising = |bytes| {
            let time = if bytes < 8192 { 10e-6 } else { 40e-6 };
            Point { ping_pong: time, exchange: time, stream: time, overheads: None, ..known(bytes) }
        };
        let fit = Fit::of(&Survey { eager_limit: 0, points: [4096, 8192].map(rising).into() });
        assert!((fit.predict(4096)[0] / 10e-6 - 1.0).abs() < 0.15, "{:?}", fit.ranges);
    }

    #[test]
    fn overheads_that_overlap_do_not_lengthen_a_message() {
        let fit = fit_to(|bytes| {
            let point = known(bytes);
            let overheads = point.overheads.map(|_| [point.ping_pong; 2]);
            Point { overheads, stream: point.ping_pong, ..point }
        });
        assert_near(fit.predict(64)[0], known(64).ping_pong);
    }

    #[test]
    fn overheads_do_not_let_a_stream_outrun_the_wire() {
        let fit = fit_to(|bytes| {
            let (point, time) = (known(bytes), bytes as f64 / 1e8);
            let overheads = point.overheads.map(|_| [0.4 * time; 2]);
            Point { ping_pong: time, exchange: time, stream: time, overheads, ..point }
        });
        fit.ranges.iter().for_each(|range| assert_near(range.wire.seconds_per_byte, 1e-8));
    }

    #[test]
    fn a_burst_does_not_raise_the_bandwidth() {
        let fit = fit_to(|bytes| {
            let point = known(bytes);
            Point { ping_pong: point.ping_pong / 10.0, ..point }
        });
        assert!(fit.bandwidth <= 1.001e9, "{}", fit.bandwidth);
    }

    #[test]
    fn times_that_fall_or_leap_give_no_negative_term() {
        let fit = fit_to(|bytes| {
            let time = if bytes.ilog2() % 4 == 2 { 1e-6 } else { 1e-3 };
            Point { ping_pong: time, exchange: 5e-4, stream: time, ..known(bytes) }
        });
        for Range { wire, send, receive, exchange, .. } in fit.ranges {
            assert!(wire.seconds_per_byte > 0.0);
            for term in [wire, send, receive, exchange] {
                assert!(term.seconds >= 0.0 && term.seconds_per_byte >= 0.0, "{term:?}");
            }
        }
    }
}
