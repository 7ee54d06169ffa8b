//! Making files that are there whole or not at all.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::Path;

use tempfile::{Builder, TempDir};

use crate::Error;
use crate::signals::{ENDING, Held, without_write_signals};

/// Has `make` create a hidden draft beside `path`, and renames it. Only `SIGKILL` can leave the draft behind.
fn replace(path: &Path, make: impl FnMut(&Path) -> io::Result<()>) -> Result<(), Error> {
    let _held = Held::new(ENDING);
    let draft = Builder::new().prefix(".raddle-").make_in(path.parent().unwrap_or(path), make);
    draft.and_then(|draft| Ok(draft.persist(path)?)).map_err(Error::writing(path))
}

/// The umask applies to `mode`.
pub fn write_whole(path: &Path, contents: &[u8], mode: u32) -> Result<(), Error> {
    replace(path, |draft| {
        let mut file = File::options().write(true).create_new(true).mode(mode).open(draft)?;
        without_write_signals(|| file.write_all(contents))
            .and_then(|()| file.sync_all())
            .inspect_err(|_| _ = std::fs::remove_file(draft))
    })
}

pub(crate) fn link(path: &Path, target: &str) -> Result<(), Error> {
    replace(path, |draft| symlink(target, draft))
}

/// Fails as [`write_whole`] would, so that a long run is not made for nothing.
pub fn check_writable(path: &Path) -> Result<(), Error> {
    let check = || match path.is_dir() {
        true => Err(io::ErrorKind::IsADirectory.into()),
        false => {
            tempfile::tempfile_in(Path::new(".").join(path.parent().unwrap_or(path))).map(drop)
        }
    };
    check().map_err(Error::writing(path))
}

/// For what a program records. Its path is absolute, since the program may change its own folder.
pub(crate) fn temporary_folder(prefix: &str) -> Result<TempDir, Error> {
    Builder::new().prefix(prefix).tempdir().map_err(Error::writing(&std::env::temp_dir()))
}
