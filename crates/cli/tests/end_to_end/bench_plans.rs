//! What `raddle bench` would measure on the captured machines.

use std::collections::BTreeSet;
use std::path::Path;

use raddle_kernels::{Plan, Step, tiers};
use raddle_topology::sysfs::Detail;
use raddle_topology::{CpuSet, Kind, Machine, NodeSet};

use crate::support::{entries, machine, machines};

fn load(source: &Path) -> Machine {
    raddle_topology_io::load(source.as_os_str(), Detail::Cpus, drop).unwrap()
}

fn node_pairs(plan: &Plan) -> Vec<(u32, u32)> {
    let pairs = plan.steps.iter().filter_map(|step| match *step {
        Step::NodePair { cpu_node, memory_node, .. } => Some((cpu_node, memory_node)),
        _ => None,
    });
    pairs.collect()
}

/// The CPUs of a step that sweeps memory, once for each of its kernels.
fn sweepers<'a>(plan: &'a Plan, step: &'a Step) -> Vec<&'a [u32]> {
    match step {
        Step::Memory(threads) => vec![&plan.cpus[..*threads as usize]; 2],
        Step::Domain(cpus) => vec![cpus; 2],
        Step::NodePair { cpus, .. } => vec![cpus, &cpus[..1]],
        Step::Level(tier) if tier.level.is_none() => vec![&plan.cpus[..1]; 5],
        _ => Vec::new(),
    }
}

#[test]
fn every_plan_is_short_and_stays_inside_the_allowance() {
    require!(machines());
    for source in [entries(&machines().join("roots")), entries(&machines().join("xml"))].concat() {
        let machine = load(&source);
        let plan = Plan::new(&machine, usize::MAX);
        let are_allowed = |cpus: &[u32]| cpus.iter().all(|&cpu| machine.allowed_cpus.contains(cpu));
        assert!(are_allowed(&plan.cpus) && plan.cpus.len() == machine.allowed_cpus.len());
        assert!(plan.steps.len() <= 80, "{source:?} has {} steps", plan.steps.len());

        // Setting memory up is the part that cannot be cut short. A thread does 2 GB/s, and all 40.
        let sweep = |step: &Step| if let Step::Sweep(bytes) = *step { 2 * bytes } else { 0 };
        let mut seconds = plan.steps.iter().map(sweep).sum::<u64>() as f64 / 2e9;
        for cpus in plan.steps.iter().flat_map(|step| sweepers(&plan, step)) {
            assert!(are_allowed(cpus), "{source:?}");
            let bytes = tiers(&machine, &cpus.iter().copied().collect()).pop().unwrap().bytes;
            seconds += bytes as f64 / (2e9 * cpus.len().min(20) as f64);
        }
        // Knights Landing can have gigabytes of memory as a cache, and it takes longer to get past that.
        let mut caches = machine.objects.iter().filter_map(|object| object.cache?.bytes);
        assert!(
            seconds < 14.0 || caches.any(|bytes| bytes >= 1 << 30),
            "{source:?} takes {seconds} s to set up"
        );
        assert!(node_pairs(&plan).iter().all(|pair| machine.allowed_nodes.contains(pair.1)));
        for step in &plan.steps {
            assert!(
                !matches!(step, Step::CpuPair(pair) if pair[0] == pair[1] || !are_allowed(pair))
            );
        }
    }
}

#[test]
fn sampled_pairs_cover_every_distance() {
    require!(machines());
    for name in ["256ia64-64n2s2c", "256ppc-8n8s4t", "made-epyc-9654"] {
        let machine = load(machine(name).as_ref());
        let plan = Plan::new(&machine, usize::MAX);
        let distance = |&(from, to): &(u32, u32)| {
            let position = machine.nodes.iter().position(|node| node.id == to).unwrap();
            machine.node(from).unwrap().distances[position]
        };
        let all: BTreeSet<_> =
            machine.nodes.iter().flat_map(|node| node.distances.clone()).collect();
        assert_eq!(node_pairs(&plan).iter().map(distance).collect::<BTreeSet<_>>(), all, "{name}");

        let around = |pair: [u32; 2]| machine.enclosing(&pair.into_iter().collect());
        let sampled = plan.steps.iter().filter_map(|step| match *step {
            Step::CpuPair(pair) => Some(around(pair)),
            _ => None,
        });
        let all = plan.cpus[1..].iter().map(|&other| around([plan.cpus[0], other]));
        assert_eq!(sampled.collect::<BTreeSet<_>>(), all.collect(), "{name}");
    }
}

#[test]
fn teams_spread_over_caches_and_cores_before_they_share_them() {
    require!(machines());
    let machine = load(machine("made-epyc-9654").as_ref());
    let cpus = Plan::new(&machine, usize::MAX).cpus;
    for kind in [Kind::Package, Kind::parse_cache("L3").unwrap(), Kind::Core] {
        let count = machine.objects_of(kind).count();
        let around = cpus[..count].iter().map(|&cpu| machine.around(cpu, |other| other == kind));
        assert_eq!(around.collect::<BTreeSet<_>>().len(), count, "{kind}");
    }
}

#[test]
fn a_quota_or_a_cpuset_narrows_the_plan() {
    let machine = load("package:2 numa:1 core:4 pu:2".as_ref());
    let has_domain = |plan: &Plan| plan.steps.iter().any(|step| matches!(step, Step::Domain(_)));
    let (whole, under_quota) = (Plan::new(&machine, usize::MAX), Plan::new(&machine, 3));
    assert!(has_domain(&whole) && !has_domain(&under_quota));
    assert_eq!(node_pairs(&whole), [(0, 0), (0, 1), (1, 0), (1, 1)]);
    assert_eq!(whole.steps.last(), Some(&Step::OpenMp(vec![1, 2, 4, 8, 16])));
    assert_eq!(under_quota.cpus, [0, 8, 2]);

    let cpus: CpuSet = (6..12).collect();
    let confined = Plan::new(&machine.with_allowance(&cpus, Some(&NodeSet::single(1))), usize::MAX);
    assert!(!has_domain(&confined));
    assert_eq!(node_pairs(&confined), [(0, 1), (1, 1)]);
}
