//! A combining-tree barrier, and the choice of a thread for `single`.
//!
//! Each node is a counter that gains exactly `EPISODE` per barrier. The parts that meet there add
//! positive weights, so only the last to arrive sees their sum; the others wait for the counter to
//! enter the next episode. At the root the weights add up to `EPISODE`, so the last arrival is
//! itself the release. Below it they fall one short: the last thread goes on upwards, and adds the
//! missing one when it comes back. A part cannot arrive again before it is released, so episodes
//! never overlap at a node, and no thread needs to remember which one it is in.
//!
//! All additions acquire and release. A thread's writes thus reach the root with its arrival, and
//! every thread from there with the releases.
//!
//! `single` counts the constructs that have been taken. A thread at its `n`th has passed the
//! earlier ones, so the count is at least `n`, and exactly one thread moves it from `n` to `n + 1`.

use std::sync::atomic::Ordering::Relaxed;

use crate::os::AtomicU64;
use crate::signal::{Awaited, Diversion, Signal};
use crate::{Branch, Tree};

const EPISODE: u32 = 2 * Tree::MAX_WIDTH as u32;
const ROOT: usize = 0;

#[derive(Default)]
#[repr(align(128))]
struct Node {
    arrivals: Signal,
    /// Used at the root alone, whose line a `single` fetches for its barrier anyway.
    singles_taken: AtomicU64,
}

pub struct Barrier {
    nodes: Box<[Node]>,
    widths: Box<[u32]>,
}

impl Barrier {
    pub fn new(tree: &Tree) -> Self {
        Self {
            nodes: tree.widths.iter().map(|_| Node::default()).collect(),
            widths: tree.widths.iter().map(|&width| width as u32).collect(),
        }
    }

    /// Returns when every member of the tree has called this with its own branch, or when the
    /// diversion gives up, which leaves the barrier unfit for use.
    #[inline]
    pub fn wait(&self, branch: &Branch, diversion: impl Diversion) {
        let mut owed_releases = 0;
        for &(node, part) in &branch.route {
            let (arrivals, width) = (&self.nodes[node].arrivals, self.widths[node]);
            let sum = if node == ROOT { EPISODE } else { EPISODE - 1 };
            let weight = if part == 0 { sum - (width - 1) } else { 1 };
            let before = arrivals.add(weight);
            if before.value() % EPISODE + weight != sum {
                let mask = !(EPISODE - 1);
                Awaited { signal: arrivals, mask, stale: before.value() & mask }
                    .wait(width == 2, diversion);
                break;
            } else if node == ROOT {
                arrivals.announce(before);
            } else {
                owed_releases += 1;
            }
        }
        for &(node, _) in branch.route[..owed_releases].iter().rev() {
            let arrivals = &self.nodes[node].arrivals;
            arrivals.announce(arrivals.add(1));
        }
    }

    /// Makes the waiters look at their diversion.
    pub fn nudge(&self) {
        self.nodes.iter().for_each(|node| node.arrivals.nudge());
    }

    /// Whether the caller runs the `single` construct that follows the `passed` earlier ones.
    #[inline]
    pub fn take_single(&self, passed: u64) -> bool {
        self.nodes.first().is_none_or(|Node { singles_taken: taken, .. }| {
            taken.load(Relaxed) <= passed
                && taken.compare_exchange(passed, passed + 1, Relaxed, Relaxed).is_ok()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::{Data, explore};

    fn team(width: usize) -> (Barrier, Tree, [Data; 3]) {
        let tree = Tree::new(&[&[][..]; 3], width);
        (Barrier::new(&tree), tree, Default::default())
    }

    #[test]
    fn nobody_passes_before_all_have_arrived() {
        for width in [2, 3] {
            explore(
                3,
                2,
                move || team(width),
                |(barrier, tree, data), thread| {
                    for round in 0..3 {
                        assert_eq!(data[(thread + round) % 3].increment(), round as u32);
                        if round < 2 {
                            barrier.wait(&tree.branches[thread], ());
                        }
                    }
                },
                |(.., data), _| assert!(data.iter().all(|data| data.get() == 3)),
            );
        }
    }

    #[test]
    fn each_single_is_taken_once() {
        explore(
            3,
            3,
            || team(2),
            |(barrier, ..), _| (0..2).filter(|&passed| barrier.take_single(passed)).collect(),
            |_, taken: Vec<Vec<u64>>| {
                let mut taken = taken.concat();
                taken.sort_unstable();
                assert_eq!(taken, [0, 1]);
            },
        );
    }
}
