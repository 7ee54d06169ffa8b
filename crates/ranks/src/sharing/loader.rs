//! Loading a rank as the kernel would load a program, with a dynamic loader and a C library of its own.
//!
//! The loader is run as a command, with the program as its argument. It maps everything else itself, and
//! we put each mapping after the last, so that a rank's image is one range of addresses.

use std::ffi::c_int;
use std::fs::{self, File};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{io, ptr};

use libc::{
    MAP_ANONYMOUS, MAP_FIXED, MAP_FIXED_NOREPLACE, MAP_NORESERVE, MAP_PRIVATE, PROT_EXEC,
    PROT_READ, PROT_WRITE,
};
use raddle_binaries::{ElfFile, Layout};
use raddle_rank_link::{AT_ENGINE, Reply, ask};
use rustix::process::{Resource, getrlimit};

use super::cpu::{self, PAGE};
use super::thread::{EngineThread, TICK, Yield};
use crate::{Program, RANK_VARIABLES};

/// A thread id that no thread has, for a rank that has no process yet.
const NO_THREAD: isize = 0x3fff_0000;
/// What stands for an unlimited stack. Ranks' addresses must add up to less than all there are.
const LARGEST_STACK: u64 = 256 << 20;
/// What `malloc` first maps when the break cannot grow. It ends the image, where it needs no page table of
/// its own.
pub(super) const FIRST_HEAP: usize = 1 << 20;
const RANK_DIGITS: usize = 11;

/// A rank whose libraries are loaded, and have not begun to run.
#[derive(Clone)]
pub(super) struct Image {
    /// It starts with the stack.
    pub(super) range: Range<usize>,
    pub(super) stack: usize,
    pub(super) thread_pointer: usize,
    /// From the start of raddle's library to its seat, which lies after its code.
    pub(super) library: Range<usize>,
    /// What the C library gave to `set_tid_address` and `set_robust_list`.
    pub(super) thread_id: usize,
    pub(super) robust_list: usize,
    /// The values of the variables that hold the rank's number.
    pub(super) numbers: [usize; 2],
    /// The end of the stack and of the loader's own segments.
    pub(super) loader_end: usize,
}

impl Image {
    pub(super) fn moved_to(&self, start: usize) -> Self {
        let moved = |address: usize| address - self.range.start + start;
        Self {
            range: start..moved(self.range.end),
            stack: moved(self.stack),
            thread_pointer: moved(self.thread_pointer),
            library: moved(self.library.start)..moved(self.library.end),
            thread_id: moved(self.thread_id),
            robust_list: moved(self.robust_list),
            numbers: self.numbers.map(moved),
            loader_end: moved(self.loader_end),
        }
    }

    pub(super) fn set_number(&self, rank: u32) {
        let digits = format!("{rank}\0");
        for value in self.numbers {
            // SAFETY: the value is on the rank's stack, with room for any number.
            unsafe { ptr::copy(digits.as_ptr(), value as *mut u8, digits.len()) };
        }
    }
}

pub(super) struct Loader {
    file: File,
    layout: Layout,
    stack_bytes: usize,
    /// The texts for the top of the stack: the rank's variables, the arguments and the environment.
    texts: Vec<Vec<u8>>,
    argument_count: usize,
    /// What the program's path is replaced with once it is loaded.
    name: Vec<u8>,
    auxiliary: Vec<[usize; 2]>,
}

impl Loader {
    pub(super) fn new(program: &Program, interpreter: &Path) -> io::Result<Self> {
        let layout = ElfFile::open(interpreter).ok().and_then(|file| file.layout());
        let layout = layout.ok_or_else(|| io::Error::other("its dynamic loader cannot be read"))?;
        let name = [program.arguments[0].as_bytes(), b"\0"].concat();
        // `$ORIGIN` is where the file really is.
        let mut path = program.path.canonicalize()?.as_os_str().as_bytes().to_vec();
        path.resize(path.len().max(name.len()), 0);
        let mut texts: Vec<Vec<u8>> = RANK_VARIABLES
            .iter()
            .map(|name| format!("{name}={}", "0".repeat(RANK_DIGITS)).into())
            .collect();
        texts.extend([interpreter.as_os_str().as_bytes().to_vec(), path]);
        texts.extend(program.arguments[1..].iter().map(|argument| argument.as_bytes().to_vec()));
        texts.extend(
            program
                .environment
                .iter()
                .map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat()),
        );
        texts.iter_mut().for_each(|text| text.push(0));

