//! Properties of the model on generated machines, whose facts may contradict each other.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use raddle_topology::memory::Policy;
use raddle_topology::places::Resolver;
use raddle_topology::{
    Cache, CacheUse, CoreKind, CpuSet, Description, Device, DeviceKind, Kind, Machine, Node,
    Object, file,
};
use raddle_topology_io::{synthetic, xml};

const CPUS: u32 = 24;

/// Mostly aligned blocks, which nest, and sometimes any set.
fn cpu_set() -> impl Strategy<Value = CpuSet> {
    prop_oneof![
        5 => (0..5u32, 0..CPUS).prop_map(|(order, cpu)| (cpu >> order << order..((cpu >> order) + 1) << order).collect()),
        1 => prop::collection::vec(0..CPUS, 0..CPUS as usize).prop_map(CpuSet::from_iter),
    ]
}

fn object() -> impl Strategy<Value = Object> {
    let caches = [
        (1, CacheUse::Data),
        (1, CacheUse::Instruction),
        (2, CacheUse::Unified),
        (3, CacheUse::Unified),
    ];
    let kinds = [Kind::Group, Kind::Package, Kind::Die, Kind::Cluster, Kind::Core]
        .into_iter()
        .chain(caches.map(|(level, usage)| Kind::Cache(level, usage)));
    (prop::sample::select(Vec::from_iter(kinds)), cpu_set()).prop_map(|(kind, cpus)| Object {
        label: (kind == Kind::Group).then(|| "Book".into()),
        cache: matches!(kind, Kind::Cache(..))
            .then_some(Cache { bytes: Some(4096), ..Cache::default() }),
        ..Object::new(kind, None, cpus)
    })
}

prop_compose! {
    fn description()(
        offline_cpus in prop::collection::vec(1..CPUS, 0..4).prop_map(CpuSet::from_iter),
        forbidden in cpu_set(),
        objects in prop::collection::vec(object(), 0..40),
        nodes in prop::collection::vec((0..9u32, cpu_set(), prop::collection::vec(10..40u32, 3)), 0..5),
        kinds in prop::collection::vec(cpu_set(), 0..3),
        devices in prop::collection::vec(cpu_set(), 0..3),
    ) -> Description {
        let cpus = CpuSet::from_iter(0..CPUS).difference(&offline_cpus);
        let node = |(id, local_cpus, distances)| Node { id, local_cpus, distances, bytes: Some(1 << 30), ..Node::default() };
        let device = |local_cpus| Device { kind: DeviceKind::Nic, names: vec!["eth0".into()], pci: None, local_cpus };
        Description {
            allowed_cpus: CpuSet::union_of([&cpus.difference(&forbidden), &CpuSet::single(0)]),
            allowed_nodes: (0..7).collect(),
            nodes: nodes.into_iter().map(node).collect(),
            core_kinds: kinds.into_iter().map(|cpus| CoreKind { cpus, ..CoreKind::default() }).collect(),
            devices: devices.into_iter().map(device).collect(),
            cpus,
            offline_cpus,
            objects,
            ..Description::default()
        }
    }
}

/// Text made of the words of the languages that users write.
fn jumble(words: &'static str) -> impl Strategy<Value = String> {
    let numbers =
        ["0", "1", "2", "3", "40", "65535", "4294967296", "18446744073709551615", " ", "é"];
    let words = Vec::from_iter(words.split(' ').chain(numbers));
    prop::collection::vec(prop::sample::select(words), 1..9).prop_map(|words| words.concat())
}

fn settled(facts: Description) -> Machine {
    Machine::new(facts, |warning| panic!("{warning}")).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_description_gives_a_sound_machine_that_reads_back(facts in description()) {
        let machine = Machine::new(facts, drop).unwrap();
        prop_assert_eq!(machine.check_invariants(), Ok(()));

        let mut written = Vec::new();
        file::write(&machine, &mut written).unwrap();
        prop_assert_eq!(&settled(file::read(&written[..]).unwrap()), &machine);

        written.clear();
        xml::write(&machine, &mut written).unwrap();
        let read = settled(xml::read(&written[..]).unwrap());
        prop_assert_eq!((&read.objects, &read.nodes, &read.core_kinds), (&machine.objects, &machine.nodes, &machine.core_kinds));
    }

    #[test]
    fn expressions_stay_inside_the_allowance(
        facts in description(),
        texts in prop::collection::vec(jumble(
            "S0 M N E: L: :scatter :balanced :cbalanced core: numa: package: l2: pu: nic: kind: os= eth0 all odd \
             cores ll_caches : , - . @ { } ( ) [ ] ! ~ x ^ 0x compact scatter granularity= proclist= c s t * & bind:"
        ), 40),
    ) {
        let machine = Machine::new(facts, drop).unwrap();
        let find_machine = || &machine;
        let known = ["N:0", "M:scatter", "C:cbalanced", "cores", "numa_domains", "all", "compact,1", "scatter", "1t"];
        for text in texts.iter().map(String::as_str).chain(known) {
            let resolver = || Resolver::strict(&machine.allowed_cpus, &find_machine);
            for outcome in [
                resolver().resolve(text),
                resolver().resolve_intel_affinity(text).map(|affinity| affinity.places.unwrap_or_default()),
                resolver().resolve_intel_subset(text).map(|cpus| vec![cpus.iter().collect()]),
            ] {
                match outcome {
                    Ok(places) => prop_assert!(places.iter().all(|place| {
                        !place.is_empty() && place.iter().all(|&cpu| machine.allowed_cpus.contains(cpu))
                    }), "{text}: {places:?}"),
                    Err(fault) => prop_assert!(fault.to_string().ends_with('^')),
                }
            }
            if let Ok(policy) = Policy::parse(text, &machine, &machine.allowed_cpus) {
                prop_assert!(policy.nodes.is_subset(&machine.allowed_nodes));
            }
        }
    }

    #[test]
    fn any_synthetic_description_is_refused_or_sound(
        levels in prop::collection::vec(jumble("package:2 numa:2 core:3 l2:1 pu:2 group: [numa] ( ) indexes= size= core * : , GB"), 1..4),
    ) {
        if let Ok(machine) = synthetic::parse(&levels.join(" ")).and_then(|facts| Machine::new(facts, drop)) {
            prop_assert_eq!(machine.check_invariants(), Ok(()));
        }
    }
}
