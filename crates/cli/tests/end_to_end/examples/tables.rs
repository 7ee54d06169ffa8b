//! How each example is run, unless that is just as it stands.

/// What an example says, what is run in its place, and why. Each matches whole words, and `\n` is a line's end.
pub const STAND_INS: &[[&str; 3]] = &[
    ["make", "make --dry-run -C \"$CHECKOUT\"", "it installs packages, and takes minutes"],
    ["module", "modulecmd sh", "only a login shell has that function"],
    [
        "srun -N 2 -n 2 raddle bench network -o site.toml",
        "raddle bench network -o site.toml --help",
        "it needs Slurm and two nodes",
    ],
    ["srun", "mpiexec -n 1", "it needs Slurm"],
    ["lmp -sf omp -in in.lj", "./app", "it needs LAMMPS"],
    ["run --pin S0:0-7", "run --dry-run --input zen5.json --pin S0:0-7", "it needs eight cores"],
    ["--size 2GB --pin S0:0-7", "--size 2MB --pin N:0", "it needs eight cores"],
    [
        "run --pin gpu:1.core:0-3",
        "run --dry-run --input gpus.xml --pin gpu:1.core:0-3",
        "it needs two GPUs",
    ],
    [
        "places S0:0-3@S2:0-3",
        "places --input 'package:2 numa:1 l3:1 core:4 pu:2' S0:0-3@S2:0-3",
        "it needs two sockets",
    ],
    ["stat -g MEM", "stat --dry-run --input zen5.json -g MEM", "it needs a PMU"],
    [
        "--validate FLOPS_DP",
        "--validate FLOPS_DP --help && raddle events --input zen5.json FLOPS_DP",
        "it needs a PMU",
    ],
    ["raddle bench \n", "raddle bench --time 0.01", "it takes 15 s"],
    ["bench network", "bench network --time 0.001", "it takes 10 s"],
    [
        "raddle sim -n 512 --platform site.toml",
        "sed -i 's/^count = .*/count = 512/' site.toml; raddle sim -n 512 --platform site.toml",
        "its comment asks for that",
    ],
    ["1,4,16 --json", "1,4,16 --repeat 1 --json", "each round takes a second"],
    [
        "--nodes 2,8 --threads 4,16",
        "--nodes 2,8 --threads 4,16 --repeat 1",
        "each round takes a second",
    ],
];

/// What stands for the names in a synopsis. The earlier ones go first.
pub const PLACEHOLDERS: &[[&str; 2]] = &[
    ["PROGRAM ARGS...", "./app 5"],
    ["PROGRAM…", "./app 5"],
    ["PROGRAM", "./app"],
    ["report FILE", "report run.json"],
    ["report DIR…", "report parts"],
    ["--platform FILE", "--platform cluster.toml"],
    ["--platform NAME", "--platform torus"],
    ["--hostfile FILE", "--hostfile hosts"],
    ["--events-dir DIR", "--events-dir tables"],
    ["--cfg=name:value", "--cfg=smpi/host-speed:1Gf"],
    ["diff A", "diff node.json"],
    ["B", "node.json"],
    ["FILE", "written"],
    ["SRC", "zen5.json"],
    ["EXPR", "N:0"],
    ["POLICY", "local"],
    ["GROUP…", "OVERVIEW"],
    ["NAME…", "page-faults"],
    ["EVENTS", "page-faults"],
    ["INTERVAL", "100ms"],
    ["N,...", "2,8"],
    ["N", "2"],
    ["K", "1"],
    ["…", ""],
    ["OMP_TOOL_LIBRARIES=/path/to/tool.so", "OMP_TOOL_LIBRARIES=./tool.so"],
];

/// A part of each transcript or sample of output whose numbers are measured. Only its words must come again.
pub const TIMED: &[&str] =
    &["raddle graph -- ./cholesky", "6 predictions on", "Imbalance at threads.c"];

