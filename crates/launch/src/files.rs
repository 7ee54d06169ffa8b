//! Writing a file so that it is there whole or not at all.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::Error;

/// The umask applies to `mode`.
pub fn write_whole(path: &Path, contents: &[u8], mode: u32) -> Result<(), Error> {
    let write = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        let mut file = tempfile::Builder::new()
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(folder)?;
        file.write_all(contents)?;
        file.as_file().sync_all()?;
        Ok(file.persist(path).map(drop)?)
    };
    write().map_err(|source| Error::Write { path: path.into(), source })
}

/// Fails as [`write_whole`] would, so that a long run is not made for nothing.
pub fn check_writable(path: &Path) -> Result<(), Error> {
    let check = || match path.is_dir() {
        true => Err(io::ErrorKind::IsADirectory.into()),
        false => {
            tempfile::tempfile_in(Path::new(".").join(path.parent().unwrap_or(path))).map(drop)
        }
    };
    check().map_err(|source| Error::Write { path: path.into(), source })
}
