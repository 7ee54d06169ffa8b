//! Host files: `name`, `name:count` or `name slots=count` on each line.

use std::collections::HashSet;
use std::path::Path;

use crate::limits::MAX_RANKS;
use crate::units::whole;
use raddle_text::{Text, quote};

pub struct Entry {
    pub name: String,
    pub slots: u32,
    pub offset: usize,
}

pub struct HostFile {
    pub text: Text,
    /// At least one, and each has a slot.
    pub entries: Vec<Entry>,
    pub slots: u32,
}

impl HostFile {
    pub fn read(path: &Path) -> Result<Self, String> {
        let text = Text::read(path)?;
        let (mut entries, mut total, mut offset) = (Vec::new(), 0u32, 0);
        for line in text.content.split_inclusive('\n') {
            let (name, slots) = parse(line).map_err(|cause| text.mistake(offset, cause))?;
            total = total.saturating_add(slots);
            if total > MAX_RANKS {
                let cause = format!("the file lists more than the limit of {MAX_RANKS} ranks");
                return Err(text.mistake(offset, cause));
            }
            if slots > 0 {
                entries.push(Entry { name: name.into(), slots, offset });
            }
            offset += line.len();
        }
        if entries.is_empty() {
            return Err(format!("{}: the file lists no host", text.name));
        }
        Ok(Self { text, entries, slots: total })
    }

    /// The first entry of each host.
    pub fn distinct(&self) -> impl Iterator<Item = &Entry> {
        let mut seen = HashSet::new();
        self.entries.iter().filter(move |entry| seen.insert(&entry.name))
    }
}

fn parse(line: &str) -> Result<(&str, u32), String> {
    let line = line.split('#').next().unwrap_or_default().trim();
    let (name, slots) = match line.rsplit_once(':').or_else(|| line.split_once("slots=")) {
        Some((name, count)) => (name.trim_end(), whole(count)?),
        None => (line, u32::from(!line.is_empty())),
    };
    if slots > 0 && (name.is_empty() || name.contains(char::is_whitespace)) {
        return Err(format!("{} is not `name` or `name:count`", quote(line)));
    }
    Ok((name, slots))
}
