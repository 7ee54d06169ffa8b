//! Writing hwloc's format 2. hwloc's built-in parser is strict, so the layout is its own.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::io::{self, Write};

use quick_xml::escape::partial_escape;
use raddle_topology::{Cache, CacheUse, CpuSet, Device, DeviceKind, Kind, Machine, Node, NodeSet};

use super::LATENCY_KIND;

/// The `kind` bit of distances that come from the operating system.
const FROM_OS_KIND: u32 = 1;

pub fn write(machine: &Machine, mut out: impl Write) -> io::Result<()> {
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, r#"<!DOCTYPE topology SYSTEM "hwloc2.dtd">"#)?;
    writeln!(out, r#"<topology version="2.0">"#)?;
    let mut devices = HashMap::<usize, Vec<&Device>>::new();
    for device in &machine.devices {
        let mut holder = machine.enclosing(&device.local_cpus);
        while let Some(parent) = machine
            .parent(holder)
            .filter(|&parent| machine.objects[parent].cpus == machine.objects[holder].cpus)
        {
            holder = parent;
        }
        devices.entry(holder).or_default().push(device);
    }
    let mut writer =
        Writer { machine, out, devices, last_index: 0, node_indexes: HashMap::new(), depth: 1 };
    writer.object(0, &NodeSet::default())?;
    writer.distances()?;
    writer.memory_figures("Bandwidth", 5, |node| node.megabytes_per_second)?;
    writer.memory_figures("Latency", 6, |node| node.latency_nanoseconds)?;
    writer.core_kinds()?;
    writeln!(writer.out, "</topology>")
}

/// A set as hwloc writes it.
struct Mask<'a>(&'a CpuSet);

impl Display for Mask<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let words = self.0.to_words();
        let mut text = String::new();
        for (index, word) in words.iter().enumerate().rev() {
            if *word != 0 {
                text += &format!("{word:#010x}");
            } else if index == 0 {
                text += "0x0";
            }
            text += if index == 0 { "" } else { "," };
        }
        out.write_str(&text)
    }
}

