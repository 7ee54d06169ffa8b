//! Reading hwloc's XML as a stream, so that memory follows the machine and not the text.

use std::collections::HashMap;
use std::io::BufRead;
use std::str::FromStr;

use quick_xml::events::{BytesStart, Event};
use raddle_text::quote;
use raddle_topology::{
    Cache, CacheUse, CoreKind, CpuSet, Description, Device, DeviceKind, Kind, MAX_CPUS, MAX_DEPTH,
    MAX_NODES, MAX_OBJECTS, MAX_RANGES, Node, Object, Pci,
};

use super::LATENCY_KIND;

/// hwloc's masks grow with the machine, and 65,536 CPUs take about half of this.
const MAX_BYTES: u64 = 1 << 30;
/// Bridges and devices nest below the deepest CPU objects.
const MAX_ELEMENT_DEPTH: usize = 2 * MAX_DEPTH;

pub fn read(input: impl BufRead) -> Result<Description, String> {
    let mut reader = quick_xml::Reader::from_reader(input.take(MAX_BYTES));
    reader.config_mut().expand_empty_elements = true;
    let (mut state, mut buffer) = (State::default(), Vec::new());
    loop {
        buffer.clear();
        let outcome = match reader.read_event_into(&mut buffer) {
            Ok(Event::Start(tag)) => Element::new(&tag).and_then(|element| state.enter(&element)),
            Ok(Event::Text(text)) => state.text(&text),
            Ok(Event::End(_)) if state.open.len() == 1 => return state.finish(),
            Ok(Event::End(_)) => {
                state.open.pop();
                Ok(())
            }
            Ok(Event::Eof) | Err(quick_xml::Error::Syntax(_)) if reader.get_ref().limit() == 0 => {
                return Err(format!("it is larger than the limit of {} MiB", MAX_BYTES >> 20));
            }
            Ok(Event::Eof) => return Err("the XML is cut off".into()),
            Err(quick_xml::Error::Syntax(_))
                if reader.get_mut().fill_buf().is_ok_and(<[u8]>::is_empty) =>
            {
                return Err("the XML is cut off".into());
            }
            Err(error) => Err(raddle_text::root_cause(&error)),
            Ok(_) => Ok(()),
        };
        outcome.map_err(|cause| {
            format!("in the XML, at byte {}: {cause}", reader.buffer_position())
        })?;
    }
}

struct Element<'a> {
    name: &'a str,
    attributes: Vec<(&'a str, std::borrow::Cow<'a, str>)>,
}

impl<'a> Element<'a> {
    fn new(tag: &'a BytesStart) -> Result<Self, String> {
        let attributes = tag.attributes().map(|attribute| {
            let attribute = attribute?;
            Ok((attribute.key.0, attribute.normalized_value(quick_xml::XmlVersion::Implicit1_0)?))
        });
        let attributes = attributes.take(64).collect::<Result<_, quick_xml::Error>>();
        Ok(Self {
            name: tag.name().0,
            attributes: attributes.map_err(|error| raddle_text::root_cause(&error))?,
        })
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| *key == name).map(|(_, value)| value.trim())
    }

    fn is_of_subtype(&self, names: &[&str]) -> bool {
        self.get("subtype")
            .is_some_and(|its| names.iter().any(|name| name.eq_ignore_ascii_case(its)))
    }

    fn parsed<T>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, String> {
        self.get(name)
            .map(|value| {
                parse(value).ok_or_else(|| format!("{name}={} is not valid", quote(value)))
            })
            .transpose()
    }

    fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, String> {
        self.parsed(name, |value| value.parse().ok())
    }

    fn set(&self, name: &str) -> Result<Option<CpuSet>, String> {
        self.parsed(name, CpuSet::from_mask)
    }

    fn required<T>(&self, name: &str, value: Option<T>) -> Result<T, String> {
        value.ok_or_else(|| {
            format!("a {:.40} object has no valid {name}", self.get("type").unwrap_or_default())
        })
    }

    /// hwloc has 0 for what it does not know, and -1 ways for full associativity.
    fn cache(&self) -> Result<Cache, String> {
        let known = |name| Ok::<_, String>(self.number::<i64>(name)?.filter(|&number| number > 0));
        Ok(Cache {
            bytes: known("cache_size")?.map(|bytes| bytes as u64),
            line_bytes: known("cache_linesize")?.map(|bytes| bytes as u32),
            ways: known("cache_associativity")?.map(|ways| ways as u32),
        })
    }
}

