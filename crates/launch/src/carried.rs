//! The library inside this binary, and the folder that holds it under each of its names.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use raddle_omp_table::{LIBRARY, STAND_INS};

use crate::Error;

#[repr(C, align(8))]
struct Aligned<Bytes: ?Sized>(Bytes);

static CARRIED: &Aligned<[u8]> = &Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/runtime.so")));

/// Tells this build's library from any other.
pub(crate) const HASH: &str = env!("CARRIED_HASH");

pub(crate) fn bytes() -> &'static [u8] {
    &CARRIED.0
}

/// Whether `folder` is as [`lay_out`] left it. Cleaners of caches remove single files.
pub(crate) fn is_complete(folder: &Path) -> bool {
    let is_whole = |name: &&str| {
        fs::metadata(folder.join(name)).is_ok_and(|file| file.len() == bytes().len() as u64)
    };
    STAND_INS.iter().all(is_whole)
}

/// Each entry appears whole or not at all, so any number of processes can do this at once.
pub(crate) fn lay_out(folder: &Path) -> Result<(), Error> {
    write_whole(&folder.join(LIBRARY), bytes(), 0o755)?;
    STAND_INS.iter().try_for_each(|name| {
        put_in_place(&folder.join(name), |folder| {
            tempfile::Builder::new().make_in(folder, |path| symlink(LIBRARY, path))
        })
    })
}

pub(crate) fn write_whole(path: &Path, contents: &[u8], mode: u32) -> Result<(), Error> {
    put_in_place(path, |folder| {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(contents)?;
        file.as_file().set_permissions(Permissions::from_mode(mode))?;
        file.as_file().sync_all()?;
        Ok(file)
    })
}

fn put_in_place<F>(
    path: &Path,
    make: impl FnOnce(&Path) -> io::Result<tempfile::NamedTempFile<F>>,
) -> Result<(), Error> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)
        .and_then(|()| Ok(make(folder)?.persist(path).map(drop)?))
        .map_err(|source| Error::Write { path: path.into(), source })
}
