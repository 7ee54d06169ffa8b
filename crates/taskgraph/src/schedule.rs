//! Running the graph on simulated cores, as a runtime that steals work does and at no cost: a core
//! goes on with its task while it can, then with the newest strand that it has released, and an idle core
//! takes the oldest of another's. A strand that holds a lock keeps its core while it waits for its turn.

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BinaryHeap, HashMap, VecDeque};

use crate::Graph;

/// The graph with its edges turned round.
pub struct Scheduler<'a> {
    graph: &'a Graph,
    /// Where each strand's successors start, and where the last one's end.
    starts: Vec<u32>,
    successors: Vec<u32>,
}

impl<'a> Scheduler<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let strands = 0..graph.strands.len();
        let edges = || {
            strands
                .clone()
                .rev()
                .flat_map(|strand| graph.edges_to(strand).map(move |(_, source)| (source, strand)))
        };
        let mut starts = vec![0; strands.len() + 1];
        edges().for_each(|(source, _)| starts[source] += 1);
        (1..starts.len()).for_each(|strand| starts[strand] += starts[strand - 1]);
        let mut successors = vec![0; starts[strands.len()] as usize];
        for (source, strand) in edges() {
            starts[source] -= 1;
            successors[starts[source] as usize] = strand as u32;
        }
        Self { graph, starts, successors }
    }

    /// How long the graph takes on so many cores.
    pub fn seconds_on(&self, cores: u32) -> f64 {
        let strands = &self.graph.strands;
        let mut waits: Vec<u32> =
            (0..strands.len()).map(|strand| self.graph.edges_to(strand).len() as u32).collect();
        // A loop's first chunk has the lowest number, and is for a core that has nothing else to do.
        let roots = (0..strands.len() as u32).filter(|&strand| waits[strand as usize] == 0);
        let mut machine = Machine {
            cores,
            queues: vec![(roots.rev().collect(), true)],
            idle: vec![0],
            stocked: [0].into(),
        };
        // The bits of a time that is not negative are in its order.
        let (mut running, mut now) = (BinaryHeap::<Reverse<(u64, u32, u32)>>::new(), 0.0);
        let (holds, mut releases) = (&self.graph.holds, HashMap::<usize, f64>::new());
        let mut begin = |now: f64, (core, strand): (u32, u32)| {
            let seconds = f64::from(strands[strand as usize].seconds);
            let end = match holds.binary_search_by_key(&strand, |hold| hold.0) {
                Ok(at) => {
                    let release = releases.entry(holds[at].1).or_default();
                    *release = release.max(now) + seconds;
                    *release
                }
                Err(_) => now + seconds,
            };
            Reverse((end.to_bits(), core, strand))
        };
        loop {
            while let Some(theft) = machine.steal() {
                running.push(begin(now, theft));
            }
            let Some(mut first) = running.peek_mut() else { return now };
            let Reverse((end, core, strand)) = *first;
            now = f64::from_bits(end);
            let (start, end) = (self.starts[strand as usize], self.starts[strand as usize + 1]);
            let mut sequel = None;
            for &successor in &self.successors[start as usize..end as usize] {
                waits[successor as usize] -= 1;
                match waits[successor as usize] {
                    0 if sequel.is_none()
                        && strands[successor as usize].task == strands[strand as usize].task =>
                    {
                        sequel = Some(successor)
                    }
                    0 => machine.push(core, successor),
                    _ => {}
                }
            }
            match sequel.or_else(|| machine.queues[core as usize].0.pop_back()) {
                Some(next) => *first = begin(now, (core, next)),
                None => {
                    PeekMut::pop(first);
                    machine.idle.push(core);
                }
            }
        }
    }
}

/// A core comes into being when there is work for it.
struct Machine {
    cores: u32,
    /// Each core's ready strands, and whether it is among the stocked.
    queues: Vec<(VecDeque<u32>, bool)>,
    idle: Vec<u32>,
    /// The cores that may have ready strands. Thieves take from them in turn.
    stocked: VecDeque<u32>,
}

impl Machine {
    fn push(&mut self, core: u32, strand: u32) {
        let (queue, is_stocked) = &mut self.queues[core as usize];
        queue.push_back(strand);
        if !std::mem::replace(is_stocked, true) {
            self.stocked.push_back(core);
        }
    }

    /// An idle core, and a strand for it.
    fn steal(&mut self) -> Option<(u32, u32)> {
        while !self.idle.is_empty() || self.queues.len() < self.cores as usize {
            let victim = self.stocked.pop_front()?;
            let (queue, is_stocked) = &mut self.queues[victim as usize];
            let Some(strand) = queue.pop_front() else {
                *is_stocked = false;
                continue;
            };
            self.stocked.push_back(victim);
            let thief = self.idle.pop().unwrap_or_else(|| {
                self.queues.push(Default::default());
                self.queues.len() as u32 - 1
            });
            return Some((thief, strand));
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::{Edge, Kind, Task};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn schedules_keep_to_the_bounds_of_work_and_span(
            strands in prop::collection::vec((0..100u8, 0..4u32, prop::collection::vec(any::<u32>(), 0..3)), 1..80),
            cores in 1..6u32,
        ) {
            let mut graph = Graph::default();
            graph.tasks.extend((0..4).map(|_| Task { kind: Kind::Explicit, site: None, seconds: 0.0, parent: None, has_ended: true }));
            for (earlier, (seconds, task, sources)) in (0..).zip(strands) {
                let sources = sources.into_iter().filter_map(|source| source.checked_rem(earlier));
                graph.add_strand(task, seconds.into(), sources.map(|source| (Edge::Dependence, source)));
            }
            let span: f64 = graph.critical_path().iter().map(|&strand| f64::from(graph.strands[strand as usize].seconds)).sum();
            let (scheduler, share) = (Scheduler::new(&graph), graph.work() / f64::from(cores));
            prop_assert_eq!([scheduler.seconds_on(1), scheduler.seconds_on(80)], [graph.work(), span]);
            prop_assert!((share.max(span)..=share + span).contains(&scheduler.seconds_on(cores)));
        }
    }
}