/// An element that has not ended, as its content needs to know it.
enum Open {
    Other,
    Cpus(CpuSet),
    SideCache(Cache),
    Device(usize),
    CoreKind,
    Distances,
    DistanceIds,
    DistanceValues,
    Bandwidths,
    Latencies,
}

#[derive(Default)]
struct State {
    facts: Description,
    open: Vec<Open>,
    is_format_3: bool,
    cpus: Vec<u32>,
    /// In the CPU sets kept so far. A device copies its parent's, in far less text.
    ranges: usize,
    allowed: (Option<CpuSet>, Option<CpuSet>),
    /// Positions in `facts.nodes`, by `gp_index`.
    nodes: HashMap<u64, usize>,
    distance_ids: Vec<u32>,
    distances: Vec<u32>,
}

impl State {
    fn enter(&mut self, element: &Element) -> Result<(), String> {
        let open = match (element.name, self.open.last()) {
            ("topology", None) => {
                self.check_version(element.get("version")).map(|()| Open::Other)?
            }
            (_, None) => return Err("this is not hwloc's XML, which starts with <topology>".into()),
            _ if self.open.len() > MAX_ELEMENT_DEPTH => {
                return Err(format!("elements nest deeper than the limit of {MAX_ELEMENT_DEPTH}"));
            }
            ("object", _) => self.object(element)?,
            ("info", _) => self.info(
                element.get("name").unwrap_or_default(),
                element.get("value").unwrap_or_default(),
            ),
            ("cpukind", _) => {
                self.facts.core_kinds.push(CoreKind {
                    cpus: element.set("cpuset")?.unwrap_or_default(),
                    ..CoreKind::default()
                });
                Open::CoreKind
            }
            ("distances2", _)
                if element.get("type").and_then(Kind::parse_hwloc) == Some(Kind::NumaDomain)
                    && self.distances.is_empty() =>
            {
                if element.number::<u32>("kind")?.unwrap_or(0) & LATENCY_KIND != 0 {
                    Open::Distances
                } else {
                    Open::Other
                }
            }
            ("indexes", Some(Open::Distances)) => Open::DistanceIds,
            ("u64values", Some(Open::Distances)) => Open::DistanceValues,
            ("memattr", _) if element.get("name") == Some("Bandwidth") => Open::Bandwidths,
            ("memattr", _) if element.get("name") == Some("Latency") => Open::Latencies,
            ("memattr_value", Some(figures @ (Open::Bandwidths | Open::Latencies))) => {
                let position =
                    element.number("target_obj_gp_index")?.and_then(|index| self.nodes.get(&index));
                if let Some(node) = position.map(|&position| &mut self.facts.nodes[position])
                    && element
                        .set("initiator_cpuset")?
                        .is_some_and(|cpus| cpus.intersects(&node.local_cpus))
                {
                    let figure = if matches!(figures, Open::Bandwidths) {
                        &mut node.megabytes_per_second
                    } else {
                        &mut node.latency_nanoseconds
                    };
                    *figure = element.number("value")?;
                }
                Open::Other
            }
            _ => Open::Other,
        };
        self.open.push(open);
        let Description { objects, nodes, devices, core_kinds, .. } = &self.facts;
        match objects.len() + nodes.len() + devices.len() + core_kinds.len() + self.cpus.len() {
            _ if self.ranges > MAX_RANGES => {
                Err(format!("its CPU sets come to more than the limit of {MAX_RANGES} ranges"))
            }
            ..=MAX_OBJECTS => Ok(()),
            _ => Err(format!("it has more than the limit of {MAX_OBJECTS} objects")),
        }
    }

    fn check_version(&mut self, version: Option<&str>) -> Result<(), String> {
        let version = version.unwrap_or("1");
        match version.split('.').next().and_then(|major| major.parse::<u32>().ok()) {
            Some(major @ (2 | 3)) => {
                self.is_format_3 = major == 3;
                Ok(())
            }
            Some(4..) => Err(format!(
                "hwloc's format {version:.20} is newer than the formats 2 and 3 that raddle reads"
            )),
            _ => Err(
                "it is not in hwloc's format 2 or 3; `lstopo -i OLD.xml NEW.xml` converts format 1"
                    .into(),
            ),
        }
    }

