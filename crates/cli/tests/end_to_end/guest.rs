//! Threads and pages on a real kernel with two sockets, in a QEMU guest.

use crate::support::*;

const QEMU: &str = "qemu-system-x86_64";
/// Socket 0 has CPUs 0-7 and node 0. Each core has two neighbouring CPUs.
const MACHINE: &str = "-accel tcg,thread=single -machine q35 -cpu Westmere -m 1G \
    -smp 16,sockets=2,cores=4,threads=2 \
    -object memory-backend-ram,id=m0,size=512M -object memory-backend-ram,id=m1,size=512M \
    -numa node,nodeid=0,cpus=0-7,memdev=m0 -numa node,nodeid=1,cpus=8-15,memdev=m1 \
    -numa dist,src=0,dst=1,val=21 \
    -device pxb-pcie,id=far,bus_nr=128,numa_node=1,bus=pcie.0 -device pcie-root-port,id=socket1,bus=far,chassis=1 \
    -device virtio-net-pci,bus=socket1,romfile= \
    -nic none -nodefaults -display none -serial stdio -no-reboot";

/// Shell commands in order, each with what it prints.
const STEPS: &[(&str, &str)] = &[
    (
        "raddle topo | grep -E '^(2 pack|1 )' | cut -d, -f1-4 | awk '/pack/; /MiB/ { print $4, $5, $6 }'",
        "2 packages, 2 NUMA nodes, 8 cores, 16 CPUs 8-15 21 10",
    ),
    ("raddle run --pin S1:0-2@S0:4 gnu cpus", "8 10 12 1"),
    ("raddle run --pin package:1.core:2-3 llvm cpus", "12,13 12,13 14,15 14,15"),
    ("raddle run --pin M:scatter:4 --omp native gnu cpus", "0 8 2 10"),
    ("raddle run --pin M:scatter:4 --omp native llvm cpus", "0 8 2 10"),
    ("raddle run --pin E:S1:3:1:2 pthreads 3", "8,10,12 | 10 12 8 | 8 | 8,10,12"),
    ("raddle run --pin nic:0.core:0.pu:all gnu cpus", "8 9"),
    ("OMP_NUM_THREADS=2 OMP_PLACES=cores OMP_PROC_BIND=spread raddle run gnu cpus", "0,1 8,9"),
    (
        "OMP_NUM_THREADS=2,2 OMP_PLACES=threads OMP_PROC_BIND=spread,close raddle run gnu nested_cpus",
        "0 1 8 9",
    ),
    // Intel's settings mean what they mean to LLVM's runtime.
    ("both KMP_AFFINITY=granularity=fine,scatter OMP_NUM_THREADS=5", "0 8 2 10 4 = 0 8 2 10 4"),
    ("both KMP_AFFINITY=granularity=fine,compact,1,2 OMP_NUM_THREADS=3", "4 6 8 = 4 6 8"),
    ("both KMP_AFFINITY=granularity=fine,scatter,1 OMP_NUM_THREADS=3", "0 2 4 = 0 2 4"),
    (
        "both KMP_AFFINITY=compact KMP_HW_SUBSET=1s@1,2c@1",
        "10,11 10,11 12,13 12,13 = 10,11 10,11 12,13 12,13",
    ),
    ("both KMP_HW_SUBSET=1c,1t", "0,8 0,8 = 0,8 0,8"),
    // Teams large enough to follow the hierarchy.
    ("OMP_WAIT_POLICY=passive raddle run --pin S:scatter stress 16 1; echo $?", "0"),
    ("OMP_WAIT_POLICY=passive raddle run llvm many_regions", "16"),
    ("raddle run --pin 0,8 gnu pages", "0 1"),
    ("raddle run --pin 0,8 --mem bind:1 gnu pages", "1 1"),
    ("raddle run --pin 0,8 --mem prefer:0 --omp native gnu pages", "0 0"),
    ("raddle run --pin 0,8 --mem interleave gnu pages", "0,1 0,1"),
    ("raddle run --pin 0 --mem bind:nic:0 gnu pages", "1"),
    ("raddle run --mem bind:1 raddle run --pin 0 --mem local gnu pages", "0"),
    (
        "raddle bench copy -s 1MB -C 0,8 --mem bind:1 --time 0.01 --json - | grep -e policy -e threads",
        r#""threads": 2, "memory_policy": "bind:1","#,
    ),
    ("raddle bench copy -s 600MB --mem bind:1 2>&1 | grep -o 'free on.*'", "free on NUMA nodes 1"),
    (
        "raddle topo capture site; echo 0 > /sys/devices/system/cpu/cpu10/online; raddle topo diff site",
        "CPU 10: online in site, offline in this machine",
    ),
    ("raddle run --pin S1:0-2 gnu cpus", "8 11 12"),
    (
        "raddle run --pin 9-11 true 2>&1 | head -n 1",
        "raddle: --pin: CPU 10 is offline; the CPUs that may be used are 0-9,11-15",
    ),
    (
        "RADDLE_TOPOLOGY=site raddle places core:5",
        "raddle: ignoring RADDLE_TOPOLOGY=site: it does not match this machine's online CPUs 11",
    ),
    (
        "raddle topo capture site; cd /sys/fs/cgroup; echo +cpuset +cpu > cgroup.subtree_control; mkdir job; cd job",
        "",
    ),
    (
        "echo 6-13 > cpuset.cpus; echo 1 > cpuset.mems; echo $$ > cgroup.procs; raddle run gnu threads",
        "7",
    ),
    ("OMP_PLACES=cores OMP_NUM_THREADS=4 raddle run llvm cpus", "6,7 8,9 11 12,13"),
    ("RADDLE_TOPOLOGY=/site raddle run --pin N:0-4 gnu cpus", "6 8 11 12 7"),
    ("raddle run --pin 6,8 --mem interleave:all gnu pages", "1 1"),
    (
        "raddle run --pin 5 true 2>&1 | head -n 1",
        "raddle: --pin: CPU 5 is forbidden; the CPUs that may be used are 6-9,11-13",
    ),
    (
        "raddle run --mem bind:0 true 2>&1 | head -n 1",
        "raddle: --mem: NUMA node 0 is forbidden; the usable nodes are 1",
    ),
    (
        "raddle run --dry-run --pin 6,8 >/dev/null",
        "raddle: remote memory: threads 0 can run on CPUs 6, which are not local to NUMA nodes 1",
    ),
    ("echo 300000 100000 > cpu.max; raddle run gnu threads", "3"),
];

