//! The objects that the loader has mapped into this process.

use std::borrow::Cow;
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::ops::{ControlFlow, Range};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Release;

use object::LittleEndian as LE;
use object::elf;

use crate::dynamic::{Dynamic, Image, Segment};

pub struct LoadedObject<'a>(&'a libc::dl_phdr_info);

impl<'a> LoadedObject<'a> {
    /// The path it was loaded by. The main program's is empty.
    pub fn path(&self) -> Cow<'a, str> {
        // SAFETY: the loader gives every object a terminated name.
        unsafe { CStr::from_ptr(self.0.dlpi_name) }.to_string_lossy()
    }

    pub fn dynamic(&self) -> Option<Dynamic<'a>> {
        Dynamic::new(Image::Loaded(self.0.dlpi_addr), self.segments())
    }

    /// Where the default version of an exported symbol is in memory.
    pub fn address_of(&self, name: &str) -> Option<*const c_void> {
        Some(self.0.dlpi_addr.wrapping_add(self.dynamic()?.export(name, None)?) as *const c_void)
    }

    pub fn contains(&self, address: usize) -> bool {
        let offset = (address as u64).wrapping_sub(self.0.dlpi_addr);
        let mut loads =
            self.segments().iter().filter(|segment| segment.p_type.get(LE) == elf::PT_LOAD);
        loads.any(|segment| offset.wrapping_sub(segment.p_vaddr.get(LE)) < segment.p_memsz.get(LE))
    }

    /// From its first segment to the end of its last.
    pub fn range(&self) -> Range<u64> {
        let loads = self.segments().iter().filter(|segment| segment.p_type.get(LE) == elf::PT_LOAD);
        let ends =
            loads.flat_map(|load| [0, load.p_memsz.get(LE)].map(|end| load.p_vaddr.get(LE) + end));
        let [start, end] = [ends.clone().min(), ends.max()]
            .map(|end| self.0.dlpi_addr.wrapping_add(end.unwrap_or(0)));
        start..end
    }

    /// Offers `choose` each symbol that the object reaches through its global offset table, with where that leads
    /// now. It may give another address for it.
    ///
    /// # Safety
    /// The object must be relocated, and each new address must serve as the symbol would.
    pub unsafe fn redirect(&self, mut choose: impl FnMut(&str, usize) -> Option<usize>) {
        // SAFETY: it takes no pointer.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
        let (bias, Some(dynamic)) = (self.0.dlpi_addr, self.dynamic()) else { return };
        // The loader protects the pages that end within this segment.
        let protected = self
            .segments()
            .iter()
            .find(|segment| segment.p_type.get(LE) == elf::PT_GNU_RELRO)
            .map_or(0..0, |segment| {
                let start = bias.wrapping_add(segment.p_vaddr.get(LE));
                start / page..(start + segment.p_memsz.get(LE)) / page
            });
        for (name, address) in
            dynamic.slots().map(|(name, address)| (name, bias.wrapping_add(address)))
        {
            // SAFETY: the loader has written this aligned word, and we write it only while its page allows that.
            unsafe {
                let slot = AtomicUsize::from_ptr(address as *mut usize);
                let Some(target) = choose(name, (address as *const usize).read_volatile()) else {
                    continue;
                };
                let protect = |access| {
                    !protected.contains(&(address / page))
                        || libc::mprotect(
                            (address / page * page) as *mut c_void,
                            page as usize,
                            access,
                        ) == 0
                };
                if protect(libc::PROT_READ | libc::PROT_WRITE) {
                    slot.store(target, Release);
                    protect(libc::PROT_READ);
                }
            }
        }
    }

    /// The size of each thread's copy of the object's thread-local data.
    pub fn thread_local_bytes(&self) -> usize {
        let block = self.segments().iter().find(|segment| segment.p_type.get(LE) == elf::PT_TLS);
        block.map_or(0, |block| (block.p_memsz.get(LE) + block.p_align.get(LE)) as usize)
    }

    fn segments(&self) -> &'a [Segment] {
        // SAFETY: the loader describes `dlpi_phnum` program headers, whose layout `Segment` has.
        unsafe { std::slice::from_raw_parts(self.0.dlpi_phdr.cast(), self.0.dlpi_phnum.into()) }
    }
}

/// Calls `visit` for each object in load order. None is unloaded meanwhile.
pub fn for_each_loaded_object(mut visit: impl FnMut(LoadedObject)) {
    walk(&mut |object| {
        visit(object);
        ControlFlow::Continue(())
    });
}

/// The file that holds `address`, and the address that it has there.
pub fn locate(address: usize) -> Option<(PathBuf, u64)> {
    let mut found = None;
    for_each_loaded_object(|object| {
        if object.contains(address) {
            // SAFETY: the loader gives every object a terminated name.
            let name = unsafe { CStr::from_ptr(object.0.dlpi_name) }.to_bytes();
            let path = PathBuf::from(OsStr::from_bytes(if name.is_empty() {
                b"/proc/self/exe"
            } else {
                name
            }));
            found = Some((
                path.canonicalize().unwrap_or(path),
                (address as u64).wrapping_sub(object.0.dlpi_addr),
            ));
        }
    });
    found
}

/// How many objects have ever been loaded.
pub fn load_count() -> u64 {
    let mut count = 0;
    walk(&mut |object| {
        count = object.0.dlpi_adds;
        ControlFlow::Break(())
    });
    count
}

type Visitor<'a> = &'a mut dyn FnMut(LoadedObject) -> ControlFlow<()>;

fn walk(mut visit: Visitor) {
    unsafe extern "C" fn step(
        info: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid description, and the pointer that `walk` gave it.
        let (info, visit) = unsafe { (&*info, &mut *visit.cast::<Visitor>()) };
        visit(LoadedObject(info)).is_break().into()
    }
    // SAFETY: `visit` outlives the call, and `step` reads it as the type that it is.
    unsafe { libc::dl_iterate_phdr(Some(step), (&raw mut visit).cast()) };
}
