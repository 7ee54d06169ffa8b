//! The shape that a team's forks, joins, barriers and reductions follow.

/// A tree whose leaves are the members of a team.
pub struct Tree {
    /// The number of parts that meet at each node. The root is first; a team of one has none.
    pub(crate) widths: Vec<usize>,
    pub branches: Vec<Branch>,
}

/// One member's view of the tree.
#[derive(Clone, Default)]
pub struct Branch {
    /// The members that this one starts and waits for, the farthest and largest part first.
    pub children: Vec<usize>,
    /// The nodes from the member up to the root, and which part of each it is in.
    pub(crate) route: Vec<(usize, usize)>,
}

impl Tree {
    /// The most parts that can meet at a node.
    pub const MAX_WIDTH: usize = 64;

    /// Members whose `paths` start alike meet before they meet any others. Member 0 leads.
    pub fn new(paths: &[&[u32]], width: usize) -> Self {
        assert!((2..=Self::MAX_WIDTH).contains(&width));
        let mut members: Vec<usize> = (0..paths.len()).collect();
        members.sort_by_key(|&member| paths[member]);
        let mut tree = Self { widths: Vec::new(), branches: vec![Branch::default(); paths.len()] };
        tree.grow(&members, paths, width);
        tree
    }

    /// Adds the subtree of `members`, which are sorted by path, and returns its leader.
    fn grow(&mut self, members: &[usize], paths: &[&[u32]], width: usize) -> usize {
        let [first, .., last] = *members else { return members[0] };
        let shared = paths[first].iter().zip(paths[last]).take_while(|(a, b)| a == b).count();
        let together = |&a: &usize, &b: &usize| {
            paths[first] != paths[last] && paths[a].get(shared) == paths[b].get(shared)
        };
        let groups: Vec<usize> = members.chunk_by(together).map(<[_]>::len).collect();

        let node = self.widths.len();
        let parts = width.min(groups.len());
        self.widths.push(parts);
        let mut leaders = Vec::new();
        let mut rest = members;
        for part in 0..parts {
            let bound = |part: usize| (part * groups.len()).div_ceil(parts);
            let own;
            (own, rest) = rest.split_at(groups[bound(part)..bound(part + 1)].iter().sum());
            leaders.push(self.grow(own, paths, width));
            own.iter().for_each(|&member| self.branches[member].route.push((node, part)));
        }
        leaders.sort_unstable();
        self.branches[leaders[0]].children.splice(..0, leaders[1..].iter().copied());
        leaders[0]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The hand-overs until the last member of this subtree has started, and its size.
    fn fork_steps(tree: &Tree, member: usize) -> (usize, usize) {
        let children = tree.branches[member].children.iter().zip(1..);
        children.fold((0, 1), |(steps, size), (&child, sent_at)| {
            let (child_steps, child_size) = fork_steps(tree, child);
            (steps.max(sent_at + child_steps), size + child_size)
        })
    }

    #[test]
    fn forks_and_barriers_are_logarithmic() {
        for size in 1..=300usize {
            let tree = Tree::new(&vec![&[][..]; size], 2);
            let depth = size.next_power_of_two().ilog2() as usize;
            assert_eq!(fork_steps(&tree, 0), (depth, size));
            assert!(tree.branches.iter().all(|branch| branch.route.len() <= depth));
        }
    }

    #[test]
    fn each_boundary_is_crossed_once() {
        // Members are dealt round-robin over 2 packages of 3 caches of 5 cores.
        let paths: Vec<[u32; 3]> = (0..30).map(|member| [member % 2, member % 6, member]).collect();
        let tree = Tree::new(&paths.iter().map(|path| &path[..]).collect::<Vec<_>>(), 2);
        let crossings = |level: usize| -> usize {
            let crosses = |parent: usize, child: usize| paths[parent][level] != paths[child][level];
            let edges = tree.branches.iter().enumerate();
            edges
                .map(|(parent, branch)| {
                    branch.children.iter().filter(|&&child| crosses(parent, child)).count()
                })
                .sum()
        };
        assert_eq!([crossings(0), crossings(1), crossings(2)], [1, 5, 29]);
    }
}
