//! A fat tree with parallel cables, routed by destination (d-mod-k).
//!
//! A level has one subtree for each group of nodes that hangs below the same switches, and each
//! subtree has `width` switches at its top. The nodes are the lowest level, of width 1. At every
//! level a message takes the switch whose number is its destination modulo the width, up and down.

use super::divisor::Divisor;
use super::{Limiters, Wiring};
use crate::LinkId;
use crate::links::{Cables, Links};

/// The cables between one level and the next above.
#[derive(Clone, Copy)]
pub struct Level {
    /// Children of each upper switch.
    pub down: u32,
    /// Parents of each lower switch or node.
    pub up: u32,
    /// Between a child and a parent.
    pub cables: u32,
}

struct Stage {
    down: Divisor,
    up: Divisor,
    parallel: Divisor,
    /// Of the lower level.
    width: u32,
    cables: Cables,
    upper_limiters: Limiters,
}

pub struct FatTree {
    stages: Vec<Stage>,
    node_limiters: Limiters,
    /// Added to a node's number where it selects a switch or a cable.
    first_position: u32,
}

impl FatTree {
    pub fn new(
        levels: &[Level],
        nodes: u32,
        first_position: u32,
        wiring: &Wiring,
        links: &mut Links,
    ) -> Result<Self, String> {
        let (mut subtrees, mut width) = (u64::from(nodes), 1u32);
        let mut stages = Vec::new();
        for level in levels {
            let ports = u64::from(level.up) * u64::from(level.cables);
            // The limit on links also keeps the products below small.
            let cables =
                wiring.cables((subtrees * u64::from(width)).saturating_mul(ports), links)?;
            subtrees /= u64::from(level.down);
            let upper_width = width * level.up;
            stages.push(Stage {
                down: Divisor::new(level.down),
                up: Divisor::new(level.up),
                parallel: Divisor::new(level.cables),
                width,
                cables,
                upper_limiters: wiring.limiters(subtrees * u64::from(upper_width), links)?,
            });
            width = upper_width;
        }
        Ok(Self { stages, node_limiters: wiring.limiters(nodes.into(), links)?, first_position })
    }

    #[inline]
    pub fn route(&self, from: u32, to: u32, route: &mut Vec<LinkId>) {
        self.node_limiters.cross(from, route);
        let start = Position { from, to, switch: 0, choices: to + self.first_position };
        cross(&self.stages, start, from + self.first_position, route);
        self.node_limiters.cross(to, route);
    }
}

/// Where a message is at one level, on its way up and on its way down.
struct Position {
    /// The subtrees of the source and the destination.
    from: u32,
    to: u32,
    switch: u32,
    /// The digits of the destination that select the switches above.
    choices: u32,
}

/// Goes up the first stage, through the rest if need be, and down again. Returns the port of the
/// upper switch that the message came down by.
fn cross(stages: &[Stage], at: Position, source: u32, route: &mut Vec<LinkId>) -> u32 {
    let stage = &stages[0];
    let (choices, parent) = stage.up.divide(at.choices);
    let (from, _) = stage.down.divide(at.from);
    let (to, child) = stage.down.divide(at.to);
    let (upper_width, switch) = (stage.width * stage.up.value, parent * stage.width + at.switch);
    let cable = |subtree: u32, parallel: u32| {
        (subtree * upper_width + switch) * stage.parallel.value + parallel
    };

    route.push(stage.cables.up(cable(at.from, stage.parallel.divide(choices).1)));
    stage.upper_limiters.cross(from * upper_width + switch, route);
    let mut parallel = stage.parallel.divide(source).1;
    if from != to {
        let above = cross(&stages[1..], Position { from, to, switch, choices }, source, route);
        stage.upper_limiters.cross(to * upper_width + switch, route);
        // Below the top, SimGrid takes the first fitting port numbered above the one it came by.
        let (round, passed) = stage.down.divide(above);
        let next = round + u32::from(child <= passed);
        if next < stage.parallel.value {
            parallel = next;
        }
    }
    route.push(stage.cables.down(cable(at.to, parallel)));
    parallel * stage.down.value + child
}
