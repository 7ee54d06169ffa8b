//! The machine model against captured machines, and what hwloc sees in them.

use raddle_topology::{CpuSet, Kind, Machine, parse_cpu_list};

use crate::support::*;

#[test]
fn captured_machines_have_the_expected_groups() {
    let machines = checkout().join("../shared/machines");
    require!(machines, "tar", "bzip2");
    for name in [
        "made-l2-above-packages",
        "made-epyc-9555",
        "made-neoverse-v2",
        "16em64t-4s2c2t",
        "20em64t-hybrid-1p6c2t+2ca4co1t",
    ] {
        let folder = scratch();
        command("tar")
            .arg("xf")
            .arg(machines.join(format!("roots/{name}.tar.bz2")))
            .current_dir(&folder)
            .succeeds();
        let expected = std::fs::read(machines.join(format!("expected/{name}.json"))).unwrap();
        let expected: serde_json::Value = serde_json::from_slice(&expected).unwrap();
        let cpus = CpuSet::from_iter(parse_cpu_list(expected["pus"].as_str().unwrap()).unwrap());
        let machine = Machine::from_sysfs(&entries(folder.path())[0], &cpus);
        for (kind, listed) in [
            (Kind::Package, &expected["packages"]),
            (Kind::Core, &expected["cores"]),
            (Kind::Cache(2), &expected["caches"]["L2"]),
        ] {
            let mut found: Vec<&CpuSet> =
                machine.objects(kind).map(|object| &object.cpus).collect();
            found.sort_by_key(|cpus| cpus.first());
            let listed = listed
                .as_array()
                .unwrap()
                .iter()
                .map(|item| item.get("cpus").unwrap_or(item).as_str().unwrap());
            assert!(found.iter().map(ToString::to_string).eq(listed), "{name}: {kind:?}");
        }
    }
}
