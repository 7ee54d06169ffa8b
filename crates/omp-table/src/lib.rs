//! The names and symbol versions of the OpenMP runtimes that raddle stands in for.

mod need;

pub use need::{Need, unmet_need};

/// raddle's runtime. Tools such as threadpoolctl recognise a runtime by how its file name starts.
pub const LIBRARY: &str = "libgomp-raddle.so.1";
/// The number of CPUs that a simulated rank has, whatever the host has.
pub const SIMULATED_CPUS_VARIABLE: &str = "RADDLE_SIMULATED_CPUS";

/// The names by which programs ask for the runtimes that raddle replaces.
pub const STAND_INS: [&str; 5] =
    ["libgomp.so.1", "libgomp.so", "libomp.so.5", "libomp.so", "libiomp5.so"];

/// The one version under which LLVM's and Intel's runtimes export their own entry points.
pub const LLVM_VERSION: &str = "VERSION";

/// Each entry point of libgomp 16 with its version, oldest version first.
pub fn gnu_entry_points() -> impl Iterator<Item = (&'static str, &'static str)> {
    let mut version = "";
    words(include_str!("gnu.txt")).filter_map(move |word| match word.strip_suffix(':') {
        Some(heading) => {
            version = heading;
            None
        }
        None => Some((word, version)),
    })
}

/// The public entry points of libomp 23 and libiomp5 that libgomp does not have.
pub fn llvm_entry_points() -> impl Iterator<Item = &'static str> {
    words(include_str!("llvm.txt"))
}

/// Whether a library of this name is libgomp, libomp or libiomp5, perhaps renamed by a wheel.
pub fn is_replaced_runtime(library: &str) -> bool {
    matches!(stem(library), "libgomp" | "libomp" | "libiomp5")
}

/// `libgomp` for `libgomp.so.1`, and for a wheel's `libgomp-e985bcbb.so.1.0.0` too.
pub fn stem(library: &str) -> &str {
    let file = library.rsplit('/').next().unwrap_or(library);
    file.split(['.', '-']).next().unwrap_or(file)
}

fn words(table: &'static str) -> impl Iterator<Item = &'static str> {
    table.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace)
}
