//! An object's dynamic section, found as the loader finds it: through program headers alone.
//!
//! A damaged table reads as a shorter one; nothing here trusts an offset.

use std::ffi::CStr;
use std::iter::successors;

use object::LittleEndian as LE;
use object::U32;
use object::elf::{
    self, Dyn64, DynamicTag, GnuHashHeader, ProgramHeader64, Rela64, Sym64, Verdaux, Verdef,
    Vernaux, Verneed, VersionIndex, Versym,
};
use object::pod::{self, Pod};

pub(crate) type Segment = ProgramHeader64<LE>;

/// Their numbers have 15 bits.
const MOST_VERSIONS: usize = elf::VERSYM_VERSION as usize;

/// Where an object's segments are.
#[derive(Clone, Copy)]
pub(crate) enum Image<'a> {
    File(&'a [u8]),
    /// Mapped by the loader at this offset from its link addresses, for at least `'a`.
    Loaded(u64),
}

impl<'a> Image<'a> {
    pub(crate) fn contents(self, segment: &Segment) -> Option<&'a [u8]> {
        match self {
            Self::File(bytes) => bytes
                .get(segment.p_offset.get(LE) as usize..)?
                .get(..segment.p_filesz.get(LE) as usize),
            Self::Loaded(bias) => segment.p_flags.get(LE).contains(elf::PF_R).then(|| {
                let start = bias.wrapping_add(segment.p_vaddr.get(LE)) as *const u8;
                // SAFETY: the loader mapped this segment readable, and `Loaded` keeps it mapped.
                // Only the loader's tables are read through it, and those no longer change.
                unsafe { std::slice::from_raw_parts(start, segment.p_filesz.get(LE) as usize) }
            }),
        }
    }
}

/// A symbol that an object cannot do without.
#[derive(Clone, Copy, Debug)]
pub struct Import<'a> {
    pub name: &'a str,
    pub requirement: Option<Requirement<'a>>,
}

/// The version of a symbol that an object was linked with, and the library that had it.
#[derive(Clone, Copy, Debug)]
pub struct Requirement<'a> {
    pub library: &'a str,
    pub version: &'a str,
}

pub struct Dynamic<'a> {
    image: Image<'a>,
    segments: &'a [Segment],
    entries: &'a [Dyn64<LE>],
    strings: &'a [u8],
}

impl<'a> Dynamic<'a> {
    pub(crate) fn new(image: Image<'a>, segments: &'a [Segment]) -> Option<Self> {
        let section = segments.iter().find(|segment| segment.p_type.get(LE) == elf::PT_DYNAMIC)?;
        let entries: &[Dyn64<LE>] = array(image.contents(section)?);
        let entries = entries.split(|entry| entry.d_tag.get(LE) == elf::DT_NULL).next()?;
        let mut dynamic = Self { image, segments, entries, strings: &[] };
        dynamic.strings = dynamic.table(elf::DT_STRTAB);
        Some(dynamic)
    }

