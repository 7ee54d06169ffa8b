//! The table of crates in the manual, against their manifests.

use std::fs;

use crate::support::{checkout, entries};

#[test]
fn the_table_has_every_crate_and_each_depends_only_on_those_below_it() {
    let page = fs::read_to_string(checkout().join("docs/architecture.md")).unwrap();
    let rows = page.lines().skip_while(|line| !line.starts_with("| Group"));
    let table: Vec<_> = rows.skip(2).map_while(|row| row.split('`').nth(1)).collect();
    let folders = entries(&checkout().join("crates"));
    assert_eq!(table.len(), folders.len());
    for folder in folders {
        let name = folder.file_name().unwrap();
        let row = table.iter().position(|listed| name == *listed);
        let below = &table[row.unwrap_or_else(|| panic!("{name:?} is not listed")) + 1..];
        let manifest = fs::read_to_string(folder.join("Cargo.toml")).unwrap();
        for needed in manifest.lines().filter_map(|line| line.strip_prefix("raddle-")) {
            let needed = needed.split(['.', ' ']).next().unwrap();
            assert!(below.contains(&needed), "{name:?} depends on {needed}");
        }
    }
}
