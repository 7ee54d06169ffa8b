//! hwloc's synthetic descriptions, such as `package:2 [numa] l3:1(size=32MiB) core:8 pu:2`.

use raddle_text::quote;
use raddle_text::units::{parse_size, split};
use raddle_topology::{
    Cache, CacheUse, CpuSet, Description, Kind, MAX_CPUS, MAX_DEPTH, MAX_NODES, MAX_OBJECTS, Node,
    Object,
};

/// Room for a list of every CPU's number.
pub(crate) const MAX_BYTES: usize = 1 << 20;
const DEFAULT_NODE_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy, Default)]
struct Attributes<'a> {
    bytes: Option<u64>,
    side_cache_bytes: Option<u64>,
    indexes: Option<&'a str>,
}

struct Level<'a> {
    /// `None` while it is only a number.
    kind: Option<Kind>,
    /// How many there are in the whole machine.
    width: u32,
    attributes: Attributes<'a>,
    /// The NUMA nodes that hang from each object.
    nodes: Vec<Attributes<'a>>,
}

/// Whether a name that is no file was meant as a description.
pub fn looks_like_one(text: &str) -> bool {
    let is_level = |word: &str| {
        word.parse::<u64>().is_ok() || word.contains(':') && !word.contains(['/', '.'])
    };
    text.split_whitespace().next().is_some_and(|first| {
        first.starts_with(['[', '(']) || is_level(first.split('(').next().unwrap_or(first))
    })
}

pub(crate) fn too_long() -> String {
    format!("the description is longer than the limit of {MAX_BYTES} bytes")
}

pub fn parse(text: &str) -> Result<Description, String> {
    if text.len() > MAX_BYTES {
        return Err(too_long());
    }
    let mut levels = read_levels(text)?;
    name_bare_levels(&mut levels)?;
    if levels.last().is_none_or(|last| last.kind != Some(Kind::Thread)) {
        levels.push(Level {
            kind: Some(Kind::Thread),
            attributes: Attributes::default(),
            nodes: Vec::new(),
            ..levels[levels.len() - 1]
        });
    }
    for level in levels.iter_mut().filter(|level| level.kind == Some(Kind::NumaDomain)) {
        level.nodes.insert(0, level.attributes);
    }
    if levels.iter().all(|level| level.nodes.is_empty()) {
        let whole = levels[0].attributes;
        levels[0].nodes.push(whole);
    }
    check(&levels)?;
    build(&levels)
}

fn read_levels(text: &str) -> Result<Vec<Level<'_>>, String> {
    let mut rest = text.trim();
    let whole = attributes(&mut rest)?;
    let mut levels =
        vec![Level { kind: Some(Kind::Machine), width: 1, attributes: whole, nodes: Vec::new() }];
    while let (false, Some(above)) = (rest.is_empty(), levels.last_mut()) {
        let is_attached = rest.starts_with('[');
        rest = rest.trim_start_matches('[').trim_start();
        let word;
        (word, rest) = rest.split_at(
            rest.find(|c: char| c.is_whitespace() || "([]".contains(c)).unwrap_or(rest.len()),
        );
        let attributes = attributes(&mut rest)?;
        if is_attached {
            if Kind::parse_hwloc(word) != Some(Kind::NumaDomain) {
                return Err(format!("only numa can stand in square brackets, not {}", quote(word)));
            }
            rest = rest.strip_prefix(']').ok_or("a `]` is missing")?.trim_start();
            above.nodes.push(attributes);
            continue;
        }
        let (name, count) =
            word.split_once(':').map_or((None, word), |(name, count)| (Some(name), count));
        let kind = name.map(|name| {
            let is_group = ["tile", "module"].iter().any(|group| name.eq_ignore_ascii_case(group));
            let kind = Kind::parse_hwloc(name)
                .filter(|&kind| kind != Kind::Machine)
                .or(is_group.then_some(Kind::Group));
            kind.ok_or_else(|| {
                format!(
                    "{} is not a type: expected package, die, group, numa, l3, l2, l1, core or pu",
                    quote(name)
                )
            })
        });
        let count = count
            .parse::<u64>()
            .ok()
            .filter(|&count| count > 0)
            .ok_or_else(|| format!("{} needs a count above 0, as in core:8", quote(word)))?;
        let width = count.checked_mul(above.width.into()).filter(|&width| width <= MAX_CPUS.into());
        let width = width.ok_or(format!("it has more than the limit of {MAX_CPUS} CPUs"))? as u32;
        levels.push(Level { kind: kind.transpose()?, width, attributes, nodes: Vec::new() });
        if levels.len() >= MAX_DEPTH {
            return Err(format!("objects nest deeper than the limit of {MAX_DEPTH}"));
        }
    }
    Ok(levels)
}

