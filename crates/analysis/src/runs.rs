//! Reading saved results, and telling which of them are of one run.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use raddle_results::{Saved, Stat};
use raddle_text::words::count;

use crate::merging::{merged, rank_of};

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
    let workers = std::thread::available_parallelism().map_or(1, usize::from).min(16);
    std::thread::scope(|scope| {
        let read =
            |paths: &[PathBuf]| paths.iter().map(|path| Saved::read(path)).collect::<Vec<_>>();
        let threads: Vec<_> = paths
            .chunks(paths.len().div_ceil(workers).max(1))
            .map(|some| scope.spawn(move || read(some)))
            .collect();
        threads.into_iter().flat_map(|thread| thread.join().expect("it does not panic")).collect()
    })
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
        let (mut gathered, mut ranks) = (Vec::<(&Path, Vec<Stat>)>::new(), HashSet::new());
        for (result, path) in read_all(alike).into_iter().zip(alike) {
            match result? {
                Saved::Stat(stat) if stat.part.is_some() => {
                    let rank = rank_of(&stat);
                    if gathered.is_empty() || ranks.contains(&rank) {
                        ranks.clear();
                        gathered.push((path, Vec::new()));
                    }
                    ranks.insert(rank);
                    gathered.last_mut().expect("there is one").1.push(*stat);
                }
                whole => runs.push((path.display().to_string(), whole)),
            }
        }
        runs.extend(gathered.into_iter().map(|(path, mut parts)| {
            let run = if parts.len() == 1 { parts.remove(0) } else { merged(parts) };
            (path.display().to_string(), run.into())
        }));
    }
    Ok(runs)
}
