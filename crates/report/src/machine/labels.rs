//! What things are called, in text and pictures alike.

use raddle_topology::{CoreKind, Device, Kind, Machine, Node, Object};

use crate::words::{count, printable, size};

pub(super) fn processor(machine: &Machine) -> Option<String> {
    let processor = &machine.processor;
    let by_numbers =
        || Some(format!("vendor {}, model {:#x}", processor.vendor.as_ref()?, processor.model?));
    processor.name.clone().or_else(by_numbers).map(|name| printable(&name))
}

pub(super) fn totals(machine: &Machine) -> String {
    let counted = |kind: Kind| (machine.objects_of(kind).count(), kind.to_string());
    let counts = [
        counted(Kind::Package),
        counted(Kind::Die),
        (machine.nodes.len(), "NUMA node".into()),
        counted(Kind::Core),
        counted(Kind::Thread),
    ];
    let counts =
        counts.iter().filter(|(number, _)| *number > 0).map(|(number, noun)| count(*number, noun));
    let bytes =
        machine.nodes.iter().try_fold(0u64, |sum, node| Some(sum.saturating_add(node.bytes?)));
    counts
        .chain(bytes.map(|bytes| format!("{} of memory", size(bytes))))
        .collect::<Vec<_>>()
        .join(", ")
}

/// Without the object's number.
pub(super) fn object(object: &Object) -> String {
    match (object.cache.and_then(|cache| cache.bytes), &object.label) {
        (Some(bytes), _) => format!("{} {}", object.kind, size(bytes)),
        (_, Some(label)) => printable(&label.to_lowercase()),
        _ => object.kind.to_string(),
    }
}

pub(super) fn numbered_object(described: &Object) -> String {
    described.id.map_or(object(described), |id| format!("{} {id}", object(described)))
}

/// Its size, its tier and the caches in front of it.
pub(super) fn memory(node: &Node) -> String {
    let bytes = match node.bytes {
        None => "size unavailable".into(),
        Some(0) => "no memory".into(),
        Some(bytes) => size(bytes),
    };
    let tier = node.tier.iter().map(|tier| format!(" {}", printable(tier)));
    let caches = node
        .side_caches
        .iter()
        .filter_map(|cache| Some(format!(" behind a {} cache", size(cache.bytes?))));
    bytes + &tier.chain(caches).collect::<String>()
}

pub(super) fn core_kind(kind: &CoreKind) -> String {
    let facts = [
        kind.name.as_deref().map(printable),
        kind.base_megahertz.map(|clock| format!("base {clock} MHz")),
        kind.max_megahertz.map(|clock| format!("up to {clock} MHz")),
        kind.capacity.map(|capacity| format!("capacity {capacity}")),
    ];
    facts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// Each device with the name that place expressions know it by, such as `gpu:0`.
pub(super) fn devices(machine: &Machine) -> impl Iterator<Item = (String, &Device)> {
    let kinds = machine.devices.chunk_by(|a, b| a.kind == b.kind);
    kinds
        .flat_map(|devices| devices.iter().enumerate())
        .map(|(index, device)| (format!("{}:{index}", device.kind), device))
}

pub(super) fn device_names(device: &Device) -> Vec<String> {
    device.names.iter().map(|name| printable(name)).collect()
}

/// Such as `10de:2330`.
pub(super) fn device_ids(device: &Device) -> String {
    device
        .pci
        .as_ref()
        .map(|pci| format!("{:04x}:{:04x}", pci.vendor, pci.device))
        .unwrap_or_default()
}

/// Such as `10de:2330 x16`.
pub(super) fn device_model(device: &Device) -> String {
    let lanes = device.pci.as_ref().and_then(|pci| pci.lanes);
    device_ids(device) + &lanes.map(|lanes| format!(" x{lanes}")).unwrap_or_default()
}

/// A node with no memory is outside every cpuset, and nobody has forbidden it.
pub(super) fn is_forbidden(machine: &Machine, node: &Node) -> bool {
    node.has_memory() && !machine.allowed_nodes.contains(node.id)
}
