//! Graph topologies, and who a rank's neighbours are. Ranks are never reordered.

use std::rc::Rc;

use raddle_mpi_table::constants::*;

use super::{Comm, Handle, Int, shifted};
use crate::arguments::natural;
use crate::collectives::Part;
use crate::comm::{self, Edges, Topology};
use crate::errors::Result;
use crate::rank::Rank;

impl comm::Comm {
    /// Its sources and its destinations.
    pub(crate) fn neighbours(&self) -> Result<[Vec<i32>; 2]> {
        let both: Vec<i32> = match self.topology.as_deref() {
            Some(Topology::Grid(grid)) => (0..grid.len())
                .flat_map(|axis| [-1, 1].map(|way| shifted(grid, self.rank, axis, way)))
                .collect(),
            Some(Topology::Distributed { sources, destinations, .. }) => {
                return Ok(
                    [sources, destinations].map(|edges| edges.iter().map(|edge| edge.0).collect())
                );
            }
            _ => self.edges_of(self.rank as i32)?.into(),
        };
        Ok([both.clone(), both])
    }

    fn graph(&self) -> Result<(&[i32], &[i32])> {
        match self.topology.as_deref() {
            Some(Topology::Graph { ends, edges }) => Ok((ends, edges)),
            _ => Err(error!(ERR_TOPOLOGY, "the communicator has no graph topology")),
        }
    }

    fn edges_of(&self, node: i32) -> Result<&[i32]> {
        let ((ends, edges), node) = (self.graph()?, self.check_rank(node)? as usize);
        Ok(&edges
            [node.checked_sub(1).map_or(0, |before| ends[before] as usize)..ends[node] as usize])
    }

    fn distributed(&self) -> Result<([&Edges; 2], bool)> {
        match self.topology.as_deref() {
            Some(Topology::Distributed { sources, destinations, is_weighted }) => {
                Ok(([sources, destinations], *is_weighted))
            }
            _ => Err(error!(ERR_TOPOLOGY, "the communicator has no distributed graph topology")),
        }
    }
}

impl Rank {
    fn read_graph(&self, comm: &Comm, nodes: i32, ends: Int, edges: Int) -> Result<Topology> {
        comm.check_intra()?;
        ensure!(
            nodes as u32 <= comm.size,
            ERR_ARG,
            "the graph has {nodes} nodes, and there are {} ranks",
            comm.size
        );
        let ends = self.get_all(ends, nodes as usize)?;
        ensure!(
            ends.is_sorted() && ends.first().is_none_or(|&first| first >= 0),
            ERR_ARG,
            "the indices do not rise from 0"
        );
        let edges = self.get_all(edges, ends.last().map_or(0, |&last| last as usize))?;
        ensure!(
            edges.iter().all(|edge| (0..nodes).contains(edge)),
            ERR_ARG,
            "an edge leads out of the graph"
        );
        Ok(Topology::Graph { ends, edges })
    }

    fn read_edges(&self, comm: &Comm, count: usize, ranks: Int, weights: Int) -> Result<Edges> {
        let ranks = self.get_all(ranks, count)?;
        ranks
            .iter()
            .filter(|&&rank| rank != PROC_NULL)
            .try_for_each(|&rank| comm.check_rank(rank).map(drop))?;
        let weights = if weights.address == UNWEIGHTED {
            vec![1; count]
        } else {
            self.get_all(weights, count)?
        };
        ensure!(weights.iter().all(|&weight| weight >= 0), ERR_ARG, "a weight is negative");
        Ok(ranks.into_iter().zip(weights).collect())
    }

    /// As many as there is room for.
    fn set_some(&self, pointer: Int, room: i32, values: &[i32]) -> Result {
        self.set_all(pointer, &values[..values.len().min(natural(room, "the room")?)])
    }
}

pub(crate) fn topo_test(rank: &Rank, comm: Comm, kind: Int) -> Result {
    let found = comm.topology.as_deref().map_or(UNDEFINED, |topology| match topology {
        Topology::Grid(_) => CART,
        Topology::Graph { .. } => GRAPH,
        Topology::Distributed { .. } => DIST_GRAPH,
    });
    rank.set(kind, found)
}

pub(crate) async fn graph_create(
    rank: &Rank,
    comm: Comm,
    nodes: i32,
    ends: Int,
    edges: Int,
    _: i32,
    new: Handle,
) -> Result {
    // All ranks give the same graph, so one copy serves.
    let own = Rc::new(rank.read_graph(&comm, nodes, ends, edges)?);
    let (graph, first_nodes) = &*rank.meet(&comm)?.once(|| Ok((own.clone(), nodes)))?;
    ensure!(nodes == *first_nodes, ERR_TOPOLOGY, "the ranks gave topologies of different sizes");
    ensure!(own == *graph, ERR_TOPOLOGY, "the ranks gave graphs with different edges");
    // Otherwise every rank would hold its own while it waits for the others.
    drop(own);
    rank.give_topology(&comm, graph.clone(), nodes as u32, new).await
}

pub(crate) fn graph_map(
    rank: &Rank,
    comm: Comm,
    nodes: i32,
    ends: Int,
    edges: Int,
    mapped: Int,
) -> Result {
    rank.read_graph(&comm, nodes, ends, edges)?;
    rank.set(mapped, if (comm.rank as i32) < nodes { comm.rank as i32 } else { UNDEFINED })
}

