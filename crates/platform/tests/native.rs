//! raddle's own platform files.

mod common;

use common::{Run, bandwidths, route};
use raddle_platform::Path;
use raddle_platform::{Fabric, Request, load, shipped};

fn toml(nodes: &str, network: &str) -> String {
    format!(
        "[nodes]\nranks = 2\n{nodes}\n[network]\nbandwidth = '100 Gb/s'\nlatency = '1 us'\n{network}\n"
    )
}

#[test]
fn every_shipped_platform_loads_as_it_is_described() {
    for (name, summary) in shipped() {
        let ranks = if name == "workstation" { 32 } else { 100_000 };
        let request =
            Request { platform: Some(name.as_ref()), ranks: Some(ranks), ..Request::default() };
        let cluster = load(&request, |warning| panic!("{warning}")).unwrap();
        assert!(
            summary.contains(&format!(" of {} cores", cluster.platform.host_cores(0))),
            "{name}"
        );
        assert!(!route(&cluster, 0, *cluster.hosts.last().unwrap()).is_empty());
    }
}

#[test]
fn the_default_grows_with_the_run_and_has_no_tcp() {
    let cluster = load(&Request { ranks: Some(2000), ..Request::default() }, drop).unwrap();
    assert_eq!(cluster.platform.description(), "32 nodes of 64 ranks, fat tree, 200 Gb/s");
    assert_eq!((cluster.hosts[63], cluster.hosts[64]), (0, 1));
    let model = cluster.model;
    assert_eq!((model.tcp_gamma, model.weight_s, model.cross_traffic), (None, None, 0.0));
    assert_eq!(
        (
            model.on(Path::Network).latency_factor.at(16_384),
            model.on(Path::Network).latency_factor.at(16_385)
        ),
        (1.0, 3.0)
    );
}

#[test]
fn messages_inside_a_node_share_only_that_nodes_memory() {
    let cluster =
        Run::on(toml("bandwidth = '10 GB/s'\ntotal_bandwidth = '50 GB/s'", "")).ranks(4).quiet();
    let shared = |host| {
        let is_shared = |&link: &u32| cluster.platform.links()[link as usize].is_shared;
        route(&cluster, host, host).into_iter().filter(is_shared).collect::<Vec<_>>()
    };
    assert_eq!(bandwidths(&cluster, 1, 1), [10e9, 50e9]);
    assert_eq!(shared(0).len(), 1);
    assert_ne!(shared(0), shared(1));
}

#[test]
fn each_shape_has_its_size_and_hops() {
    let cases = [
        ("backbone = '1 Tb/s'", 50, 3),
        ("shape = 'Fat Tree'\nports = 8", 50, 6),
        ("shape = 'fat-tree'\nports = 16\noversubscription = 3", 50, 4),
        ("shape = 'fat-tree'\ndown = [8, 8]\nup = [1, 2]\ncables = [1, 2]", 64, 4),
        ("shape = 'torus'\ndimensions = 2", 50, 2),
        ("shape = 'torus'\ndimensions = [5, 5, 4]", 100, 3),
        ("shape = 'dragonfly'\nnodes_per_router = 2\nrouters_per_group = 4\ngroups = 9", 72, 4),
    ];
    for (network, nodes, hops) in cases {
        let cluster = Run::on(toml("", network)).ranks(100).quiet();
        assert_eq!(
            (cluster.platform.host_count(), route(&cluster, 0, 49).len()),
            (nodes, hops),
            "{network}"
        );
    }
}

#[test]
fn a_machine_file_is_found_beside_the_platform() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("lab.toml");
    std::fs::write(folder.path().join("node.txt"), "package:2 core:3 pu:2").unwrap();
    std::fs::write(&path, "own_speed = '5 Gflop/s'\n[nodes]\nmachine = 'node.txt'").unwrap();
    let request =
        Request { platform: Some(path.as_os_str()), ranks: Some(6), ..Request::default() };
    let cluster = load(&request, drop).unwrap();
    assert_eq!(cluster.platform.description(), "1 node of 6 ranks");
    assert_eq!((cluster.own_speed, cluster.platform.host_speed(0)), (Some(5e9), None));
}

