//! The index of system libraries that `ldconfig` writes (glibc's `dl-cache.h`).

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
const HEADER_BYTES: usize = 48;
const ENTRY_BYTES: usize = 24;

/// The files that `cache` lists under `name`, for any architecture.
pub(crate) fn lookup<'a>(cache: &'a [u8], name: &'a str) -> impl Iterator<Item = &'a Path> {
    // Before glibc 2.32, a table in an older format comes first.
    let table = memchr::memmem::find(cache, MAGIC).map_or(&[][..], |start| &cache[start..]);
    let entries = table.get(HEADER_BYTES..).unwrap_or_default().as_chunks::<ENTRY_BYTES>().0.iter();
    entries.take(word(table, MAGIC.len()).unwrap_or(0)).filter_map(move |entry| {
        let after_name = table.get(word(entry, 4)?..)?.strip_prefix(name.as_bytes())?;
        after_name.first().filter(|&&byte| byte == 0)?;
        let path = table.get(word(entry, 8)?..)?.split(|&byte| byte == 0).next()?;
        Some(Path::new(OsStr::from_bytes(path)))
    })
}

fn word(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(u32::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?) as usize)
}
