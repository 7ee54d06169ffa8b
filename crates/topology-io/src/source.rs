//! Telling what a source is, by its content.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use raddle_topology::sysfs::{self, Detail};
use raddle_topology::{Description, Folder, Machine, Root, file};

use crate::archive::Archive;
use crate::{synthetic, xml};

const TAR_MAGIC_AT: usize = 257;
const UNKNOWN: &str =
    "it is not a tar archive, hwloc XML, a machine file or a synthetic description";

/// Reads a captured root (a folder or a tar archive), hwloc XML, a machine file, or a synthetic
/// description. The error names the source and the cause.
pub fn load(source: &OsStr, detail: Detail, warn: impl FnOnce(String)) -> Result<Machine, String> {
    let path = Path::new(source);
    let facts = match (File::open(path), source.to_str()) {
        (Ok(_), _) if path.is_dir() => folder(path, detail),
        (Ok(file), _) => stream(file, detail, true),
        (Err(_), Some(text)) if synthetic::looks_like_one(text) => synthetic::parse(text),
        (Err(error), _) => Err(error.to_string()),
    };
    let name = source.to_string_lossy();
    facts
        .and_then(|facts| Machine::new(facts, warn))
        .map_err(|cause| format!("{:.200}: {cause}", name.escape_debug().to_string()))
}

/// An unpacked archive has the root in a folder of its own.
fn folder(path: &Path, detail: Detail) -> Result<Description, String> {
    let open = |path: &Path| Folder::open(path).map_err(|error| error.to_string());
    let root = open(path)?;
    match &root.list(".")[..] {
        [only] if only != "sys" && path.join(only).is_dir() => {
            sysfs::describe_capture(&open(&path.join(only))?, detail)
        }
        _ => sysfs::describe_capture(&root, detail),
    }
}

fn stream<'a>(
    mut input: impl Read + 'a,
    detail: Detail,
    may_be_packed: bool,
) -> Result<Description, String> {
    let mut start = Vec::new();
    input.by_ref().take(512).read_to_end(&mut start).map_err(explain)?;
    let whole: Box<dyn BufRead + 'a> =
        Box::new(BufReader::with_capacity(1 << 16, Cursor::new(start.clone()).chain(input)));
    let unpacked: Box<dyn Read + 'a> = match start[..] {
        [] => return Err("the file is empty".into()),
        [b'B', b'Z', b'h', ..] if may_be_packed => {
            Box::new(bzip2::bufread::MultiBzDecoder::new(whole))
        }
        [0x1f, 0x8b, ..] if may_be_packed => Box::new(flate2::bufread::MultiGzDecoder::new(whole)),
        [0xfd, b'7', b'z', ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [b'P', b'K', 3, 4, ..] => {
            return Err("raddle unpacks only gzip and bzip2, so unpack it first".into());
        }
        _ if start.get(TAR_MAGIC_AT..).is_some_and(|magic| magic.starts_with(b"ustar")) => {
            return sysfs::describe_capture(&Archive::read(whole)?, detail);
        }
        _ => return text(whole),
    };
    stream(unpacked, detail, false)
}

fn text(input: impl Read) -> Result<Description, String> {
    let mut input = BufReader::new(DecodeReaderBytesBuilder::new().strip_bom(true).build(input));
    let start = input.fill_buf().map_err(explain)?;
    match start.trim_ascii_start().first() {
        _ if start.contains(&0) => Err(UNKNOWN.into()),
        Some(b'<') => xml::read(input),
        Some(b'{') => file::read(input),
        _ => {
            let mut bytes = Vec::new();
            input.take(synthetic::MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(explain)?;
            let text = String::from_utf8_lossy(&bytes);
            let lines = text.split(['\n', '\r']).filter_map(|line| line.split('#').next());
            let description = Vec::from_iter(lines).join(" ");
            match synthetic::looks_like_one(&description) {
                true if bytes.len() > synthetic::MAX_BYTES => Err(synthetic::too_long()),
                true => synthetic::parse(&description),
                false => Err(UNKNOWN.into()),
            }
        }
    }
}

pub(crate) fn explain(error: io::Error) -> String {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => "the file is cut off".into(),
        _ if error.raw_os_error().is_some() => error.to_string(),
        _ => format!("the file is damaged: {error}"),
    }
}
