//! Reading saved results, and telling which of them are of one run.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use raddle_results::Saved;
use raddle_text::words::count;

use crate::merging::{merged, rank_of};
use crate::shares::map_on_threads;

/// Of a rank's file, in the folder of its run.
pub fn part_name(rank: u32) -> String {
    format!("rank-{rank}.json")
}

fn is_part_name(name: &str) -> bool {
    name.strip_prefix("rank-")
        .and_then(|rest| rest.strip_suffix(".json"))
        .is_some_and(|rank| rank.parse::<u32>().is_ok())
}

fn read_all(paths: &[PathBuf]) -> Vec<Result<Saved, String>> {
    map_on_threads(paths, 16, |path| Saved::read(path))
}

/// A part that cannot be read costs only itself.
fn of_folder(folder: &Path) -> Result<Saved, String> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let entries = entries.map_err(|error| format!("{}: {error}", folder.display()))?;
    let mut paths: Vec<_> = entries
        .iter()
        .filter(|entry| entry.file_name().to_str().is_some_and(is_part_name))
        .map(fs::DirEntry::path)
        .collect();
    paths.sort();
    let (mut parts, mut failures) = (Vec::new(), Vec::new());
    for (result, path) in read_all(&paths).into_iter().zip(&paths) {
        match result {
            Ok(Saved::Stat(part)) => parts.push(*part),
            Ok(_) => failures.push(format!("{}: it is not of raddle stat", path.display())),
            Err(cause) => failures.push(cause),
        }
    }
    if parts.is_empty() {
        return Err(failures.pop().unwrap_or_else(|| {
            format!("{}: there is no result of `raddle stat -o` in this folder", folder.display())
        }));
    }
    let mut run = merged(parts);
    run.notes.extend(
        failures.first().map(|first| {
            format!("{} cannot be read, such as {first}", count(failures.len(), "file"))
        }),
    );
    Ok(run.into())
}

/// Each run with a name. Files in a row are one run while they are of different ranks, and in one folder.
pub fn runs(paths: &[PathBuf]) -> Result<Vec<(String, Saved)>, String> {
    let mut runs = Vec::new();
    for alike in paths
        .chunk_by(|one, other| one.parent() == other.parent() && !one.is_dir() && !other.is_dir())
    {
        if alike[0].is_dir() {
            runs.push((alike[0].display().to_string(), of_folder(&alike[0])?));
            continue;
        }
        let results = read_all(alike).into_iter().collect::<Result<Vec<_>, _>>()?;
        let mut files = results.into_iter().zip(alike).peekable();
        while let Some((first, path)) = files.next() {
            let run = match first {
                Saved::Stat(first) if first.part.is_some() => {
                    let (mut ranks, mut parts) = (HashSet::from([rank_of(&first)]), vec![*first]);
                    let mut is_new_rank = |(next, _): &(Saved, _)| matches!(next, Saved::Stat(next) if next.part.is_some() && ranks.insert(rank_of(next)));
                    while let Some((Saved::Stat(part), _)) = files.next_if(&mut is_new_rank) {
                        parts.push(*part);
                    }
                    if parts.len() == 1 { parts.remove(0) } else { merged(parts) }.into()
                }
                whole => whole,
            };
            runs.push((path.display().to_string(), run));
        }
    }
    Ok(runs)
}
