//! From addresses in files to places in a program.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use raddle_binaries::{Position, positions};
use raddle_results::Source;

/// It reads a file again only for addresses that it has not seen.
#[derive(Default)]
pub struct Sources(HashMap<PathBuf, HashMap<u64, Source>>);

impl Sources {
    pub(crate) fn learn<'a>(&mut self, addresses: impl Iterator<Item = (&'a Path, u64)>) {
        let mut unknown = BTreeMap::<_, Vec<_>>::new();
        for (path, address) in
            addresses.filter(|&(path, address)| self.find(path, address).is_none())
        {
            unknown.entry(path).or_default().push(address);
        }
        for (path, addresses) in unknown {
            let source = |(offset, Position { line, function })| {
                let ((file, line), (function, function_offset)) = (line.unzip(), function.unzip());
                let object = path.to_string_lossy().into();
                (
                    offset,
                    Source { file, line, function, function_offset, object, offset }
                        .of_whole_line(),
                )
            };
            self.0
                .entry(path.into())
                .or_default()
                .extend(positions(path, addresses.into_iter()).into_iter().map(source));
        }
    }

    fn find(&self, path: &Path, address: u64) -> Option<&Source> {
        self.0.get(path)?.get(&address)
    }

    /// All the code of one line is one place.
    pub(crate) fn get(&self, path: &Path, address: u64) -> Source {
        self.find(path, address).cloned().unwrap_or_default()
    }
}
