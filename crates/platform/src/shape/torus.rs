//! A torus, routed one dimension after another, the short way round.

use super::divisor::Divisor;
use super::{Limiters, Wiring};
use crate::LinkId;
use crate::links::{Cables, Links};

pub struct Torus {
    /// Each dimension's size, and the cable from each node to its successor there.
    dimensions: Vec<(Divisor, Cables)>,
    limiters: Limiters,
}

impl Torus {
    pub fn new(
        sizes: &[u32],
        nodes: u32,
        wiring: &Wiring,
        links: &mut Links,
    ) -> Result<Self, String> {
        let dimension = |&size| Ok((Divisor::new(size), wiring.cables(nodes.into(), links)?));
        let dimensions = sizes.iter().map(dimension).collect::<Result<_, String>>()?;
        Ok(Self { dimensions, limiters: wiring.limiters(nodes.into(), links)? })
    }

    pub fn route(&self, from: u32, to: u32, route: &mut Vec<LinkId>) {
        self.limiters.cross(from, route);
        let (mut node, mut stride) = (from, 1);
        let (mut from_rest, mut to_rest) = (from, to);
        for &(dimension, cables) in &self.dimensions {
            let (mut at, goal);
            (from_rest, at) = dimension.divide(from_rest);
            (to_rest, goal) = dimension.divide(to_rest);
            let size = dimension.value;
            let wrap = |place: u32| if place >= size { place - size } else { place };
            let ahead = wrap(goal + size - at);
            // Halfway round SimGrid goes forward, except to the origin.
            let is_forward = 2 * ahead < size || 2 * ahead == size && goal != 0;
            let step = if is_forward { 1 } else { size - 1 };
            let origin = node - at * stride;
            while at != goal {
                at = wrap(at + step);
                let next = origin + at * stride;
                route.push(if is_forward { cables.up(node) } else { cables.down(next) });
                self.limiters.cross(next, route);
                node = next;
            }
            stride *= size;
        }
    }
}
