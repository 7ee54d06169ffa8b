//! An ELF file that this machine's loader could map.

use std::fs::File;
use std::io;
use std::path::Path;

use memmap2::Mmap;
use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader, Sym};

use crate::dynamic::{Dynamic, Image, Segment};

#[cfg(target_arch = "x86_64")]
const MACHINE: elf::Machine = elf::EM_X86_64;
#[cfg(target_arch = "aarch64")]
const MACHINE: elf::Machine = elf::EM_AARCH64;

#[derive(Debug)]
pub enum NotLoadable {
    Unreadable(io::Error),
    NotElf,
    OtherArchitecture,
}

/// What the kernel reads in order to map a file.
pub struct Layout {
    pub entry: usize,
    pub headers_offset: usize,
    pub headers: usize,
    pub loads: Vec<Load>,
}

pub struct Load {
    pub address: usize,
    pub offset: usize,
    pub file_bytes: usize,
    pub memory_bytes: usize,
    pub alignment: usize,
    pub is_writable: bool,
    pub is_executable: bool,
}

pub struct ElfFile<Bytes = Mmap> {
    bytes: Bytes,
}

impl ElfFile {
    pub fn open(path: &Path) -> Result<Self, NotLoadable> {
        let file = File::open(path).map_err(NotLoadable::Unreadable)?;
        // SAFETY: the map is only read, with every offset checked. Like the loader, which maps the
        // same files, we rely on nobody rewriting a program while it is being started.
        Self::new(unsafe { Mmap::map(&file) }.map_err(NotLoadable::Unreadable)?)
    }
}

impl<Bytes: AsRef<[u8]>> ElfFile<Bytes> {
    /// `bytes` must be aligned to 8.
    pub fn new(bytes: Bytes) -> Result<Self, NotLoadable> {
        let file = Self { bytes };
        if !file.bytes.as_ref().starts_with(&elf::ELFMAG) {
            return Err(NotLoadable::NotElf);
        }
        match file.header() {
            Some(header) if header.is_little_endian() && header.e_machine(LE) == MACHINE => {
                Ok(file)
            }
            _ => Err(NotLoadable::OtherArchitecture),
        }
    }

    /// The path of the dynamic loader. A static program has none.
    pub fn interpreter(&self) -> Option<&[u8]> {
        let segment =
            self.segments().iter().find(|segment| segment.p_type.get(LE) == elf::PT_INTERP)?;
        self.image().contents(segment)?.split(|&byte| byte == 0).next()
    }

    pub fn is_position_independent(&self) -> bool {
        self.header().is_some_and(|header| header.e_type(LE) == elf::ET_DYN)
    }

    pub fn layout(&self) -> Option<Layout> {
        let header = self.header()?;
        let loads = self.segments().iter().filter(|segment| segment.p_type.get(LE) == elf::PT_LOAD);
        let load = |segment: &Segment| Load {
            address: segment.p_vaddr.get(LE) as usize,
            offset: segment.p_offset.get(LE) as usize,
            file_bytes: segment.p_filesz.get(LE) as usize,
            memory_bytes: segment.p_memsz.get(LE) as usize,
            alignment: segment.p_align.get(LE) as usize,
            is_writable: segment.p_flags.get(LE).contains(elf::PF_W),
            is_executable: segment.p_flags.get(LE).contains(elf::PF_X),
        };
        Some(Layout {
            entry: header.e_entry(LE) as usize,
            headers_offset: header.e_phoff(LE) as usize,
            headers: self.segments().len(),
            loads: loads.map(load).collect(),
        })
    }

    pub fn dynamic(&self) -> Option<Dynamic<'_>> {
        Dynamic::new(self.image(), self.segments())
    }

    /// Whether the file's constants contain one of `texts`.
    pub fn mentions_any(&self, texts: &[&str]) -> bool {
        let constants = self.section(".rodata").unwrap_or(self.bytes());
        texts.iter().any(|text| memchr::memmem::find(constants, text.as_bytes()).is_some())
    }

    /// Compilers sign each file that has code of theirs, and stripping keeps that.
    pub fn has_code_from(&self, compiler: &str) -> bool {
        self.section(".comment")
            .and_then(|names| memchr::memmem::find(names, compiler.as_bytes()))
            .is_some()
    }

    fn section(&self, name: &str) -> Option<&[u8]> {
        let (_, section) =
            self.header()?.sections(LE, self.bytes()).ok()?.section_by_name(LE, name.as_bytes())?;
        section.data(LE, self.bytes()).ok()
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        self.bytes.as_ref()
    }

    /// The name of the source file of the local function at `address`, unless the file is stripped.
    /// In a symbol table, the local symbols of each source file follow its name.
    pub fn source_file_of(&self, address: u64) -> Option<String> {
        let bytes = self.bytes.as_ref();
        let symbols =
            self.header()?.sections(LE, bytes).ok()?.symbols(LE, bytes, elf::SHT_SYMTAB).ok()?;
        let is_wanted = |symbol: &elf::Sym64<LE>| {
            symbol.is_local() && symbol.st_type() == elf::STT_FUNC && symbol.st_value(LE) == address
        };
        let earlier = &symbols.symbols()[..symbols.iter().position(is_wanted)?];
        let file = earlier.iter().rfind(|symbol| symbol.st_type() == elf::STT_FILE)?;
        Some(String::from_utf8_lossy(symbols.symbol_name(LE, file).ok()?).into_owned())
    }

    fn image(&self) -> Image<'_> {
        Image::File(self.bytes.as_ref())
    }

    fn header(&self) -> Option<&FileHeader64<LE>> {
        FileHeader64::parse(self.bytes.as_ref()).ok()
    }

    fn segments(&self) -> &[Segment] {
        let segments =
            self.header().and_then(|header| header.program_headers(LE, self.bytes.as_ref()).ok());
        segments.unwrap_or_default()
    }
}