    /// The libraries that the object names, in load order.
    pub fn needed(&self) -> impl Iterator<Item = &'a str> {
        self.texts(elf::DT_NEEDED)
    }

    /// The link address of the entries of the global offset table that calls go through.
    pub fn function_table(&self) -> Option<u64> {
        // The first three are the loader's.
        self.values(elf::DT_PLTGOT).next().and_then(|table| table.checked_add(24))
    }

    pub fn soname(&self) -> Option<&'a str> {
        self.texts(elf::DT_SONAME).next()
    }

    /// The undefined symbols, without the weak ones.
    pub fn imports(&self) -> impl Iterator<Item = Import<'a>> {
        // Undefined symbols precede the hashed ones, but for functions whose address a
        // fixed-position executable takes. A table that hashes nothing tells nothing.
        let is_executable = self.values(elf::DT_DEBUG).next().is_some();
        let count = match self.gnu_hash() {
            Some(hash) if !is_executable && hash.first_symbol > 1 => Some(hash.first_symbol),
            hash => hash.and_then(|hash| hash.end()),
        };
        let count = count.unwrap_or_else(|| self.unhashed_symbol_count());
        let requirements = self.requirements();
        let versions: &[Versym<LE>] = array(self.table(elf::DT_VERSYM));
        let symbols: &[Sym64<LE>] = array(self.table(elf::DT_SYMTAB));
        let undefined = symbols.iter().take(count).enumerate().filter(|(_, symbol)| {
            symbol.st_shndx.get(LE) == elf::SHN_UNDEF && symbol.st_bind() == elf::STB_GLOBAL
        });
        undefined.filter_map(move |(index, symbol)| {
            let version = versions.get(index).map(|version| version.0.get(LE).index());
            let requirement = requirements.iter().find(|(number, _)| Some(*number) == version);
            let requirement = requirement.map(|&(_, requirement)| requirement);
            Some(Import { name: self.text(symbol.st_name.get(LE))?, requirement })
        })
    }

    /// The link address of the exported symbol `name`, in `version` or else in its default version.
    pub fn export(&self, name: &str, version: Option<&str>) -> Option<u64> {
        let symbols: &[Sym64<LE>] = array(self.table(elf::DT_SYMTAB));
        let versions: &[Versym<LE>] = array(self.table(elf::DT_VERSYM));
        let matches = |&index: &usize| {
            let number =
                versions.get(index).map_or(elf::VER_NDX_LOCAL.into(), |number| number.0.get(LE));
            symbols.get(index).is_some_and(|symbol| {
                symbol.st_shndx.get(LE) != elf::SHN_UNDEF
                    && self.text(symbol.st_name.get(LE)) == Some(name)
            }) && match version {
                Some(_) => self.defined_version(number.index()) == version,
                None => !number.is_hidden(),
            }
        };
        let index = match self.gnu_hash() {
            Some(hash) => hash.chain(elf::gnu_hash(name.as_bytes())).find(matches),
            None => (0..self.unhashed_symbol_count()).find(matches),
        };
        Some(symbols[index?].st_value.get(LE))
    }

    /// Each entry of the global offset table that holds a symbol's address, with its link address.
    pub(crate) fn slots(&self) -> impl Iterator<Item = (&'a str, u64)> {
        #[cfg(target_arch = "x86_64")]
        let kinds = [elf::R_X86_64_JUMP_SLOT, elf::R_X86_64_GLOB_DAT];
        #[cfg(target_arch = "aarch64")]
        let kinds = [elf::R_AARCH64_JUMP_SLOT, elf::R_AARCH64_GLOB_DAT];
        let symbols: &[Sym64<LE>] = array(self.table(elf::DT_SYMTAB));
        let tables = [(elf::DT_JMPREL, elf::DT_PLTRELSZ), (elf::DT_RELA, elf::DT_RELASZ)].map(
            |(start, size)| {
                array::<Rela64<LE>>(
                    self.table(start)
                        .get(..self.values(size).next().unwrap_or(0) as usize)
                        .unwrap_or_default(),
                )
            },
        );
        tables
            .into_iter()
            .flatten()
            .filter(move |entry| kinds.contains(&entry.r_type(LE, false)))
            .filter_map(|entry| {
                let symbol = symbols.get(entry.r_sym(LE, false) as usize)?;
                Some((self.text(symbol.st_name.get(LE))?, entry.r_offset.get(LE)))
            })
    }

    pub(crate) fn texts(&self, tag: DynamicTag) -> impl Iterator<Item = &'a str> {
        self.values(tag).filter_map(|offset| self.text(offset as u32))
    }

    fn values(&self, tag: DynamicTag) -> impl Iterator<Item = u64> + use<'a> {
        let tagged = self.entries.iter().filter(move |entry| entry.d_tag.get(LE) == tag);
        tagged.map(|entry| entry.d_val.get(LE))
    }

    fn text(&self, offset: u32) -> Option<&'a str> {
        CStr::from_bytes_until_nul(self.strings.get(offset as usize..)?).ok()?.to_str().ok()
    }

    /// The bytes from the table that `tag` points at to the end of its segment.
    fn table(&self, tag: DynamicTag) -> &'a [u8] {
        let Some(mut address) = self.values(tag).next() else { return &[] };
        // glibc adds the load offset to some of these pointers, in place.
        if let Image::Loaded(bias) = self.image {
            address = address.checked_sub(bias).unwrap_or(address);
        }
        let mut loads =
            self.segments.iter().filter(|segment| segment.p_type.get(LE) == elf::PT_LOAD);
        let table = loads.find_map(|segment| {
            let offset = address.checked_sub(segment.p_vaddr.get(LE))?;
            self.image.contents(segment)?.get(offset as usize..).filter(|rest| !rest.is_empty())
        });
        table.unwrap_or_default()
    }

    /// The number of symbols without the help of the GNU hash table: from the System V one, or
    /// else up to the string table, which linkers put next.
    fn unhashed_symbol_count(&self) -> usize {
        let room = self.table(elf::DT_SYMTAB).len();
        match array::<U32<LE>>(self.table(elf::DT_HASH)).get(1) {
            Some(count) => (count.get(LE) as usize).min(room / size_of::<Sym64<LE>>()),
            None => room.saturating_sub(self.strings.len()) / size_of::<Sym64<LE>>(),
        }
    }

    fn gnu_hash(&self) -> Option<GnuHash<'a>> {
        let (header, rest) =
            pod::from_bytes::<GnuHashHeader<LE>>(self.table(elf::DT_GNU_HASH)).ok()?;
        let words = array(rest.get(header.bloom_count.get(LE) as usize * 8..)?);
        let (buckets, chains) = words.split_at_checked(header.bucket_count.get(LE) as usize)?;
        Some(GnuHash { first_symbol: header.symbol_base.get(LE) as usize, buckets, chains })
    }

    fn requirements(&self) -> Vec<(VersionIndex, Requirement<'a>)> {
        let needs = linked(self.table(elf::DT_VERNEED), |need: &Verneed<LE>| need.vn_next);
        let entries = needs.flat_map(|(need, bytes)| {
            let versions = bytes.get(need.vn_aux.get(LE) as usize..).unwrap_or_default();
            linked(versions, |entry: &Vernaux<LE>| entry.vna_next)
                .map(move |(entry, _)| (need, entry))
        });
        let requirement = |(need, entry): (&Verneed<LE>, &Vernaux<LE>)| {
            let (library, version) =
                (self.text(need.vn_file.get(LE))?, self.text(entry.vna_name.get(LE))?);
            Some((entry.vna_other.get(LE), Requirement { library, version }))
        };
        entries.take(MOST_VERSIONS).filter_map(requirement).collect()
    }

    fn defined_version(&self, number: VersionIndex) -> Option<&'a str> {
        let (definition, bytes) =
            linked(self.table(elf::DT_VERDEF), |entry: &Verdef<LE>| entry.vd_next)
                .find(|(entry, _)| entry.vd_ndx.get(LE) == number)?;
        let names: &[Verdaux<LE>] = array(bytes.get(definition.vd_aux.get(LE) as usize..)?);
        self.text(names.first()?.vda_name.get(LE))
    }
}