pub(crate) fn graphdims_get(rank: &Rank, comm: Comm, nodes: Int, edges: Int) -> Result {
    rank.set(nodes, comm.graph()?.0.len() as i32)?;
    rank.set(edges, comm.graph()?.1.len() as i32)
}

pub(crate) fn graph_get(
    rank: &Rank,
    comm: Comm,
    most_nodes: i32,
    most_edges: i32,
    ends: Int,
    edges: Int,
) -> Result {
    rank.set_some(ends, most_nodes, comm.graph()?.0)?;
    rank.set_some(edges, most_edges, comm.graph()?.1)
}

pub(crate) fn graph_neighbors_count(rank: &Rank, comm: Comm, node: i32, count: Int) -> Result {
    rank.set(count, comm.edges_of(node)?.len() as i32)
}

pub(crate) fn graph_neighbors(rank: &Rank, comm: Comm, node: i32, room: i32, edges: Int) -> Result {
    rank.set_some(edges, room, comm.edges_of(node)?)
}

pub(crate) async fn dist_graph_create_adjacent(
    rank: &Rank,
    comm: Comm,
    in_degree: i32,
    sources: Int,
    in_weights: Int,
    out_degree: i32,
    destinations: Int,
    weights: Int,
    _: u32,
    _: i32,
    new: Handle,
) -> Result {
    comm.check_intra()?;
    let topology = Topology::Distributed {
        sources: rank.read_edges(&comm, natural(in_degree, "the degree")?, sources, in_weights)?,
        destinations: rank.read_edges(
            &comm,
            natural(out_degree, "the degree")?,
            destinations,
            weights,
        )?,
        is_weighted: weights.address != UNWEIGHTED || in_weights.address != UNWEIGHTED,
    };
    rank.give_topology(&comm, Rc::new(topology), comm.size, new).await
}

pub(crate) async fn dist_graph_create(
    rank: &Rank,
    comm: Comm,
    count: i32,
    sources: Int,
    degrees: Int,
    destinations: Int,
    weights: Int,
    _: u32,
    _: i32,
    new: Handle,
) -> Result {
    comm.check_intra()?;
    let count = natural(count, "the count")?;
    let (mut starts, degrees) = (Vec::new(), rank.get_all(degrees, count)?);
    let total = degrees.iter().map(|&degree| natural(degree, "a degree")).sum::<Result<usize>>()?;
    let edges = rank.read_edges(&comm, total, destinations, weights)?;
    for (source, degree) in rank.get_all(sources, count)?.into_iter().zip(degrees) {
        starts.resize(starts.len() + degree as usize, comm.check_rank(source)? as i32);
    }
    let words = starts
        .into_iter()
        .zip(edges)
        .flat_map(|(source, (destination, weight))| [source, destination, weight]);
    let meeting = rank.meet(&comm)?;
    meeting
        .leave(&comm, Part { data: words.flat_map(i32::to_ne_bytes).collect(), ..Part::default() });
    let founded = rank.found(&comm, Some(0), 0, true).await?;
    let all = meeting.once(|| {
        let mut all = vec![[Edges::new(), Edges::new()]; comm.size as usize];
        for seat in comm.own_seats() {
            for edge in meeting.part(seat)?.data.as_chunks().0.as_chunks().0 {
                let [source, destination, weight] = edge.map(i32::from_ne_bytes);
                all[source as usize][1].push((destination, weight));
                all.get_mut(destination as usize)
                    .into_iter()
                    .for_each(|own| own[0].push((source, weight)));
            }
        }
        Ok(all)
    })?;
    let [sources, destinations] = all[comm.rank as usize].clone();
    let topology =
        Topology::Distributed { sources, destinations, is_weighted: weights.address != UNWEIGHTED };
    rank.give_comm(rank.adopt(&comm, founded, Some(Rc::new(topology)))?, new)
}

pub(crate) fn dist_graph_neighbors_count(
    rank: &Rank,
    comm: Comm,
    sources: Int,
    destinations: Int,
    flag: Int,
) -> Result {
    let (edges, is_weighted) = comm.distributed()?;
    rank.set(sources, edges[0].len() as i32)?;
    rank.set(destinations, edges[1].len() as i32)?;
    rank.set(flag, is_weighted.into())
}

pub(crate) fn dist_graph_neighbors(
    rank: &Rank,
    comm: Comm,
    most_sources: i32,
    sources: Int,
    source_weights: Int,
    most_destinations: i32,
    destinations: Int,
    destination_weights: Int,
) -> Result {
    let (edges, is_weighted) = comm.distributed()?;
    let outputs = [
        (most_sources, sources, source_weights),
        (most_destinations, destinations, destination_weights),
    ];
    for (edges, (room, found_ranks, found_weights)) in edges.into_iter().zip(outputs) {
        let (ranks, weights): (Vec<_>, Vec<_>) = edges.iter().copied().unzip();
        rank.set_some(found_ranks, room, &ranks)?;
        if is_weighted && found_weights.address != UNWEIGHTED {
            rank.set_some(found_weights, room, &weights)?;
        }
    }
    Ok(())
}
