//! What `raddle bench` found a machine to be capable of.
//!
//! A machine file may be edited by hand, so the methods pass over what is not a positive number.

use serde::{Deserialize, Serialize};

use crate::{CpuSet, Description, NodeSet};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Measurements {
    /// The allowance that they were measured under.
    pub cpus: CpuSet,
    pub nodes: NodeSet,
    /// Whether no mask, cpuset or CPU quota kept a part of the machine from them.
    pub is_whole_machine: bool,
    /// Whether other programs took CPU time from a kernel, so that some figures are too poor.
    pub was_disturbed: bool,
    /// The widest that was tried.
    pub instruction_set: String,
    /// Millions of cell updates a second on one core, in a fixed mix of scalar and vector work.
    pub core_speed: Option<f64>,
    /// One core's view of each cache level, and then of memory.
    pub levels: Vec<Level>,
    /// The same, at sizes in between.
    pub sweep: Vec<WorkingSet>,
    /// In double precision. Here and below, threads are spread as far apart as they go.
    pub peak_gflop_per_s: Curve,
    /// The better of `load` and `stream_mem`, whose counted bytes are their real traffic.
    pub memory_gb_per_s: Curve,
    /// For all cores of one NUMA domain.
    pub domain_gb_per_s: Option<f64>,
    pub node_pairs: Vec<NodePair>,
    pub cpu_pairs: Vec<CpuPair>,
    /// An empty parallel region on raddle's OpenMP runtime.
    pub fork_seconds: Curve,
    pub barrier_seconds: Curve,
    pub unavailable: Vec<Unavailable>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
// `flatten` hides unknown keys from the file's reader.
#[serde(default, deny_unknown_fields)]
pub struct Level {
    /// `L1`, `L2` and so on, or `memory`.
    pub name: String,
    #[serde(flatten)]
    pub working_set: WorkingSet,
    pub store_gb_per_s: Option<f64>,
    pub copy_gb_per_s: Option<f64>,
    pub stream_gb_per_s: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkingSet {
    pub bytes: u64,
    pub load_gb_per_s: Option<f64>,
    pub latency_ns: Option<f64>,
}

/// The cores of one node, on the memory of another or their own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodePair {
    pub cpu_node: u32,
    pub memory_node: u32,
    pub threads: u32,
    pub load_gb_per_s: Option<f64>,
    pub latency_ns: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CpuPair {
    pub cpus: [u32; 2],
    /// The kind of the smallest object that has both.
    pub shared: String,
    /// To hand a cache line over, one way.
    pub latency_ns: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Unavailable {
    pub what: String,
    pub reason: String,
}

/// A figure against the number of threads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Curve(pub Vec<Point>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Point {
    pub threads: u32,
    pub value: f64,
}

fn positive(value: f64) -> Option<f64> {
    (value.is_finite() && value > 0.0).then_some(value)
}

impl Curve {
    /// The points that make sense, in the order of their thread counts.
    pub fn points(&self) -> Vec<Point> {
        let mut points = self.0.clone();
        points.retain(|point| point.threads > 0 && positive(point.value).is_some());
        points.sort_by_key(|point| point.threads);
        points.dedup_by_key(|point| point.threads);
        points
    }

    /// No threads achieve nothing, and threads beyond the last point add nothing.
    fn rate(&self, threads: u32, is_complete: bool) -> Option<f64> {
        let points = self.points();
        let above = points.partition_point(|point| point.threads < threads);
        let below = above.checked_sub(1).map_or(Point::default(), |index| points[index]);
        match points.get(above) {
            Some(&above) => on_line([below, above], threads, f64::from),
            None => positive(below.value).filter(|_| is_complete),
        }
    }

    /// A tree of threads gains a level with each doubling.
    fn cost(&self, threads: u32) -> Option<f64> {
        let points = self.points();
        let depth = |threads: u32| f64::from(threads).log2();
        let above = points.partition_point(|point| point.threads < threads);
        let (first, last) = (*points.first().filter(|_| threads > 0)?, *points.last()?);
        match (above, points.get(above)) {
            (0, _) => Some(first.value),
            (_, Some(&point)) => on_line([points[above - 1], point], threads, depth),
            // A lone thread tells nothing of what a level costs.
            (_, None) if last.threads == 1 => None,
            (_, None) => on_line([first, last], threads, depth)
                .filter(|&cost| cost > last.value)
                .or(Some(last.value)),
        }
    }
}

fn on_line([from, to]: [Point; 2], threads: u32, axis: impl Fn(u32) -> f64) -> Option<f64> {
    let share = (axis(threads) - axis(from.threads)) / (axis(to.threads) - axis(from.threads));
    positive(from.value * (1.0 - share) + to.value * share)
}

impl Measurements {
    /// In double precision. None for more threads than a narrow allowance had.
    pub fn peak_gflop_per_s(&self, threads: u32) -> Option<f64> {
        self.peak_gflop_per_s.rate(threads, self.is_whole_machine)
    }

    /// The traffic that so many cores get. None for more threads than a narrow allowance had.
    pub fn memory_gb_per_s(&self, threads: u32) -> Option<f64> {
        self.memory_gb_per_s.rate(threads, self.is_whole_machine)
    }

    /// None unless all cores of a NUMA domain were allowed.
    pub fn domain_gb_per_s(&self) -> Option<f64> {
        positive(self.domain_gb_per_s?)
    }

    pub fn fork_seconds(&self, threads: u32) -> Option<f64> {
        self.fork_seconds.cost(threads)
    }

    pub fn barrier_seconds(&self, threads: u32) -> Option<f64> {
        self.barrier_seconds.cost(threads)
    }

    /// Only its ratio between two machines has a meaning.
    pub fn core_speed(&self) -> Option<f64> {
        positive(self.core_speed?)
    }

    /// Whether they were measured with all that `machine` allows.
    pub fn cover(&self, machine: &Description) -> bool {
        machine.allowed_cpus.is_subset(&self.cpus) && machine.allowed_nodes.is_subset(&self.nodes)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn measured(points: &[(u32, f64)], is_whole_machine: bool) -> Measurements {
        let curve =
            Curve(points.iter().map(|&(threads, value)| Point { threads, value }).collect());
        Measurements {
            is_whole_machine,
            memory_gb_per_s: curve.clone(),
            fork_seconds: curve,
            ..Measurements::default()
        }
    }

    #[test]
    fn rates_are_interpolated_and_only_a_whole_machine_saturates() {
        let points = [(8, 60.0), (2, 20.0), (4, 40.0), (6, -1.0)];
        let rates =
            [0, 1, 4, 6, 8, 9].map(|threads| measured(&points, true).memory_gb_per_s(threads));
        assert_eq!(rates, [None, Some(10.0), Some(40.0), Some(50.0), Some(60.0), Some(60.0)]);
        assert_eq!(measured(&points, false).memory_gb_per_s(8), Some(60.0));
        assert_eq!(measured(&points, false).memory_gb_per_s(9), None);
    }

    #[test]
    fn costs_grow_with_the_depth_of_a_tree() {
        let costs = [0, 1, 2, 4, 64]
            .map(|threads| measured(&[(1, 1.0), (4, 5.0)], false).fork_seconds(threads));
        assert_eq!(costs, [None, Some(1.0), Some(3.0), Some(5.0), Some(13.0)]);
        assert_eq!(measured(&[(1, 1.0)], true).fork_seconds(2), None);
        assert_eq!(measured(&[(1, 5.0), (2, 4.0)], true).fork_seconds(64), Some(4.0));
    }

    proptest! {
        #[test]
        fn nonsense_gives_nothing_or_a_positive_number(
            points in prop::collection::vec((prop_oneof![0..4u32, any::<u32>()], prop::num::f64::ANY), 0..5),
            threads in prop_oneof![0..4u32, any::<u32>()],
        ) {
            let measured = measured(&points, true);
            for value in [measured.memory_gb_per_s(threads), measured.fork_seconds(threads)] {
                prop_assert!(value.is_none_or(|value| value.is_finite() && value > 0.0));
            }
        }
    }
}
