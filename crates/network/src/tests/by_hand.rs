use raddle_platform::{BySize, Costs, HostId, Link, LinkId, Model};

use super::{Message, Table, arrivals, assert_close, bare_model};
use crate::{Network, NoRoute};

fn shared(bandwidth: f64, latency: f64) -> Link {
    Link { bandwidth, latency, is_shared: true }
}

/// Host 0 reaches host `n` by the `n`th route, counting from 1.
fn fan(links: &[Link], routes: &[&[LinkId]]) -> Table {
    Table {
        links: links.to_vec(),
        routes: (1..).zip(routes).map(|(to, route)| ((0, to), route.to_vec())).collect(),
    }
}

fn message(to: HostId, bytes: u64) -> Message {
    Message { time: 0.0, from: 0, to, bytes }
}

#[test]
fn the_messages_of_a_lane_take_turns_and_share_with_other_lanes() {
    let costs = Costs { is_in_order: true, ..Costs::bare() }.on_both_paths();
    let fabric = fan(&[shared(100.0, 1.0)], &[&[0]]);
    let mut network = Network::new(fabric, &Model { costs, ..bare_model() });
    for (token, (lane, bytes)) in (0..).zip([(7, 100), (7, 100), (7, 300), (8, 150)]) {
        network.send_in_lane(0, 1, bytes, token, lane).unwrap();
    }
    let arrivals = std::iter::from_fn(|| Some((network.next_event()?, network.now())));
    let (tokens, times): (Vec<_>, Vec<_>) = arrivals.unzip();
    assert_eq!(tokens, [0, 3, 1, 2]);
    assert_close(&times, &[3.0, 4.0, 4.5, 7.5]);
}

#[test]
fn the_factors_go_by_the_size_in_its_envelope() {
    let model = Model {
        costs: Costs {
            latency_factor: BySize(vec![(0, 1.0), (100, 3.0)]),
            bandwidth_factor: BySize(vec![(0, 1.0), (100, 0.5)]),
            ..Costs::bare()
        }
        .on_both_paths(),
        envelope_bytes: 16,
        ..bare_model()
    };
    let fabric = fan(&[shared(100.0, 1.0), shared(50.0, 0.5)], &[&[0, 1]]);
    assert_close(&arrivals(&fabric, &model, &[message(1, 84)]), &[3.0 * 1.5 + 100.0 / 25.0]);
}

#[test]
fn a_flow_takes_what_a_slower_one_leaves() {
    let fabric = fan(&[shared(10.0, 0.0), shared(2.0, 0.0)], &[&[0], &[0, 1]]);
    assert_close(&arrivals(&fabric, &bare_model(), &[message(1, 26), message(2, 4)]), &[3.0, 2.0]);
}

#[test]
fn shares_are_inverse_to_latency() {
    let model = Model {
        weight_s: Some(0.0),
        costs: Costs { latency_factor: BySize::always(0.0), ..Costs::bare() }.on_both_paths(),
        ..bare_model()
    };
    let fabric = fan(&[shared(8.0, 1.0), shared(100.0, 2.0)], &[&[0], &[0, 1]]);
    assert_close(&arrivals(&fabric, &model, &[message(1, 6), message(2, 10)]), &[1.0, 2.0]);
}

#[test]
fn the_window_and_unshared_links_cap_each_flow() {
    let model = Model { tcp_gamma: Some(8.0), ..bare_model() };
    let fabric =
        fan(&[shared(100.0, 1.0), Link { is_shared: false, ..shared(5.0, 0.0) }], &[&[0], &[1]]);
    assert_close(
        &arrivals(&fabric, &model, &[message(1, 8), message(2, 5), message(2, 5)]),
        &[3.0, 1.0, 1.0],
    );
}

#[test]
fn cross_traffic_loads_the_route_back() {
    let mut fabric = fan(&[shared(105.0, 0.0)], &[&[0]]);
    fabric.routes.insert((1, 0), vec![0]);
    let model = Model { cross_traffic: 0.05, ..bare_model() };
    assert_close(&arrivals(&fabric, &model, &[message(1, 100)]), &[1.0]);
}

#[test]
fn no_bytes_and_no_links_take_only_the_latency() {
    let fabric = fan(&[shared(1.0, 2.0)], &[&[0], &[]]);
    assert_close(
        &arrivals(&fabric, &bare_model(), &[message(1, 0), message(2, 1000)]),
        &[2.0, 0.0],
    );
}

#[test]
fn a_message_needs_a_route() {
    let mut network = Network::new(fan(&[], &[]), &bare_model());
    assert_eq!(network.send(0, 1, 8, 0), Err(NoRoute));
    assert_eq!(network.next_event(), None);
}

#[test]
fn arrivals_apart_by_rounding_share_an_instant_in_order() {
    let links = [shared(3.0, 0.0), shared(3.0 + 1e-14, 0.0), shared(3.0 - 1e-14, 0.0)];
    let mut network = Network::new(fan(&links, &[&[0], &[1], &[2]]), &bare_model());
    for to in 1..=3 {
        network.send(0, to, 1, to.into()).unwrap();
    }
    let first = (network.next_event(), network.now());
    let others = [network.next_event(), network.next_event()];
    assert_eq!((first, others), ((Some(1), network.now()), [Some(2), Some(3)]));
}

#[test]
fn advancing_skips_no_token() {
    let mut network = Network::new(fan(&[shared(1.0, 1.0)], &[&[0]]), &bare_model());
    network.send(0, 1, 2, 7).unwrap();
    assert!(network.try_advance(2.5));
    assert_eq!(network.now(), 2.5);
    assert!(!network.try_advance(3.0) && !network.try_advance(9.0));
    assert_eq!((network.next_event(), network.now()), (Some(7), 3.0));
    assert!(network.try_advance(9.0));
}
