//! Routes, against what SimGrid 3.32 gives and against their definitions.

mod common;

use std::collections::{BTreeMap, BTreeSet};

use common::{Run, bandwidths, cluster_xml, route, xml};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use raddle_platform::{Cluster, Fabric};

/// Depends on which routes cross each shared link, and not on how links are numbered or ordered.
fn fingerprint(platform: &str, hosts: u32) -> u64 {
    let cluster = Run::on(platform).ranks(hosts).quiet();
    let pairs =
        cluster.hosts.iter().flat_map(|&from| cluster.hosts.iter().map(move |&to| (from, to)));
    let mut loads = BTreeMap::<_, u64>::new();
    for (number, (from, to)) in (1..).zip(pairs) {
        for link in route(&cluster, from, to) {
            *loads.entry(link).or_default() += number;
        }
    }
    loads.retain(|&link, _| cluster.platform.links()[link as usize].is_shared);
    loads.values().map(|load| load * load).sum()
}

/// The numbers were recorded from `Host::route_to` in SimGrid 3.32.
#[test]
fn routes_share_links_as_simgrids_do() {
    let cases = [
        (5, "bb_bw='1GBps' limiter_link='1GBps' sharing_policy='SHARED'", 254_035),
        (24, "topology='FAT_TREE' topo_parameters='3;3,2,4;2,3,2;3,2,2'", 2_485_024_716),
        (
            12,
            "topology='FAT_TREE' topo_parameters='2;4,3;1,2;1,2' limiter_link='1GBps'",
            197_194_048,
        ),
        (24, "topology='TORUS' topo_parameters='4,3,2' limiter_link='1GBps'", 13_619_453_316),
        (
            54,
            "topology='DRAGONFLY' topo_parameters='3,4;3,2;3,1;2' limiter_link='1GBps'",
            19_912_199_232_700,
        ),
    ];
    for (hosts, attributes, expected) in cases {
        assert_eq!(fingerprint(&cluster_xml(hosts, attributes), hosts), expected, "{attributes}");
    }
    assert_eq!(fingerprint(include_str!("data/campus.xml"), 15), 626_667_715);
}

#[test]
fn a_route_across_zones_runs_from_gateway_to_gateway() {
    let cluster = Run::on(include_str!("data/campus.xml")).hostfile("r8.lab\nb\ndesk").quiet();
    let [rack, ring, desk] = cluster.hosts[..] else { panic!() };
    let megabytes = [1500, 1000, 3000, 40, 400, 100, 50, 11];
    assert_eq!(bandwidths(&cluster, rack, ring), megabytes.map(|rate| f64::from(rate) * 1e6));
    assert_eq!(bandwidths(&cluster, ring, ring), [10e9]);
    assert_eq!(cluster.platform.host_speed(desk), Some(5e8));
    assert_eq!(cluster.platform.host_cores(rack), 4);
}

#[test]
fn a_missing_route_leaves_the_list_as_it_was() {
    for routing in ["Full", "Floyd", "Dijkstra", "Cluster", "None"] {
        let hosts = "<host id='a' speed='1f'/><host id='b' speed='1f'/>";
        let cluster =
            Run::on(xml(&format!("<zone id='z' routing='{routing}'>{hosts}</zone>"))).quiet();
        let mut links = vec![7];
        assert!(!cluster.platform.route(0, 1, &mut links), "{routing}");
        assert_eq!(links, [7]);
        assert_eq!(bandwidths(&cluster, 1, 1), [10e9]);
    }
}

