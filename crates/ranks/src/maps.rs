//! A process's mappings, as `/proc/PID/maps` lists them.

use std::fmt::Display;
use std::ops::Range;
use std::{fs, io};

pub(crate) struct Mapping {
    pub(crate) range: Range<usize>,
    /// Such as `r-xp`.
    pub(crate) access: String,
    pub(crate) offset: u64,
    /// Empty for anonymous memory.
    pub(crate) path: String,
}

pub(crate) fn of(process: impl Display) -> io::Result<Vec<Mapping>> {
    let parse = |line: &str| {
        let fields: Vec<&str> = line.splitn(6, ' ').collect();
        let (start, end) = fields[0].split_once('-')?;
        let [start, end] = [start, end].map(|address| usize::from_str_radix(address, 16).ok());
        let path = fields.get(5).unwrap_or(&"").trim_start().into();
        let offset = u64::from_str_radix(fields.get(2)?, 16).ok()?;
        Some(Mapping { range: start?..end?, access: fields[1].into(), offset, path })
    };
    let text = fs::read(format!("/proc/{process}/maps"))?;
    Ok(String::from_utf8_lossy(&text).lines().filter_map(parse).collect())
}
