//! The ranks that a launcher has started, and which of them measure which path.

use std::collections::BTreeSet;

use raddle_platform::Path;

use crate::experiments::{LEADER, Pair, dismiss, follow};
use crate::fit::Fit;
use crate::library::Library;
use crate::mpi::Mpi;
use crate::survey::{Survey, survey};

/// Of one path.
pub struct Calibration {
    pub path: Path,
    pub(crate) library: String,
    pub(crate) survey: Survey,
    pub(crate) fit: Fit,
}

impl Calibration {
    /// The typical range of the middle half of a size's times, over their median.
    pub fn spread(&self) -> f64 {
        let mut spreads: Vec<_> = self.survey.points.iter().map(|point| point.spread).collect();
        spreads.sort_by(f64::total_cmp);
        spreads[spreads.len() / 2]
    }
}

/// Rank 0's view. The other ranks go on when it is dropped.
pub struct Job {
    mpi: Mpi,
    library: Library,
    /// For each rank, the lowest one of its node.
    nodes: Vec<u32>,
}

impl Job {
    /// Ranks other than the first serve it to the end, and get `None`. `launched` is the number of
    /// ranks according to the launcher.
    pub fn join(
        library: Option<&std::path::Path>,
        launched: Option<u32>,
    ) -> Result<Option<Self>, String> {
        let library = Library::find(library)?;
        let mpi = Mpi::start(&library)?;
        match launched {
            _ if mpi.size > 1 => {}
            Some(ranks @ 2..) => {
                return Err(format!(
                    "{ranks} ranks were started, but {} sees only one, so it does not belong to this \
                     launcher; name the right library with --mpi, or give srun its own --mpi",
                    library.path.display()
                ));
            }
            _ => {
                return Err("timing messages takes at least 2 ranks, and there is 1; \
                            start it with `mpiexec -n 2` or `srun -n 2`"
                    .into());
            }
        }
        let nodes = mpi.first_on_each_node();
        if mpi.rank != LEADER {
            follow(&mpi);
            return Ok(None);
        }
        Ok(Some(Self { mpi, library, nodes }))
    }

    pub fn node_count(&self) -> usize {
        BTreeSet::from_iter(&self.nodes).len()
    }

    /// The first rank on each path from rank 0. If MPI sees none on the `only` one, rank 1 stands for it.
    pub fn partners(&self, only: Option<Path>) -> Vec<(Path, u32)> {
        let first_on = |path| {
            (1..self.mpi.size)
                .find(|&rank| Path::between(LEADER, self.nodes[rank as usize]) == path)
        };
        match only {
            Some(path) => vec![(path, first_on(path).unwrap_or(1))],
            None => [Path::Node, Path::Network]
                .into_iter()
                .filter_map(|path| Some((path, first_on(path)?)))
                .collect(),
        }
    }

    pub fn library_path(&self) -> &std::path::Path {
        &self.library.path
    }

    pub fn calibrate(&self, path: Path, partner: u32, seconds: f64) -> Calibration {
        let mut pair = Pair::new(&self.mpi, partner);
        let survey = survey(seconds, |trial| pair.lead(trial));
        Calibration { path, library: self.mpi.version(), fit: Fit::of(&survey), survey }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        (1..self.mpi.size).for_each(|rank| dismiss(&self.mpi, rank));
    }
}