#[test]
fn a_cluster_lends_its_links_by_name() {
    let platform = xml("<zone id='all' routing='Full'>
        <cluster id='c' prefix='n' suffix='' radical='1,5-6' speed='1f' bw='1GBps' lat='0' bb_bw='2GBps'/>
        <zone id='z' routing='Full'><host id='a' speed='1f'/><host id='b' speed='1f'/>
        <route src='a' dst='b'><link_ctn id='c_link_6_UP'/><link_ctn id='c_backbone'/>
        <link_ctn id='c_link_1' direction='DOWN'/></route></zone></zone>");
    let cluster = Run::on(platform).quiet();
    assert_eq!(route(&cluster, 3, 4), route(&cluster, 2, 0));
}

fn list(numbers: &[u32]) -> String {
    numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(",")
}

fn shaped(hosts: u32, topology: &str, parameters: &str) -> Cluster {
    let attributes = format!("topology='{topology}' topo_parameters='{parameters}'");
    Run::on(cluster_xml(hosts, &attributes)).quiet()
}

fn digits(mut number: u32, sizes: &[u32]) -> Vec<u32> {
    let mut digit = |size: u32| {
        let digit = number % size;
        number /= size;
        digit
    };
    sizes.iter().map(|&size| digit(size)).collect()
}

fn distinct_pairs(hosts: u32) -> impl Iterator<Item = (u32, u32)> {
    (0..hosts)
        .flat_map(move |from| (0..hosts).map(move |to| (from, to)))
        .filter(|(from, to)| from != to)
}

/// The link between hosts `a` and `b` has the bandwidth 1 + 100 a + b, for `a` < `b`.
fn graph_xml(routing: &str, hosts: u32, edges: &BTreeSet<(u32, u32)>) -> String {
    let hosts: String = (0..hosts).map(|host| format!("<host id='h{host}' speed='1f'/>")).collect();
    let edge = |&(a, b): &(u32, u32)| {
        let id = 1 + 100 * a + b;
        format!(
            "<link id='{id}' bandwidth='{id}'/><route src='h{a}' dst='h{b}'><link_ctn id='{id}'/></route>"
        )
    };
    let edges: String = edges.iter().map(edge).collect();
    xml(&format!("<zone id='z' routing='{routing}'>{hosts}{edges}</zone>"))
}

fn distance(edges: &BTreeSet<(u32, u32)>, from: u32, to: u32) -> Option<usize> {
    let widen = |near: &BTreeSet<u32>| {
        let touching = edges.iter().filter(|(a, b)| near.contains(a) || near.contains(b));
        Some(touching.flat_map(|&(a, b)| [a, b]).collect())
    };
    let rings = std::iter::successors(Some(BTreeSet::from([from])), widen);
    rings.take(edges.len() + 1).position(|near| near.contains(&to))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_fat_tree_climbs_only_as_high_as_it_must(levels in vec((1..5u32, 1..4u32, 1..3u32), 1..4)) {
        let (down, up, cables): (Vec<_>, Vec<_>, Vec<_>) = levels.into_iter().collect();
        let parameters = format!("{};{};{};{}", down.len(), list(&down), list(&up), list(&cables));
        let hosts = down.iter().product();
        let cluster = shaped(hosts, "FAT_TREE", &parameters);
        for (from, to) in distinct_pairs(hosts) {
            let differs = digits(from, &down).iter().zip(digits(to, &down)).rposition(|(a, b)| *a != b);
            let links = BTreeSet::from_iter(route(&cluster, from, to));
            prop_assert_eq!(links.len(), 2 * (differs.unwrap() + 1));
            prop_assert!(links.iter().all(|&link| (link as usize) < cluster.platform.links().len()));
        }
    }

    #[test]
    fn a_full_fat_tree_carries_any_shift_without_contention(half in 2..5u32, hosts in 2..200u32, shift in 1..200u32) {
        let network = format!("shape = 'fat-tree'\nbandwidth = '1 GB/s'\nlatency = 0\nports = {}", 2 * half);
        let cluster = Run::on(format!("[nodes]\nranks = 1\n[network]\n{network}")).ranks(hosts).quiet();
        let links: Vec<_> = (shift..hosts).flat_map(|to| route(&cluster, to - shift, to)).collect();
        prop_assert_eq!(BTreeSet::from_iter(&links).len(), links.len());
    }

    #[test]
    fn a_torus_goes_the_short_way_round(sizes in vec(1..6u32, 1..4)) {
        let hosts = sizes.iter().product();
        let cluster = shaped(hosts, "TORUS", &list(&sizes));
        for (from, to) in distinct_pairs(hosts) {
            let apart = digits(from, &sizes).into_iter().zip(digits(to, &sizes)).map(|(a, b)| a.abs_diff(b));
            let hops: u32 = apart.zip(&sizes).map(|(apart, size)| apart.min(size - apart)).sum();
            prop_assert_eq!(BTreeSet::from_iter(route(&cluster, from, to)).len(), hops as usize);
        }
    }

    #[test]
    fn a_dragonfly_has_one_global_link_for_each_two_groups(groups in 1..7u32, chassis in 1..3u32, routers in 1..4u32) {
        let (each, hosts) = (chassis * routers * 2, groups * chassis * routers * 2);
        let cluster = shaped(hosts, "DRAGONFLY", &format!("{groups},7;{chassis},1;{routers},1;2"));
        let mut used = BTreeSet::new();
        for (from, to) in distinct_pairs(hosts) {
            let mut links = route(&cluster, from, to);
            prop_assert!(links.len() as u32 <= 3 + 2 * chassis);
            links.retain(|&link| cluster.platform.links()[link as usize].bandwidth == 7e9);
            prop_assert_eq!(links.len(), usize::from(from / each != to / each));
            used.extend(links);
        }
        prop_assert_eq!(used.len() as u32, groups * (groups - 1));
    }

    #[test]
    fn searches_find_unbroken_shortest_routes(ends in vec((0..9u32, 0..9u32), 0..14)) {
        let edges = ends.into_iter().filter(|(a, b)| a != b).map(|(a, b)| (a.min(b), a.max(b))).collect();
        for routing in ["Floyd", "Dijkstra"] {
            let cluster = Run::on(graph_xml(routing, 9, &edges)).quiet();
            for (from, to) in distinct_pairs(9) {
                let mut at = from;
                let links = bandwidths(&cluster, from, to);
                for (a, b) in links.iter().map(|&id| ((id as u32 - 1) / 100, (id as u32 - 1) % 100)) {
                    prop_assert!(at == a || at == b);
                    at = a + b - at;
                }
                prop_assert_eq!((at == to).then_some(links.len()), distance(&edges, from, to));
            }
        }
    }
}
