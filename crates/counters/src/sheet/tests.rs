//! Readings with known answers.

use raddle_topology::{Description, Kind, Machine, Object, Pmu, Processor};

use super::*;
use crate::{Catalog, Request, Scope};

fn pmu(name: &str, cpumask: Option<&str>, cpus: Option<&str>) -> Pmu {
    let format =
        [("event", "config:0-7,32-37"), ("umask", "config:8-15,24-27"), ("rdwrmask", "config:8-9")];
    let [cpumask, cpus] = [cpumask, cpus].map(|list| list.map(|list| list.parse().unwrap()));
    let format = format.map(|(key, value)| (key.into(), value.into())).into();
    Pmu {
        name: name.into(),
        type_number: 9 + name.len() as u32,
        cpumask,
        cpus,
        format,
        events: [].into(),
        caps: [].into(),
    }
}

/// On two CPUs, each a socket.
fn plan(
    (vendor, family, model): (&str, u32, u32),
    pmus: Vec<Pmu>,
    group: &str,
    scope: Scope,
) -> Plan {
    let mut facts = Description::clone(&Machine::flat(&"0-1".parse().unwrap()).unwrap());
    facts.objects = (0..2)
        .map(|cpu| Object::new(Kind::Package, Some(cpu), raddle_topology::CpuSet::single(cpu)))
        .collect();
    facts.processor = Processor {
        vendor: Some(vendor.into()),
        family: Some(family),
        model: Some(model),
        ..Processor::default()
    };
    facts.pmus = pmus;
    let catalog = Catalog::of(Machine::new(facts, drop).unwrap(), &[]).unwrap();
    Plan::new(&catalog, &Request { groups: vec![group.into()], events: Vec::new() }, &scope)
        .unwrap()
}

/// Over two seconds. Each bundle has its times, and a count for all its counters.
fn part(plan: &Plan, place: Place, bundles: &[(usize, [u64; 3])]) -> Part {
    let readings = |&(bundle, [wanted, running, count]): &(usize, [u64; 3])| {
        let words: Vec<_> = [1, wanted, running].into_iter().chain([count; 32]).collect();
        Reading::all(plan, bundle, &words).collect::<Vec<_>>()
    };
    Part {
        column: Column::new(place, 2.0, None),
        readings: bundles.iter().flat_map(readings).collect(),
    }
}

fn on_cpu(cpu: u32) -> Place {
    Place::Thread { id: None, cpu: Some(cpu), socket: Some(cpu) }
}

#[track_caller]
fn expect<'a>(sheet: &'a Sheet, name: &str, answers: &[Option<f64>]) -> &'a Row {
    let row = sheet.groups[0].iter().find(|row| row.name == name).unwrap();
    let rounded: Vec<_> =
        row.values.iter().map(|value| value.map(|value| (value * 1e6).round() / 1e6)).collect();
    assert_eq!(rounded, answers);
    row
}

const ZEN_5: (&str, u32, u32) = ("AuthenticAMD", 26, 2);

#[test]
fn a_multiplexed_count_is_scaled_and_one_that_never_ran_has_no_value() {
    let plan = plan(ZEN_5, vec![pmu("cpu", None, None)], "FLOPS_DP", Scope::Threads);
    let sheet = |times| {
        Sheet::new(
            &plan,
            vec![part(&plan, Place::Total, &[(0, times)])],
            part(&plan, Place::Total, &[]),
        )
    };
    assert_eq!(
        expect(&sheet([800, 200, 3_000_000]), "DP [MFLOP/s]", &[Some(12.0)]).counted_share,
        Some(0.25)
    );
    assert_eq!(
        expect(&sheet([800, 800, 3_000_000]), "DP [MFLOP/s]", &[Some(3.0)]).counted_share,
        None
    );
    assert!(expect(&sheet([800, 0, 0]), "DP [MFLOP/s]", &[None]).problem.is_some());
}

#[test]
fn time_on_another_cpu_is_not_taken_for_multiplexing() {
    let plan = plan(
        ZEN_5,
        vec![pmu("cpu", None, None)],
        "FLOPS_DP",
        Scope::ThreadsOn("0-1".parse().unwrap()),
    );
    let first = part(&plan, on_cpu(0), &[(0, [1000, 900, 9_000_000]), (1, [1000, 900, 900])]);
    let second = part(&plan, on_cpu(1), &[(0, [1000, 100, 1_000_000]), (1, [1000, 100, 100])]);
    let sheet = Sheet::new(&plan, vec![first, second], part(&plan, Place::Total, &[]));
    assert_eq!(
        expect(&sheet, "DP [MFLOP/s]", &[10.0, 9.0, 1.0, 9.0, 1.0].map(Some)).counted_share,
        None
    );
}

#[test]
fn memory_controllers_are_summed_by_socket() {
    let pmus = vec![
        pmu("amd_umc_0", Some("0"), None),
        pmu("amd_umc_1", Some("0"), None),
        pmu("amd_umc_7", Some("1"), None),
    ];
    let plan = plan(ZEN_5, pmus, "MEM", Scope::Threads);
    let shared = part(
        &plan,
        Place::Total,
        &[(0, [9, 9, 1_000_000]), (1, [9, 9, 2_000_000]), (2, [9, 9, 5_000_000])],
    );
    let sheet = Sheet::new(&plan, Vec::new(), shared);
    assert!(
        expect(&sheet, "Memory read bandwidth [MBytes/s]", &[256.0, 96.0, 160.0].map(Some))
            .is_shared
    );
    expect(&sheet, "Memory data volume [GBytes]", &[1.024, 0.384, 0.64].map(Some));
}

#[test]
fn a_hybrid_adds_its_kinds_of_core_and_says_where_one_cannot_count() {
    let pmus = || vec![pmu("cpu_core", None, Some("0")), pmu("cpu_atom", None, Some("1"))];
    let alder_lake = ("GenuineIntel", 6, 0x97);
    let both = plan(alder_lake, pmus(), "instructions", Scope::Threads);
    let bundles =
        [(0, [1000, 300, 30]), (1, [1000, 700, 700]), (2, [1000, 300, 1]), (3, [1000, 700, 1])];
    let sheet = Sheet::new(
        &both,
        vec![part(&both, Place::Total, &bundles)],
        part(&both, Place::Total, &[]),
    );
    assert!(expect(&sheet, "instructions", &[Some(730.0)]).only_on.is_none());

    let large = plan(alder_lake, pmus(), "FLOPS_DP", Scope::Cpus("0-1".parse().unwrap()));
    let parts = vec![
        part(&large, on_cpu(0), &[(0, [5, 5, 2_000_000])]),
        part(&large, on_cpu(1), &[(1, [5, 5, 1])]),
    ];
    let sheet = Sheet::new(&large, parts, part(&large, Place::Total, &[]));
    let row = expect(&sheet, "DP [MFLOP/s]", &[Some(7.0), Some(7.0), None, Some(7.0), None]);
    assert_eq!(row.only_on.as_deref(), Some("cpu_core"));
}
