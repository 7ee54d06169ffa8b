//! `raddle topo` on captured machines, against what hwloc sees in them.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use raddle_topology::sysfs::Detail;
use raddle_topology::{Machine, file};
use serde_json::Value;

use crate::support::*;

const LSTOPO: &str = "lstopo-no-graphics";

fn all_names() -> Vec<String> {
    let expected = entries(&machines().join("expected"));
    assert!(!expected.is_empty());
    expected.iter().map(|path| path.file_stem().unwrap().to_str().unwrap().into()).collect()
}

fn show(source: impl AsRef<OsStr>, format: &str) -> String {
    raddle(&["topo", "--format", format, "--input"]).arg(source).succeeds().stdout
}

fn load(source: impl AsRef<OsStr>) -> Machine {
    raddle_topology_io::load(source.as_ref(), Detail::Pmus, drop).unwrap()
}

#[test]
fn hwloc_sees_in_our_xml_what_it_sees_in_the_source() {
    let summary = checkout().join("../shared/tools/topology-summary");
    require!(machines(), summary, LSTOPO, "python3");
    let folder = scratch();
    let xml = folder.path().join("machine.xml");
    for name in all_names() {
        fs::write(&xml, show(machine(&name), "xml")).unwrap();
        let seen: Value = serde_json::from_str(&command(&summary).arg(&xml).prints()).unwrap();
        let expected = fs::read(machines().join(format!("expected/{name}.json"))).unwrap();
        assert_eq!(seen, serde_json::from_slice::<Value>(&expected).unwrap(), "{name}");
    }
}

#[test]
fn every_machine_is_sound_reads_back_and_fits_a_screen() {
    require!(machines());
    let folder = scratch();
    let captured = folder.path().join("machine.json");
    for name in all_names() {
        raddle(&["topo", "capture", "--input", &machine(&name)]).arg(&captured).succeeds();
        let original = load(machine(&name));
        original.check_invariants().unwrap();
        assert_eq!(load(&captured), original, "{name}");
        let text = show(&captured, "text");
        let fits = text.lines().count() <= 40 && text.lines().all(|line| line.len() <= 132);
        assert!(
            fits && (original.cpus.len() < 256 || text.lines().count() <= 24),
            "{name}:\n{text}"
        );
    }
}

#[test]
fn a_root_is_the_same_as_a_folder_and_as_any_archive() {
    require!(machines(), "tar", "bzip2", "gzip");
    for name in ["32em64t-2n8c+dax+nvme+mic+dimms", "made-xeon-8480", "fakeheteromemtiers"] {
        let folder = scratch();
        let root = folder.path().join("unpacked/a café");
        fs::create_dir_all(&root).unwrap();
        unpack(name, &root);
        command("sh")
            .args(["-ec", "tar cf ../../plain .; tar czf ../../packed -C .. ."])
            .current_dir(&root)
            .succeeds();
        for source in [
            &root,
            root.parent().unwrap(),
            &folder.path().join("plain"),
            &folder.path().join("packed"),
        ] {
            assert_eq!(load(source), load(machine(name)), "{source:?}");
        }
    }
}

