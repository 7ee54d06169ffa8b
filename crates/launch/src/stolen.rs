//! The time that a host takes from the CPUs of a virtual machine. The kernel counts it only by CPU, and a thread is
//! neither running nor queued for that long.

use std::collections::BTreeMap;
use std::fs;

use raddle_topology::CpuSet;
use raddle_trace::census::TICKS_A_SECOND;

/// By CPU, the ticks in which it was busy, and those that were stolen.
#[derive(Default)]
pub struct Stolen(BTreeMap<u32, [u64; 2]>);

impl Stolen {
    pub(crate) fn since_boot() -> Self {
        Self::parse(&fs::read_to_string("/proc/stat").unwrap_or_default())
    }

    fn parse(text: &str) -> Self {
        let of_cpu = |line: &str| {
            let numbers = line.strip_prefix("cpu")?.split(' ').map_while(|word| word.parse().ok());
            let [cpu, user, nice, system, _idle, _iowait, irq, softirq, steal, ..] =
                numbers.collect::<Vec<u64>>()[..]
            else {
                return None;
            };
            Some((cpu as u32, [user + nice + system + irq + softirq, steal]))
        };
        Self(text.lines().filter_map(of_cpu).collect())
    }

    pub(crate) fn since(&self, earlier: &Self) -> Self {
        let change = |(cpu, now): (&u32, &[u64; 2])| {
            let before = earlier.0.get(cpu)?;
            Some((*cpu, [0, 1].map(|at| now[at].saturating_sub(before[at]))))
        };
        Self(self.0.iter().filter_map(change).collect())
    }

    /// The seconds that fall to a thread, by its share of all that ran on its CPUs.
    pub fn of_thread(&self, cpus: &CpuSet, running_seconds: f64) -> f64 {
        let [busy, stolen] = [0, 1].map(|at| {
            let ticks = cpus.iter().filter_map(|cpu| self.0.get(&cpu)).map(|ticks| ticks[at]);
            ticks.sum::<u64>() as f64 / TICKS_A_SECOND
        });
        stolen * running_seconds / busy.max(running_seconds).max(1.0 / TICKS_A_SECOND)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_has_its_share_of_what_its_cpus_lost() {
        let earlier =
            "cpu  9 9 9 9 9 9 9 9 0 0\ncpu0 100 0 0 5 0 0 0 10 0 0\ncpu2 0 0 0 5 0 0 0 0 0 0\n";
        let later = "cpu  9 9 9 9 9 9 9 9 0 0\ncpu0 250 20 30 7 3 0 0 60 0 0\ncpu1 1 0 0 0 0 0 0 99 0 0\n\
            cpu2 200 0 0 5 0 0 0 0 0 0\nintr 1 2 3 4 5 6 7 8 9\n";
        let stolen = Stolen::parse(later).since(&Stolen::parse(earlier));
        for (cpus, running, lost) in [
            ("0", 1.0, 0.25),
            ("0", 3.0, 0.5),
            ("0,2", 1.0, 0.125),
            ("1-3", 1.0, 0.0),
            ("3", 0.0, 0.0),
        ] {
            assert_eq!(stolen.of_thread(&cpus.parse().unwrap(), running), lost, "{cpus}");
        }
    }
}
