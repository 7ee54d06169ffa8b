//! GPUs, network cards and drives, with the names that programs know them by.

use std::collections::BTreeMap;

use super::{Reader, hexadecimal};
use crate::{Description, Device, DeviceKind, Pci};

const PCI: &str = "sys/bus/pci/devices";
const NAME_FOLDERS: [(&str, DeviceKind); 7] = [
    ("sys/class/drm", DeviceKind::Gpu),
    ("sys/class/accel", DeviceKind::Gpu),
    ("sys/class/net", DeviceKind::Nic),
    ("sys/class/infiniband", DeviceKind::Nic),
    ("sys/class/nvme", DeviceKind::Drive),
    ("sys/class/block", DeviceKind::Drive),
    ("sys/bus/cxl/devices", DeviceKind::Memory),
];

pub(super) fn read(reader: &Reader, facts: &Description) -> Vec<Device> {
    let locality = |folder: &str| {
        let node = || reader.value::<u32>(&format!("{folder}/numa_node"));
        let of_node = || {
            node().and_then(|id| {
                Some(facts.nodes.iter().find(|node| node.id == id)?.local_cpus.clone())
            })
        };
        reader.set(&format!("{folder}/local_cpu"), "s", "list").or_else(of_node).unwrap_or_default()
    };
    let mut in_slots = BTreeMap::new();
    for slot in reader.root.list(PCI) {
        let device = identify(reader, &slot).and_then(|pci| {
            let lanes = reader
                .value(&format!("{PCI}/{slot}/current_link_width"))
                .filter(|lanes| (1..=32).contains(lanes));
            let local_cpus = locality(&format!("{PCI}/{slot}"));
            Some(Device {
                kind: pci.kind()?,
                names: Vec::new(),
                pci: Some(Pci { lanes, ..pci }),
                local_cpus,
            })
        });
        in_slots.insert(slot, device);
    }

    let mut others = Vec::new();
    for (folder, kind) in NAME_FOLDERS {
        for name in reader.root.list(folder) {
            let Some(path) = reader.root.link_target(&format!("{folder}/{name}")) else { continue };
            if path.contains("/virtual/") || !is_whole_device(folder, &name, &path) {
                continue;
            }
            let slot = path.rsplit('/').find(|part| in_slots.contains_key(*part));
            match slot.and_then(|slot| in_slots.get_mut(slot)) {
                Some(Some(device)) => device.names.push(name),
                // A display chip that `Pci::kind` has passed over.
                _ if kind == DeviceKind::Gpu && (slot.is_some() || name.starts_with("card")) => {}
                _ => {
                    let folder = slot
                        .map_or(format!("{folder}/{name}/device"), |slot| format!("{PCI}/{slot}"));
                    others.push(Device {
                        kind,
                        names: vec![name],
                        pci: None,
                        local_cpus: locality(&folder),
                    });
                }
            }
        }
    }
    in_slots.into_values().flatten().chain(others).collect()
}

/// Says no to partitions, display connectors, and the ports and decoders of CXL.
fn is_whole_device(folder: &str, name: &str, path: &str) -> bool {
    let above = path.rsplit('/').nth(1).unwrap_or_default();
    match folder.rsplit('/').next() {
        Some("drm") => above == "drm",
        // An NVMe namespace is right under its controller, `nvme0`.
        Some("block") => above == "block" || path.ends_with(&format!("/nvme/{above}/{name}")),
        Some("devices") => name.starts_with("mem"),
        _ => true,
    }
}

/// `None` for a class of device that is of no interest.
fn identify(reader: &Reader, slot: &str) -> Option<Pci> {
    let number = |file: &str| hexadecimal(&reader.text(&format!("{PCI}/{slot}/{file}"))?);
    // Any maker's GPU counts for a first look.
    let pci = Pci {
        slot: slot.into(),
        class: (number("class")? >> 8) as u16,
        vendor: 0x8086,
        device: 0,
        lanes: None,
    };
    pci.kind()?;
    Some(Pci {
        vendor: number("vendor").unwrap_or(0) as u16,
        device: number("device").unwrap_or(0) as u16,
        ..pci
    })
}

/// Whether the PCI slots hold just the devices of `facts`.
pub(super) fn are_in_their_slots(reader: &Reader, facts: &Description) -> bool {
    let identity = |pci: &Pci| (pci.slot.clone(), (pci.vendor, pci.device));
    let found = reader.root.list(PCI).into_iter().filter_map(|slot| identify(reader, &slot));
    let found: BTreeMap<_, _> =
        found.filter(|pci| pci.kind().is_some()).map(|pci| identity(&pci)).collect();
    found == facts.devices.iter().filter_map(|device| device.pci.as_ref()).map(identity).collect()
}
