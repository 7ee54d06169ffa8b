mod by_hand;
mod plain;
mod random;

use std::collections::BTreeMap;

use raddle_platform::{Costs, Fabric, HostId, Link, LinkId, Model};

use crate::{Network, NoRoute};

/// A fabric that lists every route.
#[derive(Clone, Debug)]
struct Table {
    links: Vec<Link>,
    routes: BTreeMap<(HostId, HostId), Vec<LinkId>>,
}

impl Fabric for Table {
    fn links(&self) -> &[Link] {
        &self.links
    }

    fn route(&self, from: HostId, to: HostId, links: &mut Vec<LinkId>) -> bool {
        self.routes.get(&(from, to)).map(|route| links.extend(route)).is_some()
    }
}

impl Network<Table> {
    /// In a lane of its own.
    fn send(&mut self, from: HostId, to: HostId, bytes: u64, token: u64) -> Result<(), NoRoute> {
        self.send_in_lane(from, to, bytes, token, token)
    }
}

#[derive(Clone, Copy, Debug)]
struct Message {
    time: f64,
    from: HostId,
    to: HostId,
    bytes: u64,
}

/// Adds nothing to the latency and bandwidth of the links.
fn bare_model() -> Model {
    Model {
        costs: Costs::bare().on_both_paths(),
        weight_s: None,
        tcp_gamma: None,
        cross_traffic: 0.0,
        envelope_bytes: 0,
        clock_step: 0.0,
        test_step: 0.0,
        probe_step: 0.0,
    }
}

/// When each message arrives. They must be in order of time.
fn arrivals(fabric: &Table, model: &Model, messages: &[Message]) -> Vec<f64> {
    const SENDER: u64 = u64::MAX;
    let mut network = Network::new(fabric.clone(), model);
    let mut arrivals = vec![f64::NAN; messages.len()];
    let mut note_arrivals = |network: &mut Network<Table>| {
        while let Some(token) = network.next_event().filter(|&token| token != SENDER) {
            assert!(arrivals[token as usize].is_nan(), "message {token} arrived twice");
            arrivals[token as usize] = network.now();
        }
    };
    for (token, message) in (0..).zip(messages) {
        if !network.try_advance(message.time) {
            network.wake_at(message.time, SENDER);
            note_arrivals(&mut network);
        }
        network.send(message.from, message.to, message.bytes, token).unwrap();
    }
    note_arrivals(&mut network);
    assert!(!arrivals.iter().any(|time| time.is_nan()), "a message never arrived");
    arrivals
}

#[track_caller]
fn assert_close(times: &[f64], expected: &[f64]) {
    assert_eq!(times.len(), expected.len());
    for (message, (time, expected)) in times.iter().zip(expected).enumerate() {
        assert!(
            (time - expected).abs() <= 1e-7 * expected + 1e-11,
            "message {message}: {time}, not {expected}"
        );
    }
}
