//! The network of a platform file, grown to fit where the file leaves its size open.

use std::ops::Range;

use toml::Spanned;

use super::file::{Count, Dimensions, Kind, Network};
use crate::Link;
use crate::limits::MAX_NESTING;
use crate::shape::Layout;
use crate::shape::dragonfly::{Size, Tier};
use crate::shape::fat_tree::Level;
use raddle_text::Text;

const DEFAULT_PORTS: u32 = 64;

/// A layout, and whether the file fixes its size.
pub fn layout(
    text: &Text,
    network: &Spanned<Network>,
    nodes: u32,
) -> Result<(Layout, bool), String> {
    let keys = network.get_ref();
    if let Some((key, offset)) = misplaced_key(keys) {
        let shape = Kind::NAMED.iter().find(|named| named.1 == key).map_or("", |named| named.0);
        return Err(text.mistake(offset, format!("this key needs shape = \"{shape}\"")));
    }
    let layout = match keys.shape {
        Kind::Flat => {
            let backbone = keys.backbone.as_ref().map(|total| Link::shared(total.get_ref().0, 0.0));
            Ok((Layout::Flat { nodes, backbone }, false))
        }
        Kind::FatTree => fat_tree(keys, nodes),
        Kind::Torus => Ok(torus(keys, nodes)),
        Kind::Dragonfly => dragonfly(keys, nodes),
    };
    layout.map_err(|cause| text.mistake(network.span().start, cause))
}

/// The shape that a key belongs to, if the network has another, and the key's offset.
fn misplaced_key(keys: &Network) -> Option<(Kind, usize)> {
    fn span<T>(key: &Option<Spanned<T>>) -> Option<Range<usize>> {
        key.as_ref().map(Spanned::span)
    }
    let tree = span(&keys.ports).or(span(&keys.oversubscription));
    let levels = [&keys.down, &keys.up, &keys.cables].into_iter().find_map(span);
    let sizes = [&keys.nodes_per_router, &keys.routers_per_group, &keys.groups];
    let dragonfly =
        sizes.into_iter().chain([&keys.local_cables, &keys.global_cables]).find_map(span);
    let owners = [
        (Kind::Flat, span(&keys.backbone)),
        (Kind::FatTree, tree.or(levels)),
        (Kind::Torus, span(&keys.dimensions)),
        (Kind::Dragonfly, dragonfly),
    ];
    let mut others = owners.into_iter().filter(|owner| owner.0 != keys.shape);
    others.find_map(|(kind, span)| Some((kind, span?.start)))
}

fn count(key: &Option<Spanned<Count>>) -> Option<u32> {
    key.as_ref().map(|count| count.get_ref().get())
}

fn counts(list: &[Count]) -> Vec<u32> {
    list.iter().map(|count| count.get()).collect()
}

fn fat_tree(keys: &Network, nodes: u32) -> Result<(Layout, bool), &'static str> {
    let lists = [&keys.down, &keys.up, &keys.cables];
    let levels = match lists.map(|list| list.as_ref().map(|list| counts(list.get_ref()))) {
        [None, None, None] => {
            let ratio = keys.oversubscription.as_ref().map_or(1.0, |ratio| ratio.get_ref().0);
            levels_of_switches(count(&keys.ports).unwrap_or(DEFAULT_PORTS), ratio, nodes)?
        }
        [Some(down), Some(up), cables]
            if keys.ports.is_none() && keys.oversubscription.is_none() =>
        {
            let cables = cables.unwrap_or_else(|| vec![1; down.len()]);
            if up.len() != down.len() || cables.len() != down.len() {
                return Err("`down`, `up` and `cables` need one number for each level");
            }
            let level = |at: usize| Level { down: down[at], up: up[at], cables: cables[at] };
            (0..down.len()).map(level).collect()
        }
        _ => {
            return Err(
                "give a fat tree either `down` and `up`, or `ports` and `oversubscription`",
            );
        }
    };
    Ok((Layout::FatTree { levels, first_position: 0 }, keys.down.is_some()))
}

/// The lowest tree of such switches that holds the nodes. Only the leaves are oversubscribed.
fn levels_of_switches(ports: u32, ratio: f64, nodes: u32) -> Result<Vec<Level>, &'static str> {
    if ports < 4 || ratio < 1.0 {
        return Err("a fat tree needs `ports` from 4 up and `oversubscription` from 1 up");
    }
    let leaf_uplinks = ((f64::from(ports) / (ratio + 1.0)).round() as u32).max(1);
    let (mut levels, mut subtrees) = (Vec::new(), nodes);
    let (mut up, mut uplinks) = (1, leaf_uplinks);
    while subtrees > ports {
        let down = ports - uplinks;
        levels.push(Level { down, up, cables: 1 });
        subtrees = subtrees.div_ceil(down);
        (up, uplinks) = (uplinks, ports / 2);
    }
    levels.push(Level { down: subtrees, up, cables: 1 });
    Ok(levels)
}

fn torus(keys: &Network, nodes: u32) -> (Layout, bool) {
    let dimensions = match keys.dimensions.as_ref().map(Spanned::get_ref) {
        Some(Dimensions::Sizes(sizes)) => return (Layout::Torus(counts(sizes)), true),
        Some(Dimensions::Number(number)) => (number.get() as usize).min(MAX_NESTING + 1),
        None => 3,
    };
    let mut sizes = vec![1u32; dimensions];
    let mut next = 0;
    while sizes.iter().product::<u32>() < nodes {
        sizes[next % dimensions] += 1;
        next += 1;
    }
    (Layout::Torus(sizes), false)
}

fn dragonfly(keys: &Network, nodes: u32) -> Result<(Layout, bool), &'static str> {
    let (on_router, routers) = count(&keys.nodes_per_router)
        .zip(count(&keys.routers_per_group))
        .ok_or("a dragonfly needs `nodes_per_router` and `routers_per_group`")?;
    let groups = count(&keys.groups).unwrap_or(nodes.div_ceil(on_router).div_ceil(routers));
    let size = Size {
        groups: Tier { count: groups, cables: count(&keys.global_cables).unwrap_or(1) },
        chassis: Tier { count: 1, cables: 1 },
        routers: Tier { count: routers, cables: count(&keys.local_cables).unwrap_or(1) },
        nodes: on_router,
    };
    Ok((Layout::Dragonfly(size), keys.groups.is_some()))
}