const PROLOGUE: &str = r#"#!/bin/busybox sh
/bin/busybox --install -s /bin
mkdir -p /proc /sys /tmp /dev; mount -t proc none /proc; mount -t sysfs none /sys
mount -t devtmpfs none /dev; mkdir /dev/shm; mount -t cgroup2 none /sys/fs/cgroup
both() { env "$@" raddle run llvm cpus; echo =; env "$@" KMP_BLOCKTIME=0 llvm cpus; }
"#;

/// Copies each program to `bin` under the name before it, with its libraries.
const PACK: &str = r#"mkdir -p root/bin; mv init root; cd root
while [ $# -gt 0 ]; do
    strip -o "bin/$1" "$2"
    ldd "$2" 2>/dev/null | grep -o '/[^ ]*' | while read -r library; do cp -L --parents "$library" .; done
    shift 2
done
# `pthread_exit` loads this.
ldd bin/gnu | grep -o '/[^ ]*libc.so' | while read -r libc; do cp --parents "${libc%/*}/libgcc_s.so.1" .; done
find . | bin/busybox cpio -o -H newc > ../initrd 2>/dev/null"#;

#[test]
fn threads_and_pages_land_where_asked() {
    require_that!(cfg!(target_arch = "x86_64"), "the guest runs this machine's x86-64 programs");
    let [kernel, busybox] =
        ["vmlinuz", "busybox"].map(|name| checkout().join(".tools/guest").join(name));
    require!(QEMU, busybox, "strip", GCC, CLANG, kernel);
    let folder = scratch();
    let steps: String = STEPS.iter().map(|(step, _)| format!("echo STEP; {step}\n")).collect();
    write_script(
        &folder.path().join("init"),
        &format!("{PROLOGUE}{steps}echo STEP; poweroff -f\n"),
    );
    let mut pack = command("sh");
    pack.args(["-ec", PACK, "sh", "busybox", busybox.to_str().unwrap(), "raddle", RADDLE]);
    pack.args(["gnu", &openmp(GCC, "probe.c"), "llvm", &openmp(CLANG, "probe.c")]);
    pack.args(["stress", &openmp(CLANG, "stress.c"), "pthreads", &compile(GCC, "pthreads.c", &[])]);
    pack.current_dir(&folder).succeeds();

    let mut boot = command(QEMU);
    boot.args(MACHINE.split(' ')).arg("-kernel").arg(kernel).args(["-initrd", "initrd", "-append"]);
    let console = boot
        .arg("console=ttyS0 quiet loglevel=1 panic=-1 mitigations=off")
        .current_dir(&folder)
        .succeeds()
        .stdout;
    let printed: Vec<String> = console
        .split("STEP")
        .skip(1)
        .map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    assert_eq!(printed.len(), STEPS.len() + 1, "{console}");
    let wrong: Vec<_> =
        STEPS.iter().zip(&printed).filter(|((_, expected), printed)| expected != printed).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}