#[test]
fn a_range_of_sizes_keeps_what_it_does_not_set() {
    let model = "[model]\neager_limit = '1 KiB'
        [[model.sizes]]\nlatency_factor = 2\nsend_overhead = '1 us'
        [[model.sizes]]\nfrom = 100\nbandwidth_factor = 0.5\nsend_overhead_per_byte = '1 ns'";
    let model = Run::on(toml("", model)).quiet().model;
    assert_eq!(
        (model.on(Path::Network).eager_below, model.on(Path::Network).detached_below),
        (1025, 1025)
    );
    assert_eq!(
        [99, 100].map(|size| model.on(Path::Network).bandwidth_factor.at(size)),
        [0.95, 0.5]
    );
    assert_eq!(
        [0, 1 << 20].map(|size| model.on(Path::Network).latency_factor.at(size)),
        [2.0, 2.0]
    );
    let overhead = model.on(Path::Network).isend_overhead.at(100);
    assert_eq!((overhead.seconds, overhead.seconds_per_byte), (1e-6, 1e-9));
}

#[test]
fn ranks_fill_nodes_or_follow_a_host_file() {
    let run = || Run::on(toml("", ""));
    assert_eq!(run().ranks(3).host_names(), "node0 node0 node1");
    assert_eq!(run().ranks(2).per_node(1).host_names(), "node0 node1");
    assert_eq!(run().hostfile("node7:3\nnode2").host_names(), "node7 node7 node7 node2");
    assert_eq!(run().hostfile("oak\nelm\noak").quiet().hosts, [0, 1, 0]);
    let one_node = Run::on(toml("count = 1", ""));
    one_node.clone().hostfile("oak\nelm").fails("hosts:2: platform has only 1 node");
    one_node.ranks(5).fails(
        "platform: 5 ranks do not fit on 1 node of 2 ranks; add nodes, or use --ranks-per-node 5",
    );
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let cases = [
        ("version = 2\nnovelty = 1".into(), "1: the platform is of version 2"),
        ("[nodes]\n".into(), "1: the nodes need `machine` or `ranks`"),
        ("[nodes]\nranks = 1\ncount = 2".into(), "3: 2 nodes need a [network]"),
        (toml("cuont = 4", ""), "3: unknown key `cuont`, expected one of `count`"),
        (toml("count = 0", ""), "3: invalid value: integer `0`, expected a whole number from 1 up"),
        (toml("count = 5000000", ""), "3: 5000000 nodes are more than the limit"),
        (toml("latency = 1.5", ""), "3: 1.5 needs a unit"),
        (toml("speed = '3 GHz'", ""), "3: `3 GHz` is not a speed"),
        (toml("machine = 'missing.json'", ""), "3: missing.json: No such file"),
        (
            toml("count = 9", "shape = 'torus'\ndimensions = [2, 4]"),
            "3: the network has room for 8 nodes",
        ),
        (toml("", "shape = 'tours'"), "7: unknown shape `tours`; did you mean `torus`?"),
        (toml("", "ports = 8"), "7: this key needs shape = \"fat-tree\""),
        (
            toml("", "shape = 'fat-tree'\ndown = [2]\nup = [1, 2]"),
            "4: `down`, `up` and `cables` need",
        ),
        (toml("", "shape = 'torus'\ndimensions = []"), "4: a network has from 1 to 64"),
        (toml("", "[[model.sizes]]\nfrom = 9\n[[model.sizes]]\nfrom = 9"), "9: `from` must grow"),
    ];
    for (text, start) in cases {
        Run::on(text).fails(&format!("platform:{start}"));
    }
    let request =
        Request { platform: Some("dragonfy".as_ref()), ranks: Some(1), ..Request::default() };
    assert!(load(&request, drop).err().unwrap().ends_with("did you mean `dragonfly`?"));
}
