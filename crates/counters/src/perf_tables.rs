//! The event tables of Linux perf, in JSON.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use raddle_text::Text;
use raddle_topology::Processor;
use serde_json::{Map, Value};

use crate::encoding::number;
use crate::tables::{fits, identity};

type Fields = Map<String, Value>;

const TERMS: [(&str, &str); 15] = [
    ("ConfigCode", "config"),
    ("EventidCode", "eventid"),
    ("NodeType", "type"),
    ("UMask", "umask"),
    ("CounterMask", "cmask"),
    ("EdgeDetect", "edge"),
    ("Invert", "inv"),
    ("AnyThread", "any"),
    ("PortMask", "ch_mask"),
    ("FCMask", "fc_mask"),
    ("RdWrMask", "rdwrmask"),
    ("EnAllCores", "enallcores"),
    ("EnAllSlices", "enallslices"),
    ("SliceId", "sliceid"),
    ("ThreadMask", "threadmask"),
];
/// The tables give these as fixed counters, and the kernel knows them by other codes.
const FIXED: [(&str, &str); 4] = [
    ("inst_retired.any", "event=0xc0"),
    ("cpu_clk_unhalted.thread", "event=0x3c"),
    ("cpu_clk_unhalted.core", "event=0x3c"),
    ("cpu_clk_unhalted.thread_any", "event=0x3c,any=1"),
];

pub(crate) struct Described {
    pub(crate) name: String,
    pub(crate) raw: String,
    pub(crate) about: String,
}

pub(crate) fn files(folder: &Path, extension: &str) -> Result<Vec<PathBuf>, String> {
    let entries = fs::read_dir(folder).map_err(|error| format!("{}: {error}", folder.display()))?;
    let is_wanted = |path: &PathBuf| {
        // An archive from a Mac has a `._` file beside each.
        path.extension().is_some_and(|its| its.eq_ignore_ascii_case(extension))
            && !path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".")
    };
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(is_wanted).collect();
    paths.sort();
    Ok(paths)
}

fn entries(folder: &Path) -> Result<Vec<Fields>, String> {
    let mut all = Vec::new();
    for path in files(folder, "json")? {
        let text = Text::read(&path)?;
        let mut content: Value = serde_json::from_str(&text.content)
            .map_err(|error| format!("{}: {error}", text.name))?;
        // intel/perfmon wraps its list.
        if let Value::Array(list) = content.get_mut("Events").map(Value::take).unwrap_or(content) {
            all.extend(list.into_iter().filter_map(|entry| {
                if let Value::Object(fields) = entry { Some(fields) } else { None }
            }));
        }
    }
    Ok(all)
}

/// The folder of the CPU's tables, by the map file that lies in `root` or under it.
fn mapped(root: &Path, processor: &Processor) -> Result<Option<PathBuf>, String> {
    let implementer = processor.vendor.as_deref().and_then(number);
    let identity = implementer.map_or_else(
        || identity(processor),
        |code| format!("0x00000000{code:02x}0f{:03x}0", processor.model.unwrap_or(0)),
    );
    let mut has_map = false;
    for folder in ["", "x86", "arm64", "arch/x86", "arch/arm64"].map(|folder| root.join(folder)) {
        if folder.join("mapfile.csv").exists() {
            has_map = true;
            let map = Text::read(&folder.join("mapfile.csv"))?;
            for line in map.content.lines().filter(|line| !line.starts_with('#')) {
                if let [pattern, _, name, ..] =
                    line.split(',').map(str::trim).collect::<Vec<_>>()[..]
                    && fits(pattern, &identity).map_err(|cause| format!("{}: {cause}", map.name))?
                {
                    return Ok(Some(folder.join(name)));
                }
            }
        }
    }
    if has_map {
        Err(format!("{}: no map file there lists this CPU, {identity}", root.display()))
    } else {
        Ok(None)
    }
}

fn text(fields: &Fields, key: &str) -> Option<String> {
    let in_another_case =
        || fields.iter().find_map(|(name, value)| name.eq_ignore_ascii_case(key).then_some(value));
    let value = fields.get(key).or_else(in_another_case).filter(|value| !value.is_null())?;
    Some(value.as_str().map_or_else(|| value.to_string(), |text| text.trim().into()))
}

fn pmu(unit: Option<&str>) -> String {
    match unit.unwrap_or("cpu").to_ascii_lowercase().as_str() {
        "l3pmc" => "amd_l3".into(),
        "dfpmc" => "amd_df".into(),
        "umcpmc" => "amd_umc".into(),
        "cbo" => "uncore_cbox".into(),
        "sbo" => "uncore_sbox".into(),
        "qpi ll" => "uncore_qpi".into(),
        "upi ll" => "uncore_upi".into(),
        "imph-u" => "uncore_arb".into(),
        "core" => "cpu".into(),
        unit if ["cpu", "arm_", "hisi_"].iter().any(|start| unit.starts_with(start)) => unit.into(),
        unit => format!("uncore_{unit}"),
    }
}

