//! Finding a program's libraries in the order that glibc's loader does (see `ld.so(8)`).

use std::cell::LazyCell;
use std::collections::{HashSet, VecDeque};
use std::ffi::OsStr;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::{env, fs};

use object::elf::{DT_RPATH, DT_RUNPATH};

use crate::{Dynamic, ElfFile, ld_cache};

const SYSTEM_FOLDERS: [&str; 4] = ["/lib64", "/usr/lib64", "/lib", "/usr/lib"];

/// Calls `visit` for `program` and each library that it loads at start, breadth first. A library
/// that cannot be found, or whose name `skip` accepts, is passed over with its dependencies.
pub fn visit_dependencies<T>(
    path: &Path,
    program: &ElfFile,
    library_path: Option<&OsStr>,
    skip: impl Fn(&str) -> bool,
    mut visit: impl FnMut(&Path, &Dynamic) -> ControlFlow<T>,
) -> ControlFlow<T> {
    let library_path: Vec<PathBuf> = library_path.into_iter().flat_map(env::split_paths).collect();
    let cache = LazyCell::new(|| fs::read("/etc/ld.so.cache").unwrap_or_default());
    let mut seen = HashSet::new();
    // Each object waits with the `DT_RPATH` folders of the objects that led to it.
    let mut queue = VecDeque::from([(path.to_owned(), None::<ElfFile>, Vec::new())]);
    while let Some((path, library, inherited)) = queue.pop_front() {
        let Some(dynamic) = library.as_ref().unwrap_or(program).dynamic() else { continue };
        visit(&path, &dynamic)?;

        let folders = |tag| -> Vec<PathBuf> {
            let folders = dynamic.texts(tag).flat_map(|list| list.split(':'));
            folders.map(|folder| expand_origin(folder, &path, library.is_none())).collect()
        };
        let runpath = folders(DT_RUNPATH);
        let own_rpath = if runpath.is_empty() { folders(DT_RPATH) } else { Vec::new() };
        let rpath = [own_rpath, inherited].concat();
        for name in dynamic.needed().filter(|&name| !skip(name) && seen.insert(name.to_owned())) {
            let open = |path: PathBuf| ElfFile::open(&path).ok().map(|file| (path, file));
            let found = if name.contains('/') {
                open(expand_origin(name, &path, library.is_none()))
            } else {
                let first = rpath.iter().filter(|_| runpath.is_empty());
                let mut listed = first.chain(&library_path).chain(&runpath);
                listed
                    .find_map(|folder| open(folder.join(name)))
                    .or_else(|| ld_cache::lookup(&cache, name).find_map(|path| open(path.into())))
                    .or_else(|| {
                        SYSTEM_FOLDERS.iter().find_map(|folder| open(Path::new(folder).join(name)))
                    })
            };
            queue.extend(found.map(|(path, file)| (path, Some(file), rpath.clone())));
        }
    }
    ControlFlow::Continue(())
}

/// A program's origin is where its file really is; a library's is where it was found.
fn expand_origin(text: &str, object: &Path, is_program: bool) -> PathBuf {
    let Some(rest) = text.strip_prefix("$ORIGIN").or_else(|| text.strip_prefix("${ORIGIN}")) else {
        return text.into();
    };
    let real = is_program.then(|| object.canonicalize().ok()).flatten();
    let mut path =
        real.as_deref().unwrap_or(object).parent().unwrap_or(object).as_os_str().to_owned();
    path.push(rest);
    path.into()
}