struct GnuHash<'a> {
    first_symbol: usize,
    buckets: &'a [U32<LE>],
    chains: &'a [U32<LE>],
}

impl GnuHash<'_> {
    /// The indexes of the symbols that share a bucket with `hash`.
    fn chain(&self, hash: u32) -> std::ops::Range<usize> {
        let bucket = (hash as usize).checked_rem(self.buckets.len());
        self.chain_from(bucket.map_or(0, |bucket| self.buckets[bucket].get(LE) as usize))
    }

    fn chain_from(&self, start: usize) -> std::ops::Range<usize> {
        let links = start.checked_sub(self.first_symbol).and_then(|index| self.chains.get(index..));
        let last = links.and_then(|links| links.iter().position(|link| link.get(LE) & 1 == 1));
        last.filter(|_| start != 0).map_or(0..0, |last| start..start + last + 1)
    }

    /// The index after the last hashed symbol.
    fn end(&self) -> Option<usize> {
        let last_start = self.buckets.iter().map(|start| start.get(LE)).max()?;
        Some(self.chain_from(last_start as usize).end).filter(|&end| end != 0)
    }
}

/// As many `T` as fit in `bytes`.
fn array<T: Pod>(bytes: &[u8]) -> &[T] {
    pod::slice_from_bytes(bytes, bytes.len() / size_of::<T>()).map_or(&[], |(items, _)| items)
}

/// A list whose entries each give the distance to the next, with the bytes from each entry on.
fn linked<T: Pod>(bytes: &[u8], next: fn(&T) -> U32<LE>) -> impl Iterator<Item = (&T, &[u8])> {
    let entry = |bytes| Some((array::<T>(bytes).first()?, bytes));
    let following = move |&(current, bytes): &(&T, _)| match next(current).get(LE) {
        0 => None,
        distance => entry(<[u8]>::get(bytes, distance as usize..)?),
    };
    successors(entry(bytes), following).take(MOST_VERSIONS)
}

#[test]
fn a_damaged_hash_table_counts_no_more_symbols_than_there_is_room_for() {
    // Each has its type, offset, address, physical address, two sizes and alignment.
    let headers: [[u64; 7]; 2] = [[1, 0, 0, 0, 88, 88, 8], [2, 0, 0, 0, 32, 32, 8]];
    // `DT_HASH` and `DT_SYMTAB`, the hash table's two counts, and two symbols.
    let words: [u64; 11] = [4, 32, 6, 40, u64::MAX, 0, 0, 0, 0, 0, 0];
    let segments = array(pod::bytes_of_slice(headers.as_flattened()));
    let dynamic = Dynamic::new(Image::File(pod::bytes_of_slice(&words)), segments).unwrap();
    assert_eq!(dynamic.unhashed_symbol_count(), 2);
    assert_eq!(dynamic.export("absent", None), None);
}