fn describe(fields: &Fields) -> Option<Described> {
    let name = text(fields, "EventName")?.to_ascii_lowercase();
    // Of several codes, any will do.
    let first = |key| {
        text(fields, key)
            .and_then(|list| Some(list.split(',').next()?.trim().to_owned()))
            .filter(|value| number(value) != Some(0))
    };
    let mut terms: Vec<_> =
        TERMS.iter().filter_map(|(key, term)| Some(format!("{term}={}", first(key)?))).collect();
    // intel/perfmon keeps the mask's higher bits apart, unless other fields give them.
    if let Some(higher) = first("UMaskExt").as_deref().and_then(number)
        && first("PortMask").or(first("FCMask")).is_none()
        && let Some(lower) = first("UMask").map_or(Some(0), |mask| number(&mask))
    {
        terms.retain(|term| !term.starts_with("umask="));
        terms.push(format!("umask={:#x}", higher << 8 | lower));
    }
    terms.extend(first("EventCode").map(|code| {
        match (number(&code), first("ExtSel").as_deref().and_then(number)) {
            (Some(code), Some(extension)) => format!("event={}", code | extension << 8),
            _ => format!("event={code}"),
        }
    }));
    let register = match first("MSRIndex").as_deref().and_then(number) {
        Some(0x3f6) => "ldlat",
        Some(0x3f7) => "frontend",
        _ => "offcore_rsp",
    };
    terms.extend(first("MSRValue").map(|value| format!("{register}={value}")));
    terms.extend(text(fields, "Filter").filter(|filter| filter.contains('=')));
    let terms = FIXED
        .iter()
        .find(|fixed| fixed.0 == name)
        .map_or_else(|| terms.join(","), |fixed| fixed.1.into());
    let about = text(fields, "BriefDescription")
        .or_else(|| text(fields, "PublicDescription"))
        .unwrap_or_default();
    Some(Described {
        name,
        raw: format!("{}/{terms}/", pmu(text(fields, "Unit").as_deref())),
        about: Vec::from_iter(about.split_whitespace()).join(" "),
    })
}

/// `root` has one CPU's tables, or is the top of perf's tree of them.
pub(crate) fn load(root: &Path, processor: &Processor) -> Result<Vec<Described>, String> {
    let folder = mapped(root, processor)?.unwrap_or(root.into());
    let mut own = entries(&folder)?;
    // Arm's tables refer to the architecture's, which lie beside the map file.
    let whole = folder.canonicalize().unwrap_or(folder);
    let top = whole.ancestors().skip(1).take(2).find(|top| top.join("mapfile.csv").exists());
    if let Some(top) =
        top.filter(|_| own.iter().any(|fields| text(fields, "ArchStdEvent").is_some()))
    {
        let key = |fields: &Fields, key| Some(text(fields, key)?.to_ascii_lowercase());
        let standard: BTreeMap<_, _> = entries(top)?
            .into_iter()
            .filter_map(|fields| Some((key(&fields, "EventName")?, fields)))
            .collect();
        for fields in &mut own {
            for (key, value) in key(fields, "ArchStdEvent")
                .and_then(|name| standard.get(&name))
                .into_iter()
                .flatten()
            {
                fields.entry(key).or_insert_with(|| value.clone());
            }
        }
    }
    Ok(own.iter().filter_map(describe).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described(json: &str) -> Described {
        describe(&serde_json::from_str(json).unwrap()).unwrap()
    }

    #[test]
    fn letter_case_and_spaces_do_not_change_an_event() {
        let Described { name, raw, about } = described(
            r#"{"eventname": "A.b ", "EventCode": 96, "Umask": "0x10", "BriefDescription": "Two\n\tlines"}"#,
        );
        assert_eq!([name, raw, about], ["a.b", "cpu/umask=0x10,event=96/", "Two lines"]);
    }

    #[test]
    fn a_mask_has_its_higher_bits_unless_a_port_mask_gives_them() {
        let raw = |ports| {
            let masks = format!(r#""UMask": "0x01", "UMaskExt": "0xC817", "PortMask": "{ports}""#);
            described(&format!(r#"{{"EventName": "a", "Unit": "CHA", {masks}}}"#)).raw
        };
        assert_eq!(raw("0x00"), "uncore_cha/umask=0xc81701/");
        assert_eq!(raw("0x02"), "uncore_cha/umask=0x01,ch_mask=0x02/");
    }
}
