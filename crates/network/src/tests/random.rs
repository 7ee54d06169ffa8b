//! Holds the network to the plain model. Values come from short lists, so that ties are common.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use raddle_platform::{BySize, Costs, HostId, Link, LinkId, Model};

use super::{Message, Table, arrivals, assert_close, bare_model, plain};
use crate::Network;

const HOSTS: HostId = 12;

fn link(bandwidths: &'static [f64]) -> impl Strategy<Value = Link> {
    (select(bandwidths), select(&[0.0, 1e-5, 1e-5, 3e-4]), prop::bool::weighted(0.9))
        .prop_map(|(bandwidth, latency, is_shared)| Link { bandwidth, latency, is_shared })
}

fn pairs() -> impl Iterator<Item = (HostId, HostId)> {
    (0..HOSTS).flat_map(|from| (0..HOSTS).map(move |to| (from, to)))
}

/// Routes of any links, which may be empty or repeat one.
fn tangle() -> impl Strategy<Value = Table> {
    let routes =
        prop::collection::vec(prop::collection::vec(any::<LinkId>(), 0..5), pairs().count());
    (prop::collection::vec(link(&[1e6, 1e6, 2e6, 3.3e6, 4e7]), 1..20), routes).prop_map(
        |(links, routes)| {
            let within = |route: Vec<LinkId>| {
                route.into_iter().map(|link| link % links.len() as LinkId).collect()
            };
            Table { routes: pairs().zip(routes.into_iter().map(within)).collect(), links }
        },
    )
}

/// Each host has a link each way, or one for both, to a backbone.
fn cluster() -> impl Strategy<Value = Table> {
    (link(&[1e6]), link(&[5e5, 1e6, 3e6, 6e6, 1e9]), any::<bool>()).prop_map(
        |(host_link, backbone, is_duplex)| {
            let mut links = vec![host_link; 2 * HOSTS as usize];
            links.push(backbone);
            let route = |(from, to)| {
                ((from, to), vec![2 * from, 2 * HOSTS, 2 * to + LinkId::from(is_duplex)])
            };
            Table { links, routes: pairs().map(route).collect() }
        },
    )
}

/// Hosts hang off a chain of equal links, so the routes to one end are nested.
fn chain() -> impl Strategy<Value = Table> {
    (link(&[1e6]), link(&[1e6, 1e6, 1.2e6, 4e7])).prop_map(|(trunk, host_link)| {
        let links = [vec![trunk; 3], vec![host_link; HOSTS as usize]].concat();
        let route = |(from, to): (HostId, HostId)| {
            (
                (from, to),
                [3 + from]
                    .into_iter()
                    .chain(from.min(to) / 3..from.max(to) / 3)
                    .chain([3 + to])
                    .collect(),
            )
        };
        Table { links, routes: pairs().map(route).collect() }
    })
}

fn model() -> impl Strategy<Value = Model> {
    let weight_s = select(&[None, Some(0.0), Some(8775.0)]);
    (weight_s, select(&[None, Some(40.0), Some(4e6)]), select(&[0.0, 0.05]), select(&[0, 16]))
        .prop_map(|(weight_s, tcp_gamma, cross_traffic, envelope_bytes)| Model {
            costs: [
                Costs {
                    latency_factor: BySize(vec![(0, 2.0), (1500, 11.0)]),
                    bandwidth_factor: BySize(vec![(0, 0.8), (3000, 0.95)]),
                    ..Costs::bare()
                },
                Costs { bandwidth_factor: BySize::always(0.5), ..Costs::bare() },
            ],
            weight_s,
            tcp_gamma,
            cross_traffic,
            envelope_bytes,
            ..bare_model()
        })
}

/// In rounds or spread out, to one host or to many.
fn traffic() -> impl Strategy<Value = Vec<Message>> {
    (select(&[1, 3, HOSTS, HOSTS]), 0.0..1.0, select(&[1e-4, 2e-3, 1e-2])).prop_flat_map(
        |(receivers, pauses, gap)| {
            let pause = prop::option::weighted(0.01 + 0.98 * pauses * pauses, 0.0..gap);
            let bytes = prop_oneof![select(&[0, 1000, 1000, 2000]), 1..8000u64];
            prop::collection::vec((pause, 0..HOSTS, 0..receivers, bytes), 1..70).prop_map(|sends| {
                let mut time = 0.0;
                let message = |(pause, from, to, bytes): (Option<f64>, _, _, _)| {
                    time += pause.unwrap_or(0.0);
                    Message { time, from, to, bytes }
                };
                sends.into_iter().map(message).collect()
            })
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn messages_arrive_as_in_the_plain_model(
        fabric in prop_oneof![tangle(), cluster(), chain()],
        model in model(),
        messages in traffic(),
    ) {
        assert_close(&arrivals(&fabric, &model, &messages), &plain::arrivals(&fabric, &model, &messages));
    }

    #[test]
    fn timers_ring_in_order_of_time_and_then_of_setting(
        steps in prop::collection::vec(prop::collection::vec(select(&[0.0, 0.25, 1.0, 1.5, 4096.0]), 0..4), 1..80),
    ) {
        let mut network = Network::new(Table { links: vec![], routes: [].into() }, &bare_model());
        let (mut pending, mut tokens) = (Vec::new(), 0..);
        for delays in steps {
            for (delay, token) in delays.into_iter().zip(&mut tokens) {
                network.wake_at(network.now() + delay, token);
                pending.push((network.now() + delay, token));
            }
            pending.sort_by(|a, b| b.partial_cmp(a).unwrap());
            prop_assert_eq!(network.next_event().map(|token| (network.now(), token)), pending.pop());
        }
    }
}
