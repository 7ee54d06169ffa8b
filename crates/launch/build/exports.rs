//! What the libraries export, and under which symbol versions.
//!
//! A program asks for each OpenMP name under the version that its own runtime gave it. Any that we did
//! not export would be bound to that runtime, if it is loaded, and the two would be mixed. So each
//! name that a peer has is exported under all its versions. One that we lack leads to a function
//! that stops the program, and has no default version, so that linkers and `dlsym` do not find it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSymbol};
use raddle_mpi_table::Function;
use raddle_omp_table::{LLVM_VERSION, gnu_entry_points, llvm_entry_points};

use crate::Result;

const MISSING: &str = "raddle_missing_entry_point";
/// Marks a function that takes the place of another under LLVM's version.
const LLVM_VARIANT: &str = "llvm_";

const CLOCKS: &[&str] = &[
    "clock",
    "clock_gettime",
    "clock_nanosleep",
    "cnd_timedwait",
    "getrusage",
    "gettimeofday",
    "mtx_timedlock",
    "nanosleep",
    "poll",
    "pthread_clockjoin_np",
    "pthread_cond_clockwait",
    "pthread_cond_timedwait",
    "pthread_mutex_clocklock",
    "pthread_mutex_timedlock",
    "pthread_rwlock_clockrdlock",
    "pthread_rwlock_clockwrlock",
    "pthread_rwlock_timedrdlock",
    "pthread_rwlock_timedwrlock",
    "pthread_timedjoin_np",
    "raddle_join",
    "select",
    "sem_clockwait",
    "sem_timedwait",
    "sleep",
    "syscall",
    "thrd_sleep",
    "time",
    "times",
    "timespec_get",
    "usleep",
];

pub struct Scripts {
    pub versions: String,
    pub aliases: String,
    pub flags: &'static [&'static str],
}

/// With no version, a function answers to every version that another library gives it.
pub fn only(names: &[&str]) -> Result<Scripts> {
    Ok(Scripts {
        versions: format!("{{ global: {}; local: *; }};", names.join("; ")),
        aliases: format!("EXTERN({})", names.join(" ")),
        flags: &[],
    })
}

/// The archive is one object, which `any_one` brings in.
pub fn all_with(prefixes: &[&str], any_one: &str) -> Result<Scripts> {
    let patterns: String = prefixes.iter().map(|prefix| format!("{prefix}*; ")).collect();
    Ok(Scripts { versions: format!("{{ global: {patterns}local: *; }};"), ..only(&[any_one])? })
}

pub fn openmp(archive: &[u8]) -> Result<Scripts> {
    // Each name's default version is first.
    let mut known = BTreeMap::<&str, Vec<&str>>::new();
    for (name, version) in gnu_entry_points() {
        known.entry(name).or_default().insert(0, version);
    }
    known.extend(llvm_entry_points().map(|name| (name, Vec::new())));
    known.values_mut().for_each(|versions| versions.push(LLVM_VERSION));

    let defined = defined_names(archive)?;
    let is_entry_point = |name: &&&str| {
        ["GOMP_", "__kmpc_", "omp", "kmp"].iter().any(|start| name.starts_with(start))
    };
    if let Some(name) =
        defined.iter().filter(is_entry_point).find(|name| !known.contains_key(**name))
    {
        return Err(format!("no peer has the entry point {name}").into());
    }

    let mut nodes = BTreeMap::<&str, String>::new();
    let mut aliases = format!("EXTERN({MISSING})\n");
    for (name, versions) in &known {
        let variant = format!("{LLVM_VARIANT}{name}");
        for (index, &version) in versions.iter().enumerate() {
            let node = nodes.entry(version).or_default();
            if !defined.contains(name) {
                writeln!(aliases, "\"{name}@{version}\" = {MISSING};")?;
            } else if index == 0 {
                writeln!(node, "  {name};")?;
            } else {
                let has_variant = version == LLVM_VERSION && defined.contains(variant.as_str());
                let target = if has_variant { &variant } else { *name };
                writeln!(aliases, "EXTERN({target})\n\"{name}@{version}\" = {target};")?;
            }
        }
    }
    let mut versions = String::new();
    for (version, names) in nodes {
        writeln!(versions, "{version} {{\n{names}}};")?;
    }
    // In a version of its own, since it would hide the aliases of any version that it stood in.
    versions += "RADDLE_PRIVATE {\n  local: *;\n};\n";
    Ok(Scripts { versions, aliases, flags: &[] })
}

/// MPI's names, each with its `PMPI_` twin, and the C library's clocks.
pub fn mpi(archive: &[u8]) -> Result<Scripts> {
    let own = defined_names(archive)?.into_iter().filter(|name| name.starts_with("MPI"));
    let mut pairs: Vec<(String, String)> = own.map(|name| (name.into(), name.into())).collect();
    for &function in Function::ALL {
        let target = format!("raddle_{}", function.name());
        for (name, is_large) in names_of(function) {
            pairs.push((name, if is_large { format!("{target}_large") } else { target.clone() }));
        }
    }
    for object in ["", "COMM_", "TYPE_", "WIN_"] {
        for (name, target) in
            [("DUP", "Dup"), ("NULL_COPY", "Null_copy"), ("NULL_DELETE", "Null_delete")]
        {
            pairs.push((format!("OMPI_C_MPI_{object}{name}_FN"), format!("MPIR_{target}_fn")));
        }
    }
    // Each returns 0.
    let questions = ["cuda", "hip", "ze"].map(|kind| format!("MPIX_Query_{kind}_support"));
    pairs.extend(questions.map(|name| (name, "MPIR_Null_delete_fn".into())));

    let (mut names, mut aliases) = (CLOCKS.join("; "), format!("EXTERN({})\n", CLOCKS.join(" ")));
    for (name, target) in pairs {
        write!(names, "; {name}; P{name}")?;
        writeln!(aliases, "EXTERN({target})\nP{name} = {target};")?;
        if name != target {
            writeln!(aliases, "{name} = {target};")?;
        }
    }
    // `initfirst`: a rank's image is copied before any other constructor has run.
    let flags = &["-Wl,-z,initfirst,-z,noseparate-code"];
    Ok(Scripts { versions: format!("{{ global: {names}; local: *; }};"), aliases, flags })
}

/// Each name of a function, and whether it is of the form for large counts.
pub fn names_of(function: Function) -> Vec<(String, bool)> {
    let own = [function.name()].into_iter().filter(|_| !function.is_hook());
    let mut names = Vec::new();
    for name in own.chain(function.other_names().iter().copied()) {
        names.push((name.into(), false));
        if function.has_large_form() && name == function.name() {
            names.push((format!("{name}_c"), true));
        }
    }
    names
}

fn defined_names(archive: &[u8]) -> Result<BTreeSet<&str>> {
    let mut names = BTreeSet::new();
    for member in ArchiveFile::parse(archive)?.members() {
        let object = ElfFile64::<LittleEndian>::parse(member?.data(archive)?)?;
        for symbol in object.symbols().filter(|symbol| symbol.is_global() && !symbol.is_undefined())
        {
            names.insert(symbol.name()?);
        }
    }
    Ok(names)
}
