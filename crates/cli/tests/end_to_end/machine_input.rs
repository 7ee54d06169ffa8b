//! Sources of a machine that are odd, damaged or too large.

use std::fs;

use crate::support::*;

const SMALL: &str = "package:2 numa:1 l2:2 core:1 pu:2";

fn topo(contents: impl AsRef<[u8]>) -> Outcome {
    let folder = scratch();
    fs::write(folder.path().join("source"), contents).unwrap();
    raddle(&["topo", "--input", "source"]).current_dir(&folder).outcome()
}

fn small(format: &str) -> String {
    raddle(&["topo", "--input", SMALL, "--format", format]).prints()
}

#[test]
fn files_as_people_save_them_give_the_same_machine() {
    let expected = small("text");
    let commented = small("xml").replace("<topology ", "\n<!-- node 7 -->\n\n<topology ");
    let recased = small("xml").replace("0x", "0X").replace("NUMANode", "numanode");
    let annotated = "# node 7\npackage:2 numa:1 # one each\nl2:2(size=4Mi) core:1 pu:2\n";
    for text in [commented, recased, small("json"), format!("{SMALL}\n"), annotated.into()] {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for contents in [format!("\n\n{text}").as_bytes(), windows.as_bytes(), &utf16] {
            let outcome = topo(contents);
            assert_eq!((outcome.stdout.trim(), &*outcome.stderr), (&*expected, ""));
        }
    }
    assert_eq!(
        raddle(&["topo", "--input", " Socket:2  NUMANode:1\tL2Cache:2 Core:1 PU:2 "]).prints(),
        expected
    );
}

#[test]
fn a_machine_file_of_version_1_opens_whole() {
    let stored = checkout().join("crates/cli/tests/stored/machine-1.json");
    let parsed = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    let rewritten = raddle(&["topo", "capture", "-", "--input"]).arg(&stored).prints();
    assert_eq!(parsed(&rewritten), parsed(&fs::read_to_string(stored).unwrap()));
}

