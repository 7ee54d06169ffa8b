//! Arranging objects by inclusion, and leaving out those that cannot nest.

use std::cmp::Reverse;

use crate::{Kind, MAX_DEPTH, Object};

/// Objects in depth-first order, siblings by their lowest CPU, each with the index of its parent.
pub(crate) type Tree = (Vec<Object>, Vec<Option<usize>>);

/// The first of `objects` must be the machine, and hold all the others' CPUs.
pub(crate) fn nest(objects: Vec<Object>, contradictions: &mut Vec<String>) -> Result<Tree, String> {
    let slots = objects[0].cpus.last().map_or(0, |last| last as usize + 1);
    let mut sized: Vec<(usize, Object)> =
        objects.into_iter().map(|object| (object.cpus.len(), object)).collect();
    sized.sort_by_key(|(_, object)| trust(object.kind));
    let mut sized = without_conflicts(sized, slots, contradictions)?;

    // Larger objects come first, so each one's parent is the latest to have covered its CPUs.
    sized.sort_by_key(|(size, object)| (Reverse(*size), depth_among_equals(object.kind)));
    let mut innermost = vec![0; slots];
    let mut children = vec![Vec::new(); sized.len()];
    for (index, (_, object)) in sized.iter().enumerate().skip(1) {
        let first = object.cpus.first().unwrap_or(0);
        children[innermost[first as usize]].push((first, index));
        object.cpus.iter().for_each(|cpu| innermost[cpu as usize] = index);
    }

    let mut unplaced: Vec<Option<Object>> =
        sized.into_iter().map(|(_, object)| Some(object)).collect();
    let (mut ordered, mut parents) = Tree::default();
    let mut pending = vec![(0, None)];
    while let Some((index, parent)) = pending.pop() {
        children[index].sort_unstable();
        pending
            .extend(children[index].iter().rev().map(|&(_, child)| (child, Some(ordered.len()))));
        ordered.extend(unplaced[index].take());
        parents.push(parent);
    }
    Ok((ordered, parents))
}

/// Where two objects overlap without nesting, the lower number stays.
fn trust(kind: Kind) -> u8 {
    match kind {
        Kind::Machine | Kind::Thread => 0,
        Kind::Core => 1,
        Kind::Package => 2,
        Kind::NumaDomain => 3,
        Kind::Die => 4,
        Kind::Cache(..) => 5,
        Kind::Cluster => 6,
        Kind::Group => 7,
    }
}

/// The order of objects that have the same CPUs. It is the only order of levels that is assumed.
fn depth_among_equals(kind: Kind) -> impl Ord {
    match kind {
        Kind::Cache(level, _) => (Kind::Cluster, Reverse(2 * u32::from(level)), kind),
        // Between the third and second cache levels.
        Kind::Cluster => (Kind::Cluster, Reverse(5), kind),
        _ => (kind, Reverse(0), kind),
    }
}

fn without_conflicts(
    candidates: Vec<(usize, Object)>,
    slots: usize,
    contradictions: &mut Vec<String>,
) -> Result<Vec<(usize, Object)>, String> {
    let mut kept: Vec<(usize, Object)> = Vec::with_capacity(candidates.len());
    let mut around = vec![Vec::<u32>::new(); slots];
    let (mut shared_cpus, mut touched) = (vec![0; candidates.len()], Vec::new());
    for (size, object) in candidates {
        for &other in object.cpus.iter().flat_map(|cpu| &around[cpu as usize]) {
            if shared_cpus[other as usize] == 0 {
                touched.push(other as usize);
            }
            shared_cpus[other as usize] += 1;
        }
        let (mut conflict, mut is_repeat) = (None, false);
        for index in touched.drain(..) {
            let (shared, (other_size, other)) =
                (std::mem::take(&mut shared_cpus[index]), &kept[index]);
            let is_alike = other.kind == object.kind && other.label == object.label;
            let may_hold_its_like = matches!(object.kind, Kind::Group | Kind::NumaDomain);
            if is_alike && shared == size && shared == *other_size {
                is_repeat = true;
            } else if shared != size.min(*other_size) || is_alike && !may_hold_its_like {
                conflict = Some(other);
            }
        }
        if let Some(other) = conflict {
            contradictions.push(format!(
                "the {} of CPUs {} overlaps the {} of CPUs {}",
                object.kind, object.cpus, other.kind, other.cpus
            ));
        } else if !is_repeat {
            for cpu in object.cpus.iter() {
                around[cpu as usize].push(kept.len() as u32);
                if around[cpu as usize].len() > MAX_DEPTH {
                    return Err(format!("objects nest deeper than the limit of {MAX_DEPTH}"));
                }
            }
            kept.push((size, object));
        }
    }
    Ok(kept)
}
