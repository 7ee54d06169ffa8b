//! hwloc's locations (`hwloc(7)`). Each object that a location selects is one place.

use super::{Level, Parsed, Place, Resolver, indexes, positive, whole_number};
use crate::sysfs::Detail;
use crate::{CpuSet, Device, DeviceKind, Kind};

const TYPES: &str =
    "expected a type such as package, numa, die, l3, core, pu, kind, gpu, nic, drive, os= or pci=";

impl Resolver<'_> {
    /// Locations with spaces between them. `~` takes one away, `x` intersects and `^` toggles.
    pub(super) fn hwloc<'t>(&self, text: &'t str) -> Parsed<'t, Vec<Place>> {
        let mut sets: Vec<CpuSet> = Vec::new();
        for word in text.split_whitespace() {
            let location = word.strip_prefix(['~', 'x', '^']).unwrap_or(word);
            let named = self.location(location)?;
            if location.len() == word.len() {
                sets.extend(named);
                continue;
            }
            self.spend(word, sets.len())?;
            let (before, operand) = (CpuSet::union_of(&sets), CpuSet::union_of(&named));
            for set in &mut sets {
                *set = if word.starts_with('x') {
                    set.intersection(&operand)
                } else {
                    set.difference(&operand)
                };
            }
            sets.extend(
                named.iter().filter(|_| word.starts_with('^')).map(|set| set.difference(&before)),
            );
            sets.retain(|set| !set.is_empty());
        }
        self.places_of(text, sets)
    }

    fn location<'t>(&self, text: &'t str) -> Parsed<'t, Vec<CpuSet>> {
        if text.starts_with("0x") {
            let mask = CpuSet::from_mask(text)
                .ok_or((text, "expected a mask such as 0xff,0x0".to_owned()))?;
            self.spend(text, mask.len())?;
            // A mask without end means whatever is there.
            let mask = if text.contains("...") { mask.intersection(self.allowed) } else { mask };
            return Ok(self.admit(text, mask.iter())?.into_iter().map(CpuSet::single).collect());
        }
        let mut scopes = vec![self.allowed.clone()];
        let mut rest = Some(text);
        while let Some(remaining) = rest {
            // A device's name or slot may have dots of its own.
            let starts_step = |after: &str| {
                after.split_once([':', '=', '[']).is_some_and(|(name, _)| !name.contains('.'))
            };
            let dot = remaining
                .match_indices('.')
                .map(|(at, _)| at)
                .find(|&at| !remaining[..at].contains('=') || starts_step(&remaining[at + 1..]));
            let step = &remaining[..dot.unwrap_or(remaining.len())];
            rest = dot.map(|dot| &remaining[dot + 1..]);
            let before = text[..text.len() - remaining.len()].trim_end_matches('.');
            self.spend(step, scopes.iter().map(CpuSet::len).sum())?;
            scopes = scopes
                .iter()
                .map(|scope| self.step(step, scope, before))
                .collect::<Parsed<Vec<_>>>()?
                .concat();
        }
        Ok(scopes)
    }

    /// `TYPE[FILTER]:INDEXES` within `scope`, which the steps `before` have named.
    fn step<'t>(&self, step: &'t str, scope: &CpuSet, before: &str) -> Parsed<'t, Vec<CpuSet>> {
        if ["all", "root"].iter().any(|word| step.eq_ignore_ascii_case(word)) {
            return Ok(vec![scope.clone()]);
        }
        let (name, rest) = step.split_at(step.find([':', '=', '[']).unwrap_or(step.len()));
        let (filter, rest) = rest
            .strip_prefix('[')
            .and_then(|rest| rest.split_once(']'))
            .map_or((None, rest), |(filter, rest)| (Some(filter), rest));
        let candidates = match rest.strip_prefix('=') {
            Some(wanted) => vec![self.device_named(name, wanted)?.local_cpus.intersection(scope)],
            None => self.candidates(name, filter, scope)?,
        };
        let chosen = match rest.strip_prefix(':') {
            Some(list) => {
                let within = if before.is_empty() { "this machine" } else { before };
                let limited =
                    if *self.allowed == (self.machine)().cpus { "" } else { " that may be used" };
                let absent = |index| {
                    format!(
                        "there is no {name} {index}{limited}; {within} has {}",
                        indexes(candidates.len())
                    )
                };
                let chosen = selection(list, candidates.len(), absent)?;
                self.spend(list, chosen.iter().map(|&index| candidates[index].len()).sum())?;
                chosen.into_iter().map(|index| candidates[index].clone()).collect()
            }
            None if rest.starts_with('=') => candidates,
            None => {
                return Err((step, format!("expected indexes, as in {name}:0-3 or {name}:all")));
            }
        };
        match chosen.iter().any(CpuSet::is_empty) {
            true => Err((
                step,
                format!(
                    "the CPUs near this are forbidden or outside {}; {}",
                    if before.is_empty() { "the machine" } else { before },
                    self.what_is_allowed()
                ),
            )),
            false => Ok(chosen),
        }
    }

    /// For each thing of the type `name`, in logical order, its CPUs within `scope`.
    fn candidates<'t>(
        &self,
        name: &'t str,
        filter: Option<&'t str>,
        scope: &CpuSet,
    ) -> Parsed<'t, Vec<CpuSet>> {
        let machine = (self.machine)();
        let is_whole = scope == self.allowed;
        let near = |cpus: &CpuSet| {
            Some(cpus.intersection(scope)).filter(|cpus| is_whole || !cpus.is_empty())
        };
        let devices = |wanted: &dyn Fn(&Device) -> bool| {
            machine
                .devices
                .iter()
                .filter(|device| wanted(device))
                .filter_map(|device| near(&device.local_cpus))
                .collect()
        };
        let lower = name.to_ascii_lowercase();
        if let Some(kind) = device_kind(filter.filter(|_| lower == "os").unwrap_or(&lower)) {
            return Ok(devices(&|device| device.kind == kind));
        }
        match (&*lower, Kind::parse_hwloc(name), filter) {
            ("pci", _, Some(filter)) => {
                let (vendor, model) = filter.split_once(':').unwrap_or((filter, ""));
                let matches = |digits: &str, id| {
                    digits.is_empty() || u16::from_str_radix(digits, 16) == Ok(id)
                };
                Ok(devices(&|device| {
                    device.pci.as_ref().is_some_and(|pci| {
                        matches(vendor, pci.vendor) && matches(model, pci.device)
                    })
                }))
            }
            ("kind" | "cpukind", _, None) => {
                Ok(machine.core_kinds.iter().filter_map(|kind| near(&kind.cpus)).collect())
            }
            (_, Some(Kind::NumaDomain), tier) => {
                let tier = tier.map(|tier| tier.trim_start_matches("subtype="));
                let nodes = machine.nodes_in_logical_order().into_iter().filter(|node| {
                    machine.allowed_nodes.contains(node.id)
                        && tier.map_or(!node.is_gpu_memory(), |tier| node.is_of_tier(tier))
                });
                Ok(nodes.filter_map(|node| near(&node.local_cpus)).collect())
            }
            (_, Some(Kind::Die), None) if machine.objects_of(Kind::Die).next().is_none() => {
                Ok(Vec::new())
            }
            (_, Some(kind), None) => Ok(self.divide(scope, Level::Of(kind))),
            (_, Some(_), Some(filter)) => {
                Err((filter, "only numa, os and pci take a filter".into()))
            }
            _ => Err((name, TYPES.into())),
        }
    }

    fn device_named<'t>(&self, way: &'t str, wanted: &'t str) -> Parsed<'t, &Device> {
        let names_of = |device: &Device| match &*way.to_ascii_lowercase() {
            "os" => Ok(device.names.clone()),
            "pci" => Ok(Vec::from_iter(device.pci.as_ref().map(|pci| pci.slot.clone()))),
            _ => Err((way, "expected os=NAME or pci=SLOT".to_owned())),
        };
        let mut known = Vec::new();
        for device in &(self.machine)().devices {
            let names = names_of(device)?;
            if names.iter().any(|name| {
                [name, name.trim_start_matches("0000:")]
                    .iter()
                    .any(|name| name.eq_ignore_ascii_case(wanted))
            }) {
                return Ok(device);
            }
            known.extend(names);
        }
        let known = if known.is_empty() { "none".into() } else { known.join(", ") };
        Err((
            wanted,
            format!(
                "there is no device {}; this machine has {:.400}",
                wanted.escape_debug(),
                known.escape_debug().to_string()
            ),
        ))
    }
}

