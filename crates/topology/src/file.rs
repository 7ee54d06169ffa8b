//! raddle's machine file: a [`Description`] as JSON, under a format name and a version.

use std::io::{self, Read, Write};

use serde::{Deserialize, Serialize};

use crate::Description;

const FORMAT: &str = "raddle-machine";
const VERSION: u32 = 1;
/// A machine of 65,536 CPUs takes less than a tenth of this.
pub const MAX_BYTES: u64 = 256 << 20;

#[derive(Serialize)]
struct Document<'a> {
    format: &'a str,
    version: u32,
    #[serde(flatten)]
    machine: &'a Description,
}

#[derive(Deserialize)]
struct Header {
    format: Option<String>,
    version: Option<u64>,
}

pub fn write(machine: &Description, mut out: impl Write) -> io::Result<()> {
    serde_json::to_writer_pretty(
        &mut out,
        &Document { format: FORMAT, version: VERSION, machine },
    )?;
    writeln!(out)
}

pub fn read(source: impl Read) -> Result<Description, String> {
    let mut bytes = Vec::new();
    source.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(format!("it is larger than the limit of {} MiB", MAX_BYTES >> 20));
    }
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let explain = |error: serde_json::Error| match error.is_eof() {
        true => format!("the machine file is cut off at line {}", error.line()),
        false => format!("the machine file is malformed: {error}"),
    };
    // The header comes first, since a newer body may not parse.
    match serde_json::from_slice(json).map_err(explain)? {
        Header { format, .. } if format.as_deref() != Some(FORMAT) => {
            Err(format!("it is JSON, but its \"format\" is not \"{FORMAT}\""))
        }
        Header { version: Some(1), .. } => {
            let mut unknown = None;
            let mut note = |key: serde_ignored::Path| {
                let key = key.to_string().replace("?.", "");
                if !["format", "version"].contains(&key.as_str()) {
                    unknown.get_or_insert(key);
                }
            };
            let source = &mut serde_json::Deserializer::from_slice(json);
            let body = serde_ignored::deserialize(source, &mut note).map_err(explain)?;
            unknown.map_or(Ok(body), |key| {
                Err(format!("the machine file has an unknown key, {key:?}"))
            })
        }
        Header { version: Some(newer @ 2..), .. } => Err(format!(
            "it is a machine file of version {newer}, from a newer raddle; this one reads version {VERSION}"
        )),
        Header { .. } => Err("the machine file has no valid \"version\"".into()),
    }
}