        let ours = fs::read("/proc/self/auxv")?;
        let words =
            ours.as_chunks().0.iter().map(|&word| usize::from_ne_bytes(word)).collect::<Vec<_>>();
        let limit =
            getrlimit(Resource::Stack).current.unwrap_or(LARGEST_STACK).min(LARGEST_STACK) as usize;
        Ok(Self {
            file: File::open(interpreter)?,
            layout,
            stack_bytes: (limit + texts.iter().map(|text| text.len() + 8).sum::<usize>() + PAGE)
                .next_multiple_of(PAGE),
            texts,
            argument_count: program.arguments.len() + 1,
            name,
            auxiliary: words
                .as_chunks()
                .0
                .iter()
                .copied()
                .take_while(|entry| entry[0] != 0)
                .collect(),
        })
    }

    /// The addresses from `start` on must be free.
    pub(super) fn load(&self, thread: &EngineThread, start: usize) -> io::Result<Image> {
        let anonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
        let base = start + self.stack_bytes;
        let last = self.layout.loads.last().ok_or(io::ErrorKind::InvalidData)?;
        let loader_end = (base + last.address + last.memory_bytes).next_multiple_of(PAGE);
        // SAFETY: the first mapping replaces nothing, and the rest lies within it.
        let (stack, texts) = unsafe {
            map(start..loader_end, PROT_READ | PROT_WRITE, anonymous, -1, 0)?;
            self.map_segments(base)?;
            self.fill_stack(base, thread)
        };
        let mut image = Image {
            range: start..loader_end,
            stack,
            thread_pointer: 0,
            library: 0..0,
            thread_id: 0,
            robust_list: 0,
            numbers: [0, 1].map(|index| texts[index] + RANK_VARIABLES[index].len() + 1),
            loader_end,
        };
        loop {
            // SAFETY: the stack is as `fill_stack` or the last yield left it.
            let (stack, outcome) =
                unsafe { thread.enter(image.stack, image.thread_pointer, &Reply::default()) };
            image.stack = stack;
            match outcome {
                Yield::Call(&[asked, seat, library]) if asked % ask::ABI == ask::BORN => {
                    image.library = library as usize..seat as usize;
                    let heap = image.range.end..image.range.end + FIRST_HEAP;
                    // SAFETY: it replaces nothing.
                    unsafe { map(heap.clone(), PROT_READ | PROT_WRITE, anonymous, -1, 0)? };
                    image.range.end = heap.end;
                    // SAFETY: the path has room for the name.
                    unsafe { ptr::copy(self.name.as_ptr(), texts[3] as *mut u8, self.name.len()) };
                    return Ok(image);
                }
                Yield::Trap(TICK, _) => {}
                Yield::Trap(libc::SIGSYS, context) => {
                    let (number, arguments) = cpu::stopped_call(context);
                    cpu::set_result(context, self.serve(&mut image, number, arguments)?);
                }
                _ => return Err(io::Error::other("its dynamic loader crashed")),
            }
        }
    }

    /// Makes a system call for the loader.
    fn serve(
        &self,
        image: &mut Image,
        number: i64,
        mut arguments: [usize; 6],
    ) -> io::Result<isize> {
        match (number, arguments) {
            (libc::SYS_mmap, [_, bytes, _, flags, ..]) if flags as c_int & MAP_FIXED == 0 => {
                (arguments[0], arguments[3]) =
                    (image.range.end, flags | MAP_FIXED_NOREPLACE as usize);
                image.range.end += bytes.next_multiple_of(PAGE);
            }
            (libc::SYS_mprotect, [_, _, access, ..])
                if access as c_int & libc::PROT_GROWSDOWN != 0 =>
            {
                arguments[..3].copy_from_slice(&[
                    image.range.start,
                    self.stack_bytes,
                    access & !libc::PROT_GROWSDOWN as usize,
                ]);
            }
            (libc::SYS_arch_prctl, [cpu::ARCH_SET_FS, pointer, ..]) => {
                image.thread_pointer = pointer;
                return Ok(0);
            }
            (libc::SYS_set_tid_address, [address, ..]) => {
                image.thread_id = address;
                return Ok(NO_THREAD);
            }
            (libc::SYS_set_robust_list, [address, ..]) => {
                image.robust_list = address;
                return Ok(0);
            }
            (libc::SYS_rseq | libc::SYS_arch_prctl, _) => return Ok(-libc::ENOSYS as isize),
            (
                libc::SYS_mmap
                | libc::SYS_mprotect
                | libc::SYS_openat
                | libc::SYS_read
                | libc::SYS_pread64
                | libc::SYS_lseek
                | libc::SYS_close
                | libc::SYS_access
                | libc::SYS_stat
                | libc::SYS_fstat
                | libc::SYS_newfstatat
                | libc::SYS_getcwd
                | libc::SYS_readlink
                | libc::SYS_prlimit64,
                _,
            ) => {}
            (libc::SYS_write | libc::SYS_writev, _) => {
                return Err(io::Error::other("its dynamic loader has a complaint"));
            }
            _ => {
                return Err(io::Error::other(format!(
                    "a library makes system call {number} too early"
                )));
            }
        }
        // SAFETY: the loader reads files, and maps them over its own ranges only.
        Ok(unsafe { cpu::system_call(number, arguments) })
    }

    /// # Safety
    /// Writable zeros that nothing uses must be mapped from `base` to the end of the last segment.
    unsafe fn map_segments(&self, base: usize) -> io::Result<()> {
        for load in &self.layout.loads {
            let access = PROT_READ
                | if load.is_writable { PROT_WRITE } else { 0 }
                | if load.is_executable { PROT_EXEC } else { 0 };
            let (start, end) = (base + load.address, base + load.address + load.file_bytes);
            let pages = start - start % PAGE..end.next_multiple_of(PAGE);
            // SAFETY: the caller has mapped zeros over all the segments. Those past the file's part of
            // the last page must be put back.
            unsafe {
                map(
                    pages.clone(),
                    access,
                    MAP_PRIVATE | MAP_FIXED,
                    self.file.as_raw_fd(),
                    load.offset - start % PAGE,
                )?;
                if load.memory_bytes > load.file_bytes {
                    ptr::write_bytes(end as *mut u8, 0, pages.end - end);
                }
            }
        }
        Ok(())
    }

    /// Lays the stack out below the loader at `base`, as the System V ABI says. Returns the stack
    /// pointer to switch to, and the address of each text.
    ///
    /// # Safety
    /// The `stack_bytes` below `base` must be writable, and unused.
    unsafe fn fill_stack(&self, base: usize, thread: &EngineThread) -> (usize, Vec<usize>) {
        let all = self.texts.concat();
        let first_text = base - all.len();
        let place =
            |next: &mut usize, text: &Vec<u8>| Some(std::mem::replace(next, *next + text.len()));
        let texts: Vec<usize> = self.texts.iter().scan(first_text, place).collect();
        let (numbers, rest) = texts.split_at(RANK_VARIABLES.len());
        let (arguments, environment) = rest.split_at(self.argument_count);
        let entry = base + self.layout.entry;
        let auxiliary = self.auxiliary.iter().flat_map(|&[key, ours]| {
            let value = match key as u64 {
                libc::AT_PHDR => base + self.layout.headers_offset,
                libc::AT_PHNUM => self.layout.headers,
                libc::AT_ENTRY => entry,
                libc::AT_BASE => 0,
                libc::AT_EXECFN => arguments[1],
                _ => ours,
            };
            [key, value]
        });
        let mut words = vec![cpu::start_program as *const () as usize, entry, arguments.len()];
        words.extend([arguments, &[0], environment, numbers, &[0]].concat());
        words.extend(auxiliary.chain([AT_ENGINE as usize, thread.other_stack() as usize, 0, 0]));
        let stack = (first_text - 8 * words.len()) & !15;
        // SAFETY: the stack was sized for these.
        unsafe {
            ptr::copy(all.as_ptr(), first_text as *mut u8, all.len());
            ptr::copy(words.as_ptr(), stack as *mut usize, words.len());
        }
        (stack, texts)
    }
}

/// # Safety
/// With `MAP_FIXED`, nothing of Rust's may be in the range.
pub(super) unsafe fn map(
    range: Range<usize>,
    access: c_int,
    flags: c_int,
    file: c_int,
    offset: usize,
) -> io::Result<()> {
    // SAFETY: the caller vouches for the range.
    let start =
        unsafe { libc::mmap(range.start as _, range.len(), access, flags, file, offset as _) };
    if start as usize == range.start { Ok(()) } else { Err(io::Error::last_os_error()) }
}