/// How much of a machine must be read to resolve expressions. Its devices take longest.
pub fn detail_for<'a>(expressions: impl IntoIterator<Item = &'a str>) -> Detail {
    let is_of_devices = |word: &str| {
        // An `x` may be the operator that intersects.
        let word = word.trim_start_matches('x').to_ascii_lowercase();
        word == "os" || word == "pci" || device_kind(&word).is_some()
    };
    let mut words =
        expressions.into_iter().flat_map(|text| text.split(|c: char| !c.is_ascii_alphabetic()));
    if words.any(is_of_devices) { Detail::Devices } else { Detail::Cpus }
}

fn device_kind(name: &str) -> Option<DeviceKind> {
    match &*name.to_ascii_lowercase() {
        "gpu" | "coproc" => Some(DeviceKind::Gpu),
        "nic" | "net" | "network" | "ofed" | "openfabrics" => Some(DeviceKind::Nic),
        "drive" | "block" | "storage" => Some(DeviceKind::Drive),
        _ => None,
    }
}

/// The indexes below `count` that `list` names: `all`, `odd`, `even`, `3`, `1-3`, `1-`, or `3:2`
/// for two from 3 on, wrapping around. Several may have commas between them.
fn selection(list: &str, count: usize, absent: impl Fn(usize) -> String) -> Parsed<'_, Vec<usize>> {
    let mut chosen = Vec::new();
    for item in list.split(',') {
        let present =
            |index: usize| if index < count { Ok(index) } else { Err((item, absent(index))) };
        let index = |digits| {
            whole_number(digits)
                .map_err(|_| (item, "expected an index, a range, all, odd or even".to_owned()))
                .and_then(present)
        };
        match (&*item.to_ascii_lowercase(), item.split_once('-'), item.split_once(':')) {
            ("all", ..) => chosen.extend(present(0)?..count),
            ("even", ..) => chosen.extend((present(0)?..count).step_by(2)),
            ("odd", ..) => chosen.extend((present(1)?..count).step_by(2)),
            (_, Some((first, "")), _) => chosen.extend(index(first)?..count),
            (_, Some((first, last)), _) if index(first)? <= index(last)? => {
                chosen.extend(index(first)?..=index(last)?)
            }
            (_, Some(_), _) => return Err((item, "a range must go upwards".into())),
            (_, _, Some((first, length))) => chosen.extend(
                (0..count).cycle().skip(index(first)?).take(present(positive(length)? - 1)? + 1),
            ),
            _ => chosen.push(index(item)?),
        }
        if chosen.len() > super::MAX_NAMED_CPUS {
            break;
        }
    }
    Ok(chosen)
}

#[test]
fn devices_are_read_only_for_expressions_that_name_one() {
    for text in ["GPU:0.core:0", "all xnic:0", "0@os=eth0", "pci[10de]:0", "bind:drive:1"] {
        assert!(detail_for(["0-3", text]) == Detail::Devices, "{text}");
    }
    assert!(detail_for(["S0:0-3", "package:1.core:all", "sockets", "0xff"]) == Detail::Cpus);
}
