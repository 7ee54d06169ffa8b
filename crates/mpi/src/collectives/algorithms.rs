//! The algorithms of the collectives, by name.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Collective {
    Barrier,
    Bcast,
    Gather,
    Scatter,
    Allgather,
    Allgatherv,
    Alltoall,
    Alltoallv,
    Reduce,
    Allreduce,
    ReduceScatter,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Algorithm {
    Binomial,
    Bruck,
    Dissemination,
    Linear,
    Pairwise,
    Rabenseifner,
    RecursiveDoubling,
    RecursiveHalving,
    Ring,
    ScatterDoubling,
    ScatterRing,
    Scattered,
}

use Algorithm::*;

const OFFERED: [(Collective, &str, &[Algorithm]); 11] = [
    (Collective::Barrier, "barrier", &[Dissemination, Binomial, RecursiveDoubling]),
    (Collective::Bcast, "bcast", &[Binomial, Linear, ScatterDoubling, ScatterRing]),
    (Collective::Gather, "gather", &[Binomial, Linear]),
    (Collective::Scatter, "scatter", &[Binomial, Linear]),
    (Collective::Allgather, "allgather", &[RecursiveDoubling, Bruck, Ring]),
    (Collective::Allgatherv, "allgatherv", &[RecursiveDoubling, Bruck, Ring]),
    (Collective::Alltoall, "alltoall", &[Bruck, Scattered, Pairwise, Linear]),
    (Collective::Alltoallv, "alltoallv", &[Scattered, Pairwise, Linear]),
    (Collective::Reduce, "reduce", &[Binomial, Rabenseifner, Linear]),
    (Collective::Allreduce, "allreduce", &[RecursiveDoubling, Rabenseifner, Ring, Binomial]),
    (Collective::ReduceScatter, "reduce_scatter", &[RecursiveHalving, Pairwise, RecursiveDoubling]),
];

impl Algorithm {
    /// Our own name, and then SimGrid's.
    fn names(self) -> &'static [&'static str] {
        match self {
            Binomial => &["binomial", "binomial_tree", "ompi_binomial", "redbcast", "ompi_tree"],
            Bruck => &["bruck"],
            Dissemination => &["dissemination", "ompi_bruck"],
            Linear => &["linear", "basic_linear", "ompi_basic_linear", "flattree", "flat_tree"],
            Pairwise => &["pairwise", "pair", "ring", "mpich_pair"],
            Rabenseifner => &["rabenseifner", "rab", "rab_rdb", "scatter_gather"],
            RecursiveDoubling => {
                &["recursive_doubling", "rdb", "mpich_rdb", "ompi_recursivedoubling"]
            }
            RecursiveHalving => &["recursive_halving", "ompi_basic_recursivehalving"],
            Ring => &["ring", "lr", "mpich_ring"],
            ScatterDoubling => &["scatter_doubling", "scatter_rdb_allgather"],
            ScatterRing => &["scatter_ring", "scatter_lr_allgather"],
            Scattered => &["scattered", "mvapich2_scatter_dest"],
        }
    }
}

/// For each collective, the algorithm that was asked for. The others choose by size, as MPICH does.
#[derive(Default)]
pub struct Algorithms([Option<Algorithm>; OFFERED.len()]);

impl Algorithms {
    pub fn choose(&mut self, collective: &str, algorithm: &str) -> Result<(), String> {
        let plain = |name: &str| name.trim().to_lowercase().replace('-', "_");
        let (collective, algorithm) = (plain(collective), plain(algorithm));
        let Some(&(kind, name, offered)) =
            OFFERED.iter().find(|entry| entry.1 == collective.trim_start_matches("mpi_"))
        else {
            let names = OFFERED.map(|entry| entry.1).join(", ");
            return Err(format!("{collective:?} has no choice of algorithm; these have: {names}"));
        };
        let found = offered.iter().copied().find(|offer| offer.names().contains(&&*algorithm));
        if found.is_none() && !["mpich", "default", "automatic"].contains(&&*algorithm) {
            let names: Vec<_> = offered.iter().map(|offer| offer.names()[0]).collect();
            return Err(format!(
                "{name} has no algorithm {algorithm:?}; it has {}",
                names.join(", ")
            ));
        }
        self.0[kind as usize] = found;
        Ok(())
    }

    pub(super) fn of(&self, collective: Collective) -> Option<Algorithm> {
        self.0[collective as usize]
    }
}