/// Takes `(name=value ...)` from the start of `rest`, if it is there.
fn attributes<'a>(rest: &mut &'a str) -> Result<Attributes<'a>, String> {
    let mut found = Attributes::default();
    if let Some(inside) = rest.trim_start().strip_prefix('(') {
        let list;
        (list, *rest) = inside.split_once(')').ok_or("a `)` is missing")?;
        for item in list.split_whitespace() {
            match item.split_once('=').map(|(name, value)| (name.to_ascii_lowercase(), value)) {
                Some((name, value)) if name == "size" || name == "memory" => {
                    found.bytes = Some(bytes(value)?)
                }
                Some((name, value)) if name == "memorysidecachesize" => {
                    found.side_cache_bytes = Some(bytes(value)?)
                }
                Some((name, value)) if name == "indexes" => found.indexes = Some(value),
                _ => {
                    return Err(format!(
                        "{} is not size=, memory=, memorysidecachesize= or indexes=",
                        quote(item)
                    ));
                }
            }
        }
    }
    *rest = rest.trim_start();
    Ok(found)
}

/// A node may have no memory.
fn bytes(text: &str) -> Result<u64, String> {
    if split(text).0 == "0" { Ok(0) } else { parse_size(text) }
}

/// Gives bare numbers the types that hwloc does. The more levels, the further down this list.
fn name_bare_levels(levels: &mut [Level]) -> Result<(), String> {
    let has_nodes = levels.iter().any(|level| !level.nodes.is_empty());
    let [_, inner @ .., last] = levels else {
        return Err("it has no level, such as core:8".into());
    };
    last.kind.get_or_insert(Kind::Thread);
    if inner.iter().all(|level| level.kind.is_some()) {
        return Ok(());
    } else if inner.iter().any(|level| level.kind.is_some()) {
        return Err("either all levels have a type, or none".into());
    }
    let cache = |level, usage| Kind::Cache(level, usage);
    let by_need = [
        (1, Kind::NumaDomain),
        (0, Kind::Package),
        (6, Kind::Core),
        (3, cache(2, CacheUse::Unified)),
        (4, cache(1, CacheUse::Data)),
        (2, cache(3, CacheUse::Unified)),
        (5, cache(1, CacheUse::Instruction)),
    ];
    let mut chosen: Vec<_> = by_need.into_iter().skip(has_nodes.into()).take(inner.len()).collect();
    chosen.sort_unstable();
    let groups = std::iter::repeat_n(Kind::Group, inner.len() - chosen.len());
    for (level, kind) in
        inner.iter_mut().zip(groups.chain(chosen.into_iter().map(|(_, kind)| kind)))
    {
        level.kind = Some(kind);
    }
    Ok(())
}

fn check(levels: &[Level]) -> Result<(), String> {
    for (depth, level) in levels.iter().enumerate() {
        if let Some(kind) = level.kind.filter(|&kind| kind != Kind::Group) {
            if levels[..depth].iter().any(|above| above.kind == level.kind) {
                return Err(format!("it has two levels of {kind}"));
            } else if kind == Kind::Thread && depth + 1 < levels.len() {
                return Err("pu must be the last level".into());
            }
        }
    }
    if levels.iter().map(|level| level.width as usize).sum::<usize>() > MAX_OBJECTS {
        Err(format!("it has more than the limit of {MAX_OBJECTS} objects"))
    } else if levels.iter().map(|level| level.width as usize * level.nodes.len()).sum::<usize>()
        > MAX_NODES
    {
        Err(format!("it has more than the limit of {MAX_NODES} NUMA nodes"))
    } else {
        Ok(())
    }
}

