//! Where the result of `raddle stat` goes.

use std::path::{Path, PathBuf};

use raddle_launch::{Error, Rank};

use crate::common::{check_destination, is_stream};

#[derive(Default)]
pub struct Destinations {
    /// Without it, the report goes to standard error.
    pub report: Option<PathBuf>,
    pub is_csv: bool,
    pub json: Option<PathBuf>,
    /// This rank's file in the folder of a run.
    pub part: Option<PathBuf>,
}

pub fn host() -> String {
    std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().into()
}

/// With LIKWID's placeholders filled in.
fn filled(pattern: &Path, rank: u32) -> PathBuf {
    let Some(pattern) = pattern.to_str().filter(|pattern| pattern.contains('%')) else {
        return pattern.into();
    };
    let job = ["SLURM_JOB_ID", "PBS_JOBID"]
        .iter()
        .find_map(|name| std::env::var(name).ok())
        .unwrap_or("0".into());
    pattern
        .replace("%h", &host())
        .replace("%p", &std::process::id().to_string())
        .replace("%r", &rank.to_string())
        .replace("%j", &job)
        .into()
}

fn is_named(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|its| its.eq_ignore_ascii_case(extension))
}

impl Destinations {
    pub fn new(
        output: Option<&Path>,
        json: Option<&Path>,
        is_csv: bool,
        rank: Option<&Rank>,
    ) -> Result<Self, Error> {
        let (number, has_peers) =
            (rank.map_or(0, |rank| rank.number), rank.is_some_and(|rank| rank.of != Some(1)));
        let is_of_all = |pattern: &Path| {
            rank.is_some()
                && !is_stream(pattern)
                && !["%r", "%p"].iter().any(|mark| pattern.to_string_lossy().contains(mark))
        };
        let is_folder = |pattern: &&Path| {
            let is_file =
                ["csv", "json", "txt"].iter().any(|extension| is_named(pattern, extension));
            filled(pattern, number).is_dir()
                || pattern.as_os_str().as_encoded_bytes().ends_with(b"/")
                || is_of_all(pattern) && !is_file
        };
        let (folder, file) =
            (output.filter(is_folder), output.filter(|pattern| !is_folder(pattern)));
        if let Some(shared) =
            file.into_iter().chain(json).find(|pattern| has_peers && is_of_all(pattern))
        {
            return Err(Error::Input(format!(
                "all ranks would write {shared:?}; give -o a folder, or put %r in the name"
            )));
        }
        let mut all = Self {
            report: file.map(|file| filled(file, number)),
            json: json.map(|file| filled(file, number)),
            ..Self::default()
        };
        all.is_csv = is_csv || all.report.as_deref().is_some_and(|path| is_named(path, "csv"));
        all.json = all.json.or_else(|| all.report.take_if(|path| is_named(path, "json")));
        if let Some(folder) = folder.map(|folder| filled(folder, number)) {
            std::fs::create_dir_all(&folder)
                .map_err(|source| Error::Write { path: folder.clone(), source })?;
            all.part = Some(folder.join(raddle_analysis::part_name(number)));
        }
        [&all.report, &all.json, &all.part]
            .into_iter()
            .flatten()
            .try_for_each(|path| check_destination(path))?;
        Ok(all)
    }
}