pub enum Use {
    /// The script finds it in the file `sample`.
    Input,
    /// The script prints it.
    Output,
    /// The script prints it up to this text.
    OutputBefore(&'static str),
}

/// A part of each block that is not a command, and the script that tests it. A sample that needs a PMU goes through
/// `without-pmu`.
pub const SAMPLES: &[(&str, Use, &str)] = &[
    ("solver.c:105: error", Use::Output, "mpicc.mpich -g solver.c; ! raddle check -n 2 ./a.out"),
    (
        "leak:libsolver.so",
        Use::Input,
        "mpicc.mpich -g solver.c; raddle check -n 2 --suppressions sample ./a.out 2>&1 | grep '1 suppressed'",
    ),
    (
        "AMD Zen 6",
        Use::Input,
        r#"mkdir zen6; cp sample zen6/zen6.toml
        sed 's/"model": *2\b/"model": 80/' zen5.json > zen6.json
        raddle stat --dry-run --input zen6.json --events-dir zen6 -g FILLS | grep l2_fills"#,
    ),
    ("[nodes]", Use::Input, "cp sample own.toml; raddle sim -n 130 --platform own.toml ./mpi-app"),
    (
        "[[model.sizes]]",
        Use::Input,
        "cat cluster.toml sample > own.toml; raddle sim -n 20 --platform own.toml ./mpi-app",
    ),
    ("2 x package + NUMA node", Use::Output, "raddle topo --input zen5.json"),
    (
        "CPU 5: online in healthy.json",
        Use::Output,
        r#"mkdir root; tar xf "$MACHINES"/roots/32em64t-2n8c+dax* --strip-components=1 -C root
        width=root/sys/bus/pci/devices/0000:82:00.0/current_link_width
        echo 8 > $width; raddle topo capture healthy.json --input root
        echo 4 > $width; echo 0-4,6-15 > root/sys/devices/system/cpu/online
        echo 'Node 1 MemTotal: 12582912 kB' > root/sys/devices/system/node/node1/meminfo
        mv root 'this machine'; ! raddle topo diff healthy.json 'this machine'"#,
    ),
    // A busy machine gets no advice, so that is left to `advice.rs`.
    (
        "Imbalance at threads.c",
        Use::OutputBefore("1. Imbalance"),
        "mkdir own; cp threads own/app; OMP_NUM_THREADS=2 raddle stat -- own/app imbalance",
    ),
    (
        "raddle_session_open",
        Use::Input,
        r#"./without-pmu | sed '1a #include <stdio.h>\nvoid solve(void) {}\nint main(void) {' > own.c; echo } >> own.c
        cc -Wall -Werror own.c $(pkg-config --cflags --libs raddle)
        ./a.out | grep -v nan; raddle stat -m ./a.out 2>&1 | grep solve"#,
    ),
    (
        "raddle.Session",
        Use::Input,
        r#"(echo 'def solve(): pass'; ./without-pmu) > own.py
        PYTHONPATH="$CHECKOUT/bindings/python" /usr/bin/python3 own.py"#,
    ),
    (
        "using Raddle",
        Use::Input,
        r#"(echo 'solve() = 1; sweep(i) = i; n = 4'; ./without-pmu) > own.jl
        "$CHECKOUT/.tools/julia/bin/julia" --project="$CHECKOUT/bindings/julia" own.jl"#,
    ),
    (
        "RADDLE_TASKGRAPH(1)",
        Use::Input,
        r#"sed -e '1a int steps = 3, x;\nint main(void) {' -e 's/\.\.\./x++;/' sample > own.c
        echo 'return x != 3; }' >> own.c; cc -fopenmp -I prefix/include own.c
        KMP_TDG_DOT=true raddle run ./a.out; rm tdg_1.dot"#,
    ),
    (
        "use raddle_taskgraph",
        Use::Input,
        r#"sed -e '1a integer :: x' -e 's/\.\.\./x = 1\n!$omp end task/' sample > own.f90
        echo end >> own.f90; gfortran -fopenmp prefix/include/raddle/taskgraph.f90 own.f90
        KMP_TDG_DOT=true raddle run ./a.out; rm tdg_1.dot"#,
    ),
    (
        "int  __kmpc_start_record_task",
        Use::Input,
        r#"cp sample own.c
        echo 'int runs; int main(void) { for (int step = 0; step < 3; step++) {
            runs += __kmpc_start_record_task(0, 0, 0, 1); __kmpc_end_record_task(0, 0, 0, 1); } return runs != 1; }' >> own.c
        cc own.c $(pkg-config --cflags --libs raddle-omp); ./a.out"#,
    ),
];