    fn object(&mut self, element: &Element) -> Result<Open, String> {
        let name = element.required("type", element.get("type"))?;
        let kind = match &*name.to_ascii_lowercase() {
            "memcache" => return Ok(Open::SideCache(element.cache()?)),
            "pcidev" => return self.pci_device(element),
            "osdev" => return self.os_device(element),
            "bridge" | "misc" => return Ok(Open::Other),
            _ => Kind::parse_hwloc(name)
                .ok_or_else(|| format!("{} is not a type of object", quote(name)))?,
        };
        let cpus = element.required("cpuset", element.set("cpuset")?)?;
        self.ranges += cpus.runs().len();
        let (id, subtype) =
            (element.number::<u32>("os_index")?, element.get("subtype").map(String::from));
        let numbered = || element.required("os_index", id.filter(|&id| id < MAX_CPUS));
        match kind {
            Kind::Machine => {
                self.facts.offline_cpus = element.set("complete_cpuset")?.unwrap_or_default();
                self.allowed = (element.set("allowed_cpuset")?, element.set("allowed_nodeset")?);
            }
            Kind::Thread => self.cpus.push(numbered()?),
            Kind::NumaDomain => {
                self.nodes.extend(
                    element.number::<u64>("gp_index")?.map(|index| (index, self.facts.nodes.len())),
                );
                let side_caches = self.open.iter().rev().map_while(|open| {
                    if let Open::SideCache(cache) = open { Some(*cache) } else { None }
                });
                let (bytes, side_caches) = (element.number("local_memory")?, side_caches.collect());
                self.facts.nodes.push(Node {
                    id: numbered()?,
                    local_cpus: cpus.clone(),
                    bytes,
                    tier: subtype,
                    side_caches,
                    ..Node::default()
                });
            }
            Kind::Cache(level, _) => {
                let usage = match element.number::<u8>("cache_type")? {
                    Some(1) => CacheUse::Data,
                    Some(2) => CacheUse::Instruction,
                    _ => CacheUse::Unified,
                };
                self.facts.objects.push(Object {
                    cache: Some(element.cache()?),
                    ..Object::new(Kind::Cache(level, usage), None, cpus.clone())
                });
            }
            Kind::Group if element.is_of_subtype(&["Cluster"]) => {
                self.facts.objects.push(Object::new(Kind::Cluster, id, cpus.clone()))
            }
            _ => self.facts.objects.push(Object {
                label: subtype.filter(|_| kind == Kind::Group),
                ..Object::new(kind, id, cpus.clone())
            }),
        }
        Ok(Open::Cpus(cpus))
    }

    fn add_device(&mut self, kind: DeviceKind, pci: Option<Pci>) -> usize {
        let above =
            self.open.iter().rev().find_map(|open| {
                if let Open::Cpus(cpus) = open { Some(cpus.clone()) } else { None }
            });
        self.ranges += above.as_ref().map_or(0, |cpus| cpus.runs().len());
        self.facts.devices.push(Device {
            kind,
            names: Vec::new(),
            pci,
            local_cpus: above.unwrap_or_default(),
        });
        self.facts.devices.len() - 1
    }

    fn pci_device(&mut self, element: &Element) -> Result<Open, String> {
        // `0200 [8086:10d3] ...`
        let pci = element.parsed("pci_type", |text| {
            let mut numbers = text
                .split([' ', '[', ':', ']'])
                .filter(|part| !part.is_empty())
                .map(|digits| u16::from_str_radix(digits, 16).ok());
            let (class, vendor, device) = (numbers.next()??, numbers.next()??, numbers.next()??);
            Some(Pci { slot: element.get("pci_busid")?.into(), class, vendor, device, lanes: None })
        })?;
        Ok(pci
            .as_ref()
            .and_then(Pci::kind)
            .map_or(Open::Other, |kind| Open::Device(self.add_device(kind, pci))))
    }

    fn os_device(&mut self, element: &Element) -> Result<Open, String> {
        // Format 2 numbers the types. Format 3 has a bit for each.
        let kind = match (self.is_format_3, element.number::<u32>("osdev_type")?.unwrap_or(0)) {
            _ if element.is_of_subtype(&["CXLMem", "SPM", "NVM"]) => Some(DeviceKind::Memory),
            (false, 0) => Some(DeviceKind::Drive),
            (false, 5) => Some(DeviceKind::Gpu),
            (false, 2 | 3) => Some(DeviceKind::Nic),
            (false, _) => None,
            (true, bits) => [
                (1, DeviceKind::Drive),
                (2, DeviceKind::Memory),
                (8, DeviceKind::Gpu),
                (16 | 32, DeviceKind::Nic),
            ]
            .into_iter()
            .find_map(|(mask, kind)| (bits & mask != 0).then_some(kind)),
        };
        let device = match (self.open.last(), kind) {
            (Some(&Open::Device(device)), _) => device,
            (_, Some(kind)) => self.add_device(kind, None),
            _ => return Ok(Open::Other),
        };
        self.facts.devices[device].names.extend(element.get("name").map(String::from));
        Ok(Open::Other)
    }

