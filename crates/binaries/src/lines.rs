//! From addresses in a file to source lines and function names.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use gimli::{EndianSlice, LittleEndian, SectionId};
use object::{Object, ObjectSection};

use crate::ElfFile;

type Slice<'a> = EndianSlice<'a, LittleEndian>;

#[derive(Default)]
pub struct Position {
    /// The source file and line, if the file has debugging information.
    pub line: Option<(String, u32)>,
    /// The function, and how far into it the address is, if the file has symbols.
    pub function: Option<(String, u64)>,
}

/// Where an address has several lines, it gets the first. At the start of a function that is the
/// function's own, and the others are those of code that was inlined there.
pub fn positions(path: &Path, addresses: impl Iterator<Item = u64>) -> BTreeMap<u64, Position> {
    let mut positions: BTreeMap<_, _> =
        addresses.map(|address| (address, Position::default())).collect();
    let Ok(elf) = ElfFile::open(path) else { return positions };
    let Ok(file) = object::File::parse(elf.bytes()) else { return positions };
    let symbols = file.symbol_map();
    for (&address, position) in &mut positions {
        position.function = symbols
            .containing(address)
            .map(|symbol| (demangle(symbol.name()), address - symbol.address()));
    }
    // What cannot be read stays unknown.
    let _ = find_lines(&file, &mut positions);
    positions
}

/// Keeps a suffix such as `._omp_fn.0`.
fn demangle(symbol: &str) -> String {
    let (name, suffix) = symbol.split_at(symbol.find('.').unwrap_or(symbol.len()));
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let parsed = Some(name)
        .filter(|name| name.starts_with("_Z"))
        .and_then(|name| cpp_demangle::Symbol::new(name).ok());
    parsed
        .and_then(|parsed| parsed.demangle_with_options(&options).ok())
        .map_or(symbol.into(), |name| name + suffix)
}

fn find_lines(file: &object::File, positions: &mut BTreeMap<u64, Position>) -> gimli::Result<()> {
    let section = |id: SectionId| -> gimli::Result<Cow<[u8]>> {
        Ok(file
            .section_by_name(id.name())
            .and_then(|section| section.uncompressed_data().ok())
            .unwrap_or_default())
    };
    let sections = gimli::DwarfSections::load(section)?;
    let dwarf = sections.borrow(|bytes| Slice::new(bytes, LittleEndian));
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        let Some(mut rows) = unit.line_program.clone().map(|program| program.rows()) else {
            continue;
        };
        let (mut earlier, mut is_discarded) = (None::<gimli::LineRow>, false);
        while let Some((header, &row)) = rows.next_row()? {
            // A linker moves the lines of code that it drops to address zero.
            is_discarded = if earlier.is_none() { row.address() == 0 } else { is_discarded };
            if let Some(earlier) =
                earlier.filter(|earlier| !is_discarded && earlier.address() <= row.address())
            {
                let covered =
                    earlier.address()..row.address().max(earlier.address().saturating_add(1));
                for (_, position) in
                    positions.range_mut(covered).filter(|(_, position)| position.line.is_none())
                {
                    let file =
                        earlier.file(header).and_then(|file| path_of(&dwarf, &unit, header, file));
                    position.line = file.zip(earlier.line().map(|line| line.get() as u32));
                }
            }
            earlier = Some(row).filter(|row| !row.end_sequence());
        }
    }
    Ok(())
}

fn path_of<'a>(
    dwarf: &gimli::Dwarf<Slice<'a>>,
    unit: &gimli::Unit<Slice<'a>>,
    header: &gimli::LineProgramHeader<Slice<'a>>,
    file: &gimli::FileEntry<Slice<'a>>,
) -> Option<String> {
    let text = |attribute| dwarf.attr_string(unit, attribute).ok();
    let parts =
        [unit.comp_dir, file.directory(header).and_then(text), Some(text(file.path_name())?)];
    let path: PathBuf =
        parts.into_iter().flatten().map(|part| part.to_string_lossy().into_owned()).collect();
    Some(path.display().to_string())
}