fn build(levels: &[Level]) -> Result<Description, String> {
    let threads = &levels[levels.len() - 1];
    let cpus = numbering(threads.attributes.indexes, threads.width, levels)?;
    let mut facts = Description { cpus: cpus.iter().copied().collect(), ..Description::default() };
    let mut nodes = Vec::new();
    for (depth, level) in levels.iter().enumerate() {
        let kind = level.kind.unwrap_or(Kind::Group);
        let ids = numbering(level.attributes.indexes, level.width, levels)?;
        let share = cpus.len() / level.width as usize;
        for (index, own) in
            cpus.chunks(share).enumerate().filter(|_| !kind.is_derived() || !level.nodes.is_empty())
        {
            let own: CpuSet = own.iter().copied().collect();
            let position = ((index + 1) * share, std::cmp::Reverse(depth));
            nodes.extend(level.nodes.iter().map(|attributes| (position, attributes, own.clone())));
            facts.objects.push(match kind {
                Kind::Cache(depth, usage) => cache(depth, usage, level.attributes.bytes, own),
                _ => Object::new(kind, (kind != Kind::Group).then_some(ids[index]), own),
            });
        }
    }
    // hwloc numbers an object's nodes after those below it.
    nodes.sort_by_key(|&(position, ..)| position);
    let indexes =
        levels.iter().flat_map(|level| &level.nodes).find_map(|attributes| attributes.indexes);
    let ids = numbering(indexes, nodes.len() as u32, levels)?;
    for ((_, attributes, local_cpus), id) in nodes.into_iter().zip(ids) {
        let side_cache = attributes
            .side_cache_bytes
            .map(|bytes| Cache { bytes: Some(bytes), ..Cache::default() });
        let bytes = attributes.bytes.or(Some(DEFAULT_NODE_BYTES));
        facts.nodes.push(Node {
            id,
            local_cpus,
            bytes,
            side_caches: Vec::from_iter(side_cache),
            ..Node::default()
        });
    }
    facts.allowed_cpus = facts.cpus.clone();
    facts.allowed_nodes = facts.nodes.iter().map(|node| node.id).collect();
    Ok(facts)
}

/// With hwloc's default sizes.
fn cache(level: u8, usage: CacheUse, bytes: Option<u64>, cpus: CpuSet) -> Object {
    let bytes = bytes.or(Some(if level == 1 { 32 << 10 } else { 256 << 10 << (2 * level) }));
    let cache = Cache { bytes, line_bytes: Some(64), ways: None };
    Object { cache: Some(cache), ..Object::new(Kind::Cache(level, usage), None, cpus) }
}

/// The OS numbers of `count` objects in logical order. `indexes` lists them, or names loops from
/// the one that counts fastest: as `STEP*COUNT:...`, or as types.
fn numbering(indexes: Option<&str>, count: u32, levels: &[Level]) -> Result<Vec<u32>, String> {
    let Some(text) = indexes else { return Ok((0..count).collect()) };
    let invalid =
        || format!("indexes={text:.60} does not give {count} different numbers below {MAX_CPUS}");
    let numbers: Vec<u32> = if text.contains(|c: char| !c.is_ascii_digit() && c != ',') {
        let mut loops = interleaving(text, count, levels).ok_or_else(invalid)?;
        // The innermost loop may be left out.
        loops.push((1, loops.iter().map(|&(step, _)| step).min().unwrap_or(1)));
        let number = |index: u32| {
            loops.iter().rev().fold(0u32, |number, &(step, length)| {
                number.saturating_mul(length).saturating_add(index / step % length)
            })
        };
        (0..count).map(number).collect()
    } else {
        text.split(',').map(str::parse).collect::<Result<_, _>>().map_err(|_| invalid())?
    };
    let distinct: CpuSet = numbers.iter().copied().filter(|&number| number < MAX_CPUS).collect();
    if numbers.len() == count as usize && distinct.len() == numbers.len() {
        Ok(numbers)
    } else {
        Err(invalid())
    }
}

/// Each loop's step and length.
fn interleaving(text: &str, count: u32, levels: &[Level]) -> Option<Vec<(u32, u32)>> {
    let width_of = |name| {
        levels.iter().find(|level| level.kind == Kind::parse_hwloc(name)).map(|level| level.width)
    };
    let widths: Vec<u32> = text.split(':').take(MAX_DEPTH).filter_map(width_of).collect();
    let loops = text.split(':').take(MAX_DEPTH).map(|item| match item.split_once('*') {
        Some((step, length)) => Some((step.parse().ok()?, length.parse().ok()?)),
        None => {
            let width = width_of(item)?;
            Some((
                count / width,
                width / widths.iter().filter(|&&other| other < width).max().unwrap_or(&1),
            ))
        }
    });
    loops.map(|pair| pair.filter(|&(step, length)| step > 0 && length > 0)).collect()
}