#[test]
fn a_bad_file_names_its_cause() {
    let (xml, json) = (small("xml"), small("json"));
    let measured = |figures| json.replacen('{', &format!("{{\"measured\": {figures},"), 1);
    for (contents, cause) in [
        ("", "empty"),
        ("<\0t\0", "not a tar archive, hwloc XML"),
        ("hello", "not a tar archive, hwloc XML"),
        ("<html></html>", "not hwloc's XML"),
        ("{}", "\"format\""),
        (&xml[..xml.len() / 2], "cut off"),
        (&xml[..xml.len() - "</topology>".len()], "cut off"),
        (&json[..json.len() / 2], "cut off"),
        (&xml.replace("version=\"2.0\"", "version=\"4.0\""), "newer"),
        (&xml.replace(" version=\"2.0\"", ""), "format 1"),
        (&xml.replacen(" cpuset=\"0x", " cpuset=\"0xg", 1), "cpuset="),
        (&xml.replacen("</object>", "</thing>", 1), "thing"),
        (&json.replace("\"version\": 1", "\"version\": 2, \"cpus\": []"), "version 2"),
        (&json.replace("\"0-7\"", "\"0-70000\""), "limit of 65536 CPUs"),
        (&json.replace("\"core\"", "\"corn\""), "corn"),
        (&json.replace("\"tier\"", "\"teir\""), "unknown key, \"nodes.0.teir\""),
        (&measured(r#"{"corespeed": 2}"#), "\"measured.corespeed\""),
        (&measured(r#"{"levels": [{"name": "L1", "bytes": 8, "latency": 1}]}"#), "`latency`"),
        (&format!("<topology version=\"2.0\">{}", "<a>".repeat(100_000)), "limit of 128"),
    ] {
        topo(contents).says(2, &["source: ", cause]);
    }
    for (source, cause) in [
        ("no/such/file", "No such file"),
        ("/usr", "no online CPU"),
        ("/dev/zero", "not a tar archive"),
        ("package:2 cor3:2", "cor3"),
        ("package:0 pu:1", "above 0"),
        ("core:2 core:2", "two levels"),
        ("l2:2(size=1 MB) pu:1", "MB"),
        ("core:2 pu:1(indexes=0,0)", "different numbers"),
        ("package:99999 core:99999 pu:99999", "limit of 65536 CPUs"),
        (&"group:1 ".repeat(100), "limit of 64"),
    ] {
        raddle(&["topo", "--input", source]).outcome().says(2, &[cause]);
    }
}

#[test]
fn a_bad_archive_names_its_cause_and_leaves_nothing() {
    require!(machines(), "tar", "bzip2", "gzip", "python3");
    let packed = fs::read(machine("made-epyc-9555")).unwrap();
    topo(&packed[..packed.len() / 2]).says(2, &["cut off"]);
    topo(&packed[..packed.len() - 3]).says(2, &["cut off"]);
    let mut flipped = packed.clone();
    flipped[packed.len() / 2] ^= 0x10;
    topo(flipped).says(2, &["damaged"]);

    let folder = scratch();
    let script = r#"
import io, os, tarfile
def archive(name, *entries):
    with tarfile.open(name, "w") as out:
        for path, content in entries:
            info = tarfile.TarInfo(path)
            if isinstance(content, str):
                info.type, info.linkname, content = tarfile.SYMTYPE, content, b""
            info.size = len(content)
            out.addfile(info, io.BytesIO(content))
cpus = "sys/devices/system/cpu/"
one_cpu = (cpus + "cpu0/online", b"1")
archive("escapes", one_cpu, ("../escaped", b"x"), ("proc/cpuinfo", "/proc/cpuinfo"), (cpus + "online", "online"))
archive("deep", one_cpu, ("a/" * 100 + "b", b""))
archive("short", one_cpu, (cpus + "cpu1/online", b"1"))
os.truncate("short", 1024)
huge = tarfile.TarInfo("huge")
huge.size = 1 << 32
open("huge", "wb").write(huge.tobuf())
os.mkdir("inner")
"#;
    command("python3").args(["-c", script]).current_dir(&folder).succeeds();
    let read = |name: &str| {
        raddle(&["topo", "--input", &format!("../{name}")])
            .current_dir(folder.path().join("inner"))
            .outcome()
    };
    let before = entries(folder.path());
    assert!(
        read("escapes").stdout.starts_with("1 NUMA node, 1 CPU\n"),
        "no link leads to this machine's files"
    );
    read("deep").says(2, &["limit of 64"]);
    read("short").says(2, &["cut off"]);
    read("huge").says(2, &["limit of 64 MiB"]);
    assert_eq!(
        (entries(folder.path()), entries(&folder.path().join("inner"))),
        (before, Vec::new())
    );
}

#[test]
fn a_failed_capture_keeps_the_old_file() {
    let folder = scratch();
    let file = folder.path().join("machine.json");
    fs::write(&file, "old").unwrap();
    raddle(&["topo", "capture", "--input", "core:0"]).arg(&file).outcome().says(2, &["core:0"]);
    assert_eq!(fs::read_to_string(&file).unwrap(), "old");
    raddle(&["topo", "capture", "/dev/full"]).outcome().says(2, &["/dev/full", "No space"]);
    raddle(&["topo", "capture", "no/such/folder"])
        .outcome()
        .says(2, &["cannot write no/such/folder"]);
    raddle(&["topo", "capture", "machine.json", "--input", SMALL]).current_dir(&folder).prints();
    assert_eq!(
        (fs::read_to_string(&file).unwrap().trim(), entries(folder.path()).len()),
        (&*small("json"), 1)
    );
}

#[test]
fn json_has_standard_output_to_itself() {
    for (command, format) in [
        (&["topo"][..], "raddle-machine"),
        (&["topo", "diff", SMALL], "raddle-machine-diff"),
        (&["places", "0"], "raddle-places"),
    ] {
        let text = raddle(command).args(["--input", SMALL, "--json", "-"]).prints();
        assert_eq!(serde_json::from_str::<serde_json::Value>(&text).unwrap()["format"], format);
    }
}