#[test]
fn text_folds_repeats_and_assumes_no_order_of_levels() {
    require!(machines());
    let hierarchy = |name: &str| {
        let text = show(machine(name), "text");
        let rows = text
            .lines()
            .skip_while(|line| !line.starts_with("Hierarchy"))
            .skip(1)
            .take_while(|line| !line.is_empty());
        rows.map(|row| row.trim().split("  ").next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(
        hierarchy("made-l2-above-packages"),
        ["NUMA node + L2 2 MiB", "2 x package", "2 x L1d 32 KiB + L1i 32 KiB + core"]
    );
    assert_eq!(
        hierarchy("made-epyc-9555"),
        [
            "machine",
            "2 x package + NUMA node",
            "8 x L3 32 MiB",
            "8 x L2 1 MiB + L1d 48 KiB + L1i 32 KiB + core of 2 threads"
        ]
    );
    let confined = show(machine("16amd64-8n2c-cpusets"), "text");
    assert!(
        confined.contains("Offline CPUs: 4\nForbidden CPUs: 7-11\nForbidden NUMA nodes: 0,5-7\n"),
        "{confined}"
    );
    assert_eq!(
        raddle(&["topo", "--all", "--input", "package:2 core:3 pu:2"])
            .prints()
            .matches("of 2 threads")
            .count(),
        6
    );
}

#[test]
fn contradictory_firmware_gives_one_warning_and_a_model() {
    require!(machines());
    for (name, cause) in
        [("8em64t-2s2ca2c-buggynuma", "NUMA node 1"), ("40intel64-4n10c+pci-conflicts", "disagree")]
    {
        let outcome = raddle(&["places", "cores(2)", "--input", &machine(name)]).outcome();
        assert_eq!(outcome.says(0, &["contradicts itself", cause]).stdout.split(',').count(), 2);
    }
}

#[test]
fn a_capture_has_the_pmus_and_no_identities() {
    require!(machines(), "tar", "bzip2");
    let capture = |source: &str| raddle(&["topo", "capture", "-", "--input", source]).prints();
    let pmus = file::read(capture(&machine("made-epyc-9555")).as_bytes()).unwrap().pmus;
    assert_eq!(pmus.iter().filter(|pmu| pmu.name.starts_with("amd_umc_")).count(), 24);
    let power = pmus.iter().find(|pmu| pmu.name == "power").unwrap();
    assert!(
        power.cpumask.is_some()
            && power.format.contains_key("event")
            && power.events["energy-pkg.unit"] == "Joules"
    );

    let folder = scratch();
    let renamed = folder.path().join("usb.xml");
    let xml = fs::read_to_string(machine("cxlmem+dax.v3.xml")).unwrap();
    fs::write(&renamed, xml.replace("enp0s2", "enx525400123456")).unwrap();
    for secret in ["52:54:00", "525400", "QM0000"] {
        assert!(
            fs::read_to_string(&renamed).unwrap().contains(secret)
                && !capture(renamed.to_str().unwrap()).contains(secret)
        );
    }
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    assert!(!raddle(&["topo", "capture", "-"]).prints().contains(&format!("\"{}\"", host.trim())));
}

#[test]
fn cxl_memory_is_told_by_its_device() {
    require!(machines(), "tar", "bzip2");
    let folder = scratch();
    unpack("fakeheteromemtiers", folder.path());
    let script = "cd sys; cxl=devices/platform/ACPI0017:00/root0/decoder0.0/region0/dax_region0/dax5.0; mkdir -p $cxl
        cp bus/dax/devices/dax5.0/target_node $cxl; ln -sfn ../../../$cxl bus/dax/devices/dax5.0; cat $cxl/target_node";
    let node = command("sh").args(["-ec", script]).current_dir(&folder).prints();
    assert_eq!(
        load(folder.path()).node(node.parse().unwrap()).unwrap().tier.as_deref(),
        Some("CXL-DRAM")
    );
}

#[test]
fn diff_names_what_ails_a_node() {
    require!(machines(), "tar", "bzip2");
    let (folder, name) = (scratch(), "32em64t-2n8c+dax+nvme+mic+dimms");
    let [healthy, sick] = ["healthy", "sick"].map(|state| folder.path().join(state));
    let edit = |root: &Path, script: &str| {
        command("sh").args(["-ec", script]).current_dir(root.join("sys")).succeeds()
    };
    for root in [&healthy, &sick] {
        fs::create_dir(root).unwrap();
        unpack(name, root);
        edit(root, "echo 8 > bus/pci/devices/0000:82:00.0/current_link_width");
    }
    let diff = || raddle(&["topo", "diff", "healthy", "sick"]).current_dir(&folder).outcome();
    edit(&sick, "echo 'Node 0 MemTotal: 16740000 kB' > devices/system/node/node0/meminfo");
    assert_eq!((diff().status, &*diff().stdout), (0, "No differences.\n"));

    edit(
        &sick,
        "echo 'Node 1 MemTotal: 12582912 kB' > devices/system/node/node1/meminfo
        echo 0-4,6-15 > devices/system/cpu/online
        echo 10240K > devices/system/cpu/cpu8/cache/index3/size
        echo 4 > bus/pci/devices/0000:82:00.0/current_link_width
        rm bus/pci/devices/0000:83:00.0 class/block/sda",
    );
    let expected = "CPU 5: online in healthy, offline in sick
L3: 1 x L3 20 MiB on CPUs 8-15 in healthy, 1 x L3 10 MiB on CPUs 8-15 in sick
NUMA node 1: 16 GiB in healthy, 12 GiB in sick
gpu 0000:83:00.0: present in healthy, absent in sick
nic 0000:82:00.0: 15b3:1003 x8 in healthy, 15b3:1003 x4 in sick
drive 0000:00:1f.2: sda in healthy, no driver in sick
";
    assert_eq!((diff().status, &*diff().stdout), (66, expected));
}

#[test]
fn names_stay_text_in_every_output() {
    require!("python3", LSTOPO);
    let folder = scratch();
    let source = folder.path().join("odd.json");
    let odd = "<script>&\"'\u{1b}[2J";
    let mut facts: Value = serde_json::from_str(&show("package:2 core:2 pu:1", "json")).unwrap();
    facts["processor"]["name"] = odd.into();
    facts["nodes"][0]["tier"] = odd.into();
    facts["devices"] = serde_json::json!([{ "kind": "nic", "names": [odd], "local_cpus": "0-1" }]);
    fs::write(&source, facts.to_string()).unwrap();

    assert!(!show(&source, "text").contains('\u{1b}'));
    for format in ["svg", "xml"] {
        let output = folder.path().join(format!("out.{format}"));
        fs::write(&output, show(&source, format)).unwrap();
        let count = "import sys, xml.etree.ElementTree as T
print(sum('<script>&\"' in s for e in T.parse(sys.argv[1]).iter() for s in [e.text or '', *e.attrib.values()]))";
        assert_eq!(command("python3").args(["-c", count]).arg(&output).prints(), "3", "{format}");
    }
    assert!(
        command(LSTOPO).arg("-i").arg(folder.path().join("out.xml")).prints().contains("<script>")
    );
}

#[test]
fn the_site_file_is_used_only_where_it_matches() {
    require!(GCC, "taskset");
    let Some([_, b]) = two_cpus() else { return skip("it needs two CPUs") };
    let folder = scratch();
    let site = folder.path().join("site.json");
    raddle(&["topo", "capture"]).arg(&site).prints();
    let mut facts: Value = serde_json::from_slice(&fs::read(&site).unwrap()).unwrap();
    let marker = serde_json::json!({ "kind": "group", "label": "marker", "cpus": facts["cpus"] });
    facts["objects"].as_array_mut().unwrap().push(marker);
    let with_site = |facts: &Value, arguments: &[&str]| {
        fs::write(&site, facts.to_string()).unwrap();
        command("taskset")
            .args(["-c", &b.to_string(), RADDLE])
            .args(arguments)
            .env("RADDLE_TOPOLOGY", &site)
            .env("OMP_PLACES", "cores")
            .outcome()
    };
    let used = with_site(&facts, &["topo"]);
    assert!(used.stdout.contains("marker") && used.stderr.is_empty(), "{used:?}");
    assert_eq!(with_site(&facts, &["places", "group:0"]).stdout.trim(), b.to_string());

    for (path, value, what) in [
        ("/processor/name", Value::from("another"), "processor"),
        ("/cpus", "0-999".into(), "online CPUs"),
        ("/nodes/0/bytes", 1.into(), "memory"),
        ("/version", 2.into(), "newer"),
    ] {
        let mut other = facts.clone();
        *other.pointer_mut(path).unwrap() = value;
        assert!(
            !with_site(&other, &["topo"])
                .says(0, &["ignoring RADDLE_TOPOLOGY", what])
                .stdout
                .contains("marker")
        );
        with_site(&other, &["run", &openmp(GCC, "probe.c"), "cpus"])
            .says(0, &["ignoring RADDLE_TOPOLOGY", what]);
    }
}