    fn info(&mut self, name: &str, value: &str) -> Open {
        let processor = &mut self.facts.processor;
        let number = value
            .strip_prefix("0x")
            .map_or(value.parse().ok(), |digits| u32::from_str_radix(digits, 16).ok());
        match (self.open.last(), self.facts.core_kinds.last_mut(), name) {
            (Some(Open::CoreKind), Some(kind), "CoreType") => kind.name = Some(value.into()),
            (Some(Open::CoreKind), Some(kind), "FrequencyBaseMHz") => kind.base_megahertz = number,
            (Some(Open::CoreKind), Some(kind), "FrequencyMaxMHz") => kind.max_megahertz = number,
            (Some(Open::CoreKind), Some(kind), "LinuxCapacity") => kind.capacity = number,
            (Some(Open::Cpus(_)), _, "CPUModel") => processor.name = Some(value.into()),
            (Some(Open::Cpus(_)), _, "CPUVendor" | "CPUImplementer") => {
                processor.vendor = Some(value.into())
            }
            (Some(Open::Cpus(_)), _, "CPUFamilyNumber" | "CPUArchitecture") => {
                processor.family = number
            }
            (Some(Open::Cpus(_)), _, "CPUModelNumber" | "CPUPart") => processor.model = number,
            (Some(Open::Cpus(_)), _, "CPUStepping" | "CPURevision") => processor.stepping = number,
            (Some(&Open::Device(device)), _, "PCILanes") => {
                self.facts.devices[device].pci.iter_mut().for_each(|pci| pci.lanes = number)
            }
            _ => {}
        }
        Open::Other
    }

    fn text(&mut self, text: &str) -> Result<(), String> {
        let numbers = match self.open.last() {
            Some(Open::DistanceIds) => &mut self.distance_ids,
            Some(Open::DistanceValues) => &mut self.distances,
            _ => return Ok(()),
        };
        for word in text.split_whitespace() {
            numbers.push(
                word.parse()
                    .map_err(|_| format!("the distances have {} for a number", quote(word)))?,
            );
        }
        if numbers.len() > MAX_NODES * MAX_NODES {
            Err(format!("it has more than the limit of {MAX_NODES} NUMA nodes"))
        } else {
            Ok(())
        }
    }

    fn finish(self) -> Result<Description, String> {
        let Self { mut facts, cpus, allowed, distance_ids, distances, .. } = self;
        facts.cpus = cpus.into_iter().collect();
        let nodes: CpuSet = facts.nodes.iter().map(|node| node.id).collect();
        facts.allowed_cpus = allowed.0.unwrap_or(facts.cpus.clone());
        facts.allowed_nodes = allowed.1.unwrap_or(nodes.clone());

        let rows: HashMap<u32, usize> = distance_ids.iter().copied().zip(0..).collect();
        if distances.len() != rows.len() * rows.len() {
            facts.contradictions.push("the distances do not match the NUMA nodes".into());
        } else if let Some(columns) =
            nodes.iter().map(|id| rows.get(&id)).collect::<Option<Vec<_>>>()
        {
            for node in facts.nodes.iter_mut().take(MAX_NODES) {
                node.distances = columns
                    .iter()
                    .map(|&column| distances[rows[&node.id] * rows.len() + column])
                    .collect();
            }
        }
        // hwloc needs a nameless group to hang a node from, where we have its domain.
        let domains: std::collections::HashSet<&CpuSet> =
            facts.nodes.iter().map(|node| &node.local_cpus).collect();
        facts.objects.retain(|object| {
            object.kind != Kind::Group || object.label.is_some() || !domains.contains(&object.cpus)
        });
        Ok(facts)
    }
}

#[test]
fn types_and_subtypes_may_be_in_any_case() {
    let xml = r#"<topology version="2.0"><object type="group" subtype="cluster" cpuset="0x1">
        <object type="osdev" subtype="cxlmem" name="mem0" osdev_type="0"/></object></topology>"#;
    let facts = read(xml.as_bytes()).unwrap();
    assert_eq!((facts.objects[0].kind, facts.devices[0].kind), (Kind::Cluster, DeviceKind::Memory));
}
