//! The settings of SMPI 3.32, and what raddle makes of each.

use raddle_text::{is_same_word, nearest, quote};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Modelled,
    /// Names the algorithm of a collective.
    Algorithm,
    /// Concerns only SMPI's own machinery.
    Machinery,
    /// Has no effect, which is worth a warning unless its value is one of these.
    Unmodelled(&'static [&'static str]),
    /// With the reason.
    Refused(&'static str),
}

const OFF: &[&str] = &["", "no", "off", "false", "0"];

/// A name that ends in a slash stands for all names that start with it.
const NAMES: &[(Role, &[&str])] = &[
    (
        Role::Modelled,
        &[
            "network/model",
            "network/TCP-gamma",
            "network/crosstraffic",
            "network/weight-S",
            "network/latency-factor",
            "network/bandwidth-factor",
            "network/loopback-bw",
            "network/loopback-lat",
            "smpi/lat-factor",
            "smpi/bw-factor",
            "smpi/os",
            "smpi/ois",
            "smpi/or",
            "smpi/async-small-thresh",
            "smpi/send-is-detached-thresh",
            "smpi/wtime",
            "smpi/test",
            "smpi/iprobe",
            "smpi/host-speed",
            "smpi/simulate-computation",
            "smpi/cpu-threshold",
        ],
    ),
    (
        Role::Algorithm,
        &[
            "smpi/allgather",
            "smpi/allgatherv",
            "smpi/allreduce",
            "smpi/alltoall",
            "smpi/alltoallv",
            "smpi/barrier",
            "smpi/bcast",
            "smpi/gather",
            "smpi/reduce",
            "smpi/reduce_scatter",
            "smpi/scatter",
        ],
    ),
    (
        Role::Machinery,
        &[
            "bmf/",
            "contexts/",
            "debug/",
            "precision/",
            "cpu/maxmin-selective-update",
            "cpu/optim",
            "disk/model",
            "disk/solver",
            "exception/cutpath",
            "maxmin/precision",
            "network/maxmin-selective-update",
            "network/optim",
            "path",
            "smpi/auto-shared-malloc-thresh",
            "smpi/display-allocs",
            "smpi/display-timing",
            "smpi/keep-temps",
            "smpi/list-leaks",
            "smpi/map",
            "smpi/pedantic",
            "smpi/privatization",
            "smpi/privatize-global-variables",
            "smpi/privatize-libs",
            "smpi/shared-malloc",
            "smpi/shared-malloc-blocksize",
            "smpi/shared-malloc-hugepage",
            "smpi/tmpdir",
            "smpi/trace-call-location",
            "smpi/trace-call-use-absolute-path",
            "surf/precision",
        ],
    ),
    (
        Role::Unmodelled(OFF),
        &[
            "model-check",
            "model-check/",
            "ns3/",
            "plugin",
            "smpi/buffering",
            "smpi/comp-adjustment-file",
            "smpi/finalization-barrier",
            "smpi/grow-injected-times",
            "smpi/IB-penalty-factors",
            "smpi/init",
            "smpi/papi-events",
            "tracing",
            "tracing/",
        ],
    ),
    (
        Role::Unmodelled(&["yes", "on", "true", "1"]),
        &["smpi/errors-are-fatal", "smpi/iprobe-cpu-usage"],
    ),
    (Role::Unmodelled(&["mpich"]), &["smpi/coll-selector"]),
    (Role::Unmodelled(&["maxmin"]), &["cpu/solver", "host/solver", "network/solver"]),
    (Role::Unmodelled(&["Cas01"]), &["cpu/model"]),
    (Role::Unmodelled(&["default", "compound"]), &["host/model"]),
    (Role::Unmodelled(&["-1"]), &["maxmin/concurrency-limit"]),
    (Role::Refused("use -n"), &["smpi/np"]),
    (Role::Refused("use --hostfile"), &["smpi/hostfile"]),
    (Role::Refused("use --replay"), &["smpi/replay"]),
];

/// The usual spelling of a name, and its role.
pub fn look_up(name: &str) -> Result<(&'static str, Role), String> {
    let name = if is_same_word(name, "smpi/running-power") { "smpi/host-speed" } else { name };
    let group = name.split_inclusive('/').next().unwrap_or(name);
    let all =
        || NAMES.iter().flat_map(|&(role, names)| names.iter().map(move |&name| (name, role)));
    all().find(|(known, _)| is_same_word(known, name) || is_same_word(known, group)).ok_or_else(
        || {
            let hint = nearest(name, all().map(|known| known.0))
                .map(|other| format!("; did you mean `{other}`?"));
            format!("unknown setting {}{}", quote(name), hint.unwrap_or_default())
        },
    )
}