/// ` name="value"`, or nothing. hwloc's parser knows no `&apos;`.
fn attribute(name: &str, value: Option<impl Display>) -> String {
    let escaped = value.map(|value| {
        partial_escape(value.to_string().replace(char::is_control, " ")).replace('"', "&quot;")
    });
    escaped.map(|value| format!(r#" {name}="{value}""#)).unwrap_or_default()
}

fn cache_attributes(cache: Cache, depth: usize, usage: CacheUse) -> String {
    format!(
        r#" cache_size="{}" depth="{depth}" cache_linesize="{}" cache_associativity="{}" cache_type="{}""#,
        cache.bytes.unwrap_or(0),
        cache.line_bytes.unwrap_or(0),
        cache.ways.unwrap_or(0),
        usage as u8,
    )
}

struct Writer<'a, W> {
    machine: &'a Machine,
    out: W,
    devices: HashMap<usize, Vec<&'a Device>>,
    /// hwloc's `gp_index`, which every object has.
    last_index: u64,
    node_indexes: HashMap<u32, u64>,
    depth: usize,
}

impl<W: Write> Writer<'_, W> {
    fn line(&mut self, text: impl Display) -> io::Result<()> {
        writeln!(self.out, "{:1$}{text}", "", 2 * self.depth)
    }

    fn open(&mut self, type_name: &str, attributes: impl Display) -> io::Result<()> {
        self.last_index += 1;
        let index = self.last_index;
        self.line(format_args!(r#"<object type="{type_name}"{attributes} gp_index="{index}">"#))?;
        self.depth += 1;
        Ok(())
    }

    fn close(&mut self) -> io::Result<()> {
        self.depth -= 1;
        self.line("</object>")
    }

    fn info(&mut self, name: &str, value: Option<impl Display>) -> io::Result<()> {
        value.map_or(Ok(()), |value| {
            self.line(format_args!(r#"<info name="{name}"{}/>"#, attribute("value", Some(value))))
        })
    }

    fn open_with_sets(
        &mut self,
        type_name: &str,
        id: Option<u32>,
        cpus: &CpuSet,
        nodes: &NodeSet,
        more: &str,
    ) -> io::Result<()> {
        let (id, cpus, nodes) =
            (attribute("os_index", id), Mask(cpus).to_string(), Mask(nodes).to_string());
        self.open(type_name, format_args!(r#"{id} cpuset="{cpus}" complete_cpuset="{cpus}" nodeset="{nodes}" complete_nodeset="{nodes}"{more}"#))
    }

    /// The nodes that hang from `index` or below it.
    fn nodes_below(&self, index: usize) -> NodeSet {
        let own: NodeSet = self.machine.nodes_at(index).map(|node| node.id).collect();
        let below: Vec<NodeSet> =
            self.machine.children(index).map(|child| self.nodes_below(child)).collect();
        NodeSet::union_of(below.iter().chain([&own]))
    }

    /// `above` has the nodes that hang from the object's ancestors.
    fn object(&mut self, index: usize, above: &NodeSet) -> io::Result<()> {
        let machine = self.machine;
        let object = &machine.objects[index];
        let nodes = NodeSet::union_of([above, &self.nodes_below(index)]);
        let mut open = |type_name: &str, more: &str| {
            self.open_with_sets(type_name, object.id, &object.cpus, &nodes, more).map(|()| true)
        };
        let is_open = match object.kind {
            Kind::Machine => self.open_machine(&nodes).map(|()| true)?,
            // Its nodes can hang from its parent.
            Kind::NumaDomain
                if machine
                    .parent(index)
                    .is_some_and(|parent| machine.objects[parent].cpus == object.cpus) =>
            {
                false
            }
            Kind::NumaDomain | Kind::Group => {
                open("Group", &attribute("subtype", object.label.as_ref()))?
            }
            Kind::Cluster => open("Group", r#" subtype="Cluster""#)?,
            Kind::Package => open("Package", "")?,
            Kind::Die => open("Die", "")?,
            Kind::Core => open("Core", "")?,
            Kind::Thread => open("PU", "")?,
            // hwloc has no type for these.
            Kind::Cache(6.., _) | Kind::Cache(4.., CacheUse::Instruction) => false,
            Kind::Cache(level, usage) => {
                let name = format!(
                    "L{level}{}Cache",
                    if usage == CacheUse::Instruction { "i" } else { "" }
                );
                open(
                    &name,
                    &cache_attributes(object.cache.unwrap_or_default(), level.into(), usage),
                )?
            }
        };

        let own: NodeSet =
            machine.nodes_at(index).filter(|_| index != 0).map(|node| node.id).collect();
        let inherited = NodeSet::union_of([above, &own]);
        machine.children(index).try_for_each(|child| self.object(child, &inherited))?;
        // hwloc wants objects without CPUs last.
        machine.nodes_at(index).try_for_each(|node| self.node(node))?;
        self.devices
            .remove(&index)
            .into_iter()
            .flatten()
            .try_for_each(|device| self.device(device))?;
        if is_open { self.close() } else { Ok(()) }
    }

    fn open_machine(&mut self, nodes: &NodeSet) -> io::Result<()> {
        let machine = self.machine;
        // Programs do not expect a GPU's memory among the nodes that they may allocate from.
        let gpu_nodes =
            machine.nodes.iter().filter(|node| node.is_gpu_memory()).map(|node| node.id).collect();
        let sets = [
            ("cpuset", &machine.cpus),
            ("complete_cpuset", &CpuSet::union_of([&machine.cpus, &machine.offline_cpus])),
            ("allowed_cpuset", &machine.allowed_cpus),
            ("nodeset", nodes),
            ("complete_nodeset", nodes),
            ("allowed_nodeset", &machine.allowed_nodes.difference(&gpu_nodes)),
        ];
        let sets = sets.map(|(name, set)| attribute(name, Some(Mask(set)))).concat();
        self.open("Machine", format_args!(r#" os_index="0"{sets}"#))?;
        let processor = &machine.processor;
        self.info("CPUModel", processor.name.as_ref())?;
        self.info("CPUVendor", processor.vendor.as_ref())?;
        self.info("CPUFamilyNumber", processor.family)?;
        self.info("CPUModelNumber", processor.model)?;
        self.info("CPUStepping", processor.stepping)
    }

    fn node(&mut self, node: &Node) -> io::Result<()> {
        let (cpus, own) = (&node.local_cpus, &NodeSet::single(node.id));
        // A node has the CPUs of its parent, so one without any needs a parent without any.
        if cpus.is_empty() {
            self.open_with_sets("Group", None, cpus, own, "")?;
        }
        for (depth, &cache) in node.side_caches.iter().enumerate().rev() {
            self.open_with_sets(
                "MemCache",
                None,
                cpus,
                own,
                &cache_attributes(cache, depth + 1, CacheUse::Unified),
            )?;
        }
        let more =
            attribute("subtype", node.tier.as_ref()) + &attribute("local_memory", node.bytes);
        self.open_with_sets("NUMANode", Some(node.id), cpus, own, &more)?;
        self.node_indexes.insert(node.id, self.last_index);
        (0..=node.side_caches.len() + usize::from(cpus.is_empty())).try_for_each(|_| self.close())
    }

    fn device(&mut self, device: &Device) -> io::Result<()> {
        // hwloc's usual build cannot hold a domain of more than 16 bits.
        let pci = device.pci.as_ref().filter(|pci| pci.slot.len() <= "0000:00:00.0".len());
        if let Some(pci) = pci {
            let identity =
                format!("{:04x} [{:04x}:{:04x}] [0000:0000] 00", pci.class, pci.vendor, pci.device);
            self.open(
                "PCIDev",
                attribute("pci_busid", Some(&pci.slot)) + &attribute("pci_type", Some(identity)),
            )?;
            self.info("PCILanes", pci.lanes)?;
        }
        let type_attributes = match device.kind {
            DeviceKind::Drive => r#" osdev_type="0""#,
            DeviceKind::Memory => r#" subtype="CXLMem" osdev_type="0""#,
            DeviceKind::Gpu if pci.is_some() => r#" osdev_type="1""#,
            DeviceKind::Gpu => r#" osdev_type="5""#,
            DeviceKind::Nic => r#" osdev_type="2""#,
        };
        for name in &device.names {
            self.open("OSDev", attribute("name", Some(name)) + type_attributes)?;
            self.close()?;
        }
        if pci.is_some() { self.close() } else { Ok(()) }
    }

    fn distances(&mut self) -> io::Result<()> {
        let nodes = &self.machine.nodes;
        if nodes[0].distances.is_empty() {
            return Ok(());
        }
        let (count, kind) = (nodes.len(), FROM_OS_KIND | LATENCY_KIND);
        self.line(format_args!(r#"<distances2 type="NUMANode" nbobjs="{count}" kind="{kind}" name="NUMALatency" indexing="os">"#))?;
        let ids: Vec<u32> = nodes.iter().map(|node| node.id).collect();
        let rows = nodes.iter().map(|node| ("u64values", &node.distances));
        for (tag, numbers) in [("indexes", &ids)].into_iter().chain(rows) {
            let text: String = numbers.iter().map(|number| format!("{number} ")).collect();
            self.line(format_args!(r#"  <{tag} length="{}">{text}</{tag}>"#, text.len()))?;
        }
        self.line("</distances2>")
    }

    fn memory_figures(
        &mut self,
        name: &str,
        flags: u32,
        figure: fn(&Node) -> Option<u64>,
    ) -> io::Result<()> {
        let known = self.machine.nodes.iter().filter(|node| !node.local_cpus.is_empty());
        let values = known.filter_map(|node| {
            let (index, value, cpus) = (self.node_indexes[&node.id], figure(node)?, Mask(&node.local_cpus));
            Some(format!(r#"  <memattr_value target_obj_type="NUMANode" target_obj_gp_index="{index}" value="{value}" initiator_cpuset="{cpus}"/>"#))
        });
        let values: Vec<String> = values.collect();
        if values.is_empty() {
            return Ok(());
        }
        self.line(format_args!(r#"<memattr name="{name}" flags="{flags}">"#))?;
        values.iter().try_for_each(|value| self.line(value))?;
        self.line("</memattr>")
    }

    fn core_kinds(&mut self) -> io::Result<()> {
        for (rank, kind) in self.machine.core_kinds.iter().enumerate() {
            self.line(format_args!(
                r#"<cpukind cpuset="{}" forced_efficiency="{rank}">"#,
                Mask(&kind.cpus)
            ))?;
            self.depth += 1;
            self.info("CoreType", kind.name.as_ref())?;
            self.info("FrequencyMaxMHz", kind.max_megahertz)?;
            self.info("FrequencyBaseMHz", kind.base_megahertz)?;
            self.info("LinuxCapacity", kind.capacity)?;
            self.depth -= 1;
            self.line("</cpukind>")?;
        }
        Ok(())
    }
}
