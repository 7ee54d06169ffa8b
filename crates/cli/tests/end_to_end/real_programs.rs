//! Packaged programs give the same results on raddle's runtime as on their own.

use std::path::Path;
use std::{fs, iter};

use crate::support::*;

/// Runs `script` in a folder that `prepare` has filled, on each runtime, and compares the output.
fn same_results(prepare: impl Fn(&Path), program: &[&str], report: &str) -> String {
    let [native, served] = [false, true].map(|on_raddle| {
        let folder = scratch();
        prepare(folder.path());
        let mut launch = if on_raddle { run(program) } else { command(program[0]) };
        launch.current_dir(&folder).env("OMP_NUM_THREADS", "3");
        let output = if on_raddle {
            launch.is_served()
        } else {
            launch.args(&program[1..]).succeeds().stdout
        };
        fs::write(folder.path().join("output"), output.trim()).unwrap();
        command("sh").args(["-ec", report]).current_dir(&folder).prints()
    });
    assert!(!native.is_empty());
    assert_eq!(native, served);
    served
}

fn noise(seed: u32) -> impl Iterator<Item = u8> {
    let states = iter::successors(Some(seed), |state| {
        Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223))
    });
    states.skip(2).map(|state| (state >> 24) as u8)
}

#[test]
fn par2() {
    require!("par2");
    let prepare = |folder: &Path| {
        for file in 0..4 {
            fs::write(
                folder.join(format!("data{file}")),
                Vec::from_iter(noise(file).take(1 << 20)),
            )
            .unwrap();
        }
    };
    let create = ["par2", "create", "-q", "-r30", "set.par2", "data0", "data1", "data2", "data3"];
    same_results(
        prepare,
        &create,
        "rm data1; par2 repair -qq set.par2 >/dev/null; sha256sum data? *.par2",
    );
}

#[test]
fn primecount() {
    require!("primecount");
    assert_eq!(same_results(|_| {}, &["primecount", "1e14"], "cat output"), "3204941750802");
}

#[test]
fn fasttree() {
    require!("fasttreeMP");
    let prepare = |folder: &Path| {
        let mut sequences =
            vec![Vec::from_iter(noise(1).take(300).map(|byte| b"ACGT"[usize::from(byte % 4)]))];
        // With more than 50 sequences, its search for top hits depends on timing, on any runtime.
        for child in 1..50 {
            let mutations =
                noise(child as u32 * 7919).map(|byte| b"ACGT".get(usize::from(byte % 32)));
            sequences.push(
                sequences[child / 2]
                    .iter()
                    .zip(mutations)
                    .map(|(old, new)| *new.unwrap_or(old))
                    .collect(),
            );
        }
        let records = sequences
            .iter()
            .enumerate()
            .map(|(name, bases)| format!(">s{name}\n{}\n", bases.escape_ascii()));
        fs::write(folder.join("alignment"), records.collect::<String>()).unwrap();
    };
    same_results(prepare, &["fasttreeMP", "-nt", "-quiet", "alignment"], "cat output");
}

#[test]
fn imagemagick() {
    require!("convert-im6");
    let steps =
        "convert-im6 logo: -resize 200% -blur 0x3 -rotate 17 -equalize -sharpen 0x1 picture.ppm";
    same_results(|_| {}, &steps.split(' ').collect::<Vec<_>>(), "sha256sum picture.ppm");
}

#[test]
fn xtb() {
    require!("xtb");
    let prepare = |folder: &Path| {
        let water = |n: usize| {
            let (x, y) = (2.9 * (n % 3) as f64, 3.1 * (n / 3) as f64);
            format!("O {x} {y} 0\nH {} {y} 0.1\nH {} {} 0\n", x + 0.96, x - 0.24, y + 0.93)
        };
        fs::write(
            folder.join("water.xyz"),
            format!("18\n\n{}", (0..6).map(water).collect::<String>()),
        )
        .unwrap();
    };
    // The last digits depend on the order of its sums, on any runtime.
    let report =
        r#"awk '/TOTAL ENERGY|GRADIENT NORM|HOMO-LUMO GAP/ { printf "%.7f\n", $4 }' output"#;
    same_results(prepare, &["xtb", "water.xyz", "--grad"], report);
}

#[test]
fn scikit_learn() {
    let python = checkout().join(".tools/python/bin/python");
    require!(python);
    same_results(
        |_| {},
        &[python.to_str().unwrap(), source("learn.py").to_str().unwrap()],
        "cat output",
    );
}
