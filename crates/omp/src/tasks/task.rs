//! A task in memory: one line of header, then the compiler's payload.

use std::alloc::{self, Layout};
use std::cell::{Cell, RefCell};
use std::ops::{BitAnd, BitOr};
use std::ptr;

use raddle_omp_sync::Tally;

use super::events::Event;
use super::pool::{self, Pool};
use super::{CHILD, Group, SUBTREE};
use crate::tool::TaskRecord;
use crate::{Icvs, Member, message};

const HEADER: usize = size_of::<Task>();
const _: () = assert!(HEADER == 64);

/// Takes the payload twice, or with [`Traits::TAKES_THREAD_ID`] that id and the payload.
pub type Entry = unsafe extern "C" fn(usize, *mut u8);

/// The bits above the low 16 only matter to tools, and are not kept in the header.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Traits(u32);

impl Traits {
    pub const NONE: Self = Self(0);
    pub const FINAL: Self = Self(1);
    pub const UNDEFERRED: Self = Self(1 << 1);
    pub const TAKES_THREAD_ID: Self = Self(1 << 2);
    /// The program made the payload with code of its own, and undoes that in the task's body.
    pub const CONSTRUCTED: Self = Self(1 << 3);
    /// Its parent began its group.
    pub(crate) const GROUP_ROOT: Self = Self(1 << 4);
    /// Its parent no longer counts it as a child.
    pub(crate) const DISOWNED: Self = Self(1 << 5);
    /// `edges` is a step of a recorded graph, not a gate.
    pub(crate) const STEP: Self = Self(1 << 6);
    /// A step that its parent does not count at all, since a later one stands for it.
    pub(crate) const UNCOUNTED: Self = Self(1 << 7);
    /// Its entry has another part to run.
    pub(crate) const RESUMED: Self = Self(1 << 8);
    /// Its control variables differ from those that its region began with.
    pub(crate) const OWN_ICVS: Self = Self(1 << 9);
    /// There is a tool, or cancellation is on.
    pub(crate) const WATCHED: Self = Self(1 << 10);
    pub(crate) const RECORDED: Self = Self(1 << 11);
    /// Its team has one thread.
    pub(crate) const ALONE: Self = Self(1 << 12);
    pub(crate) const HAS_EXTRA: Self = Self(1 << 13);
    /// It is too large for the pool, or too strictly aligned.
    const OUTSIZED: Self = Self(1 << 14);
    /// It stands for a `taskwait` with dependences.
    pub(crate) const TASKWAIT: Self = Self(1 << 15);
    pub const UNTIED: Self = Self(1 << 16);
    pub const MERGEABLE: Self = Self(1 << 17);
    pub const TARGET: Self = Self(1 << 18);
    /// It has no body of the program's.
    pub(crate) const EMPTY: Self = Self(1 << 19);

    #[inline]
    pub(crate) fn has(self, any: Self) -> bool {
        self.0 & any.0 != 0
    }

    #[inline]
    pub fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::NONE }
    }

    #[inline]
    pub(crate) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl BitOr for Traits {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Traits {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// Cells belong to its creator until it is submitted, and then to the thread that takes it. Others
/// use its line of parents while they hold one of its descendants; see `ancestry`.
///
/// References are `'static` for convenience. A task lives until it and its descendants have
/// finished, so a parent outlives its children.
#[repr(C, align(64))]
pub struct Task {
    pub(crate) entry: Cell<Entry>,
    pub(crate) parent: Cell<Option<&'static Task>>,
    pub(crate) group: Cell<Option<&'static Group>>,
    extra: Cell<Option<&'static Extra>>,
    /// The address of its gate or step, or zero.
    pub(crate) edges: Cell<usize>,
    pub(crate) offspring: Tally,
    pub(crate) payload_bytes: Cell<u32>,
    /// Its creator's pulse when it was submitted.
    pub(crate) birth: Cell<u32>,
    pub(crate) depth: Cell<u32>,
    traits: Cell<u16>,
    /// The member that runs its parent.
    pub(crate) creator: Cell<u16>,
}

/// What few tasks need.
#[derive(Default)]
pub(crate) struct Extra {
    pub(crate) record: TaskRecord,
    pub(crate) priority: Cell<u32>,
    pub(crate) note: Cell<u32>,
    pub(crate) destructor: Cell<Option<Entry>>,
    pub(crate) icvs: Cell<Option<Box<Icvs>>>,
    pub(crate) event: Event,
    /// The addresses of its `mutexinoutset` dependences.
    pub(crate) exclusions: RefCell<Vec<usize>>,
}

const EXTRA_SHELF: usize = pool::shelf_for(size_of::<Extra>());

/// Where a task belongs.
#[derive(Clone, Copy)]
pub(crate) struct Lineage {
    pub(crate) parent: Option<&'static Task>,
    pub(crate) group: Option<&'static Group>,
    pub(crate) depth: u32,
    pub(crate) creator: u16,
}

pub(crate) extern "C" fn do_nothing(_: usize, _: *mut u8) {}

impl Task {
    #[inline(always)]
    fn header(entry: Entry, payload_bytes: u32, traits: Traits, lineage: Lineage) -> Self {
        Self {
            entry: entry.into(),
            parent: lineage.parent.into(),
            group: lineage.group.into(),
            extra: Cell::new(None),
            edges: Cell::new(0),
            offspring: Tally::default(),
            payload_bytes: payload_bytes.into(),
            birth: Cell::new(0),
            depth: lineage.depth.into(),
            traits: Cell::new(traits.0 as u16),
            creator: lineage.creator.into(),
        }
    }

    pub(crate) fn implicit() -> Self {
        let lineage = Lineage { parent: None, group: None, depth: 0, creator: 0 };
        Self::header(do_nothing, 0, Traits::NONE, lineage)
    }

    #[inline(always)]
    pub(crate) fn allocate(
        pool: &Pool,
        entry: Entry,
        payload: Layout,
        mut traits: Traits,
        lineage: Lineage,
    ) -> &'static Self {
        let address = if payload.size() <= pool::LARGEST - HEADER && payload.align() <= HEADER {
            pool.take_for(HEADER + payload.size())
        } else {
            traits = traits | Traits::OUTSIZED;
            allocate_outsized(payload)
        };
        // SAFETY: the block is ours, aligned, and has room for a header.
        unsafe {
            (address as *mut Self).write(Self::header(
                entry,
                payload.size() as u32,
                traits,
                lineage,
            ));
            &*(address as *const Self)
        }
    }

    /// # Safety
    /// Nobody may use the task afterwards.
    #[inline(always)]
    pub(crate) unsafe fn free(&self, pool: &Pool) {
        if self.traits().has(Traits::HAS_EXTRA | Traits::OUTSIZED) {
            // SAFETY: our caller gave the task up.
            unsafe { self.free_unusual(pool) }
        } else {
            pool.give_for(HEADER + self.payload_bytes.get() as usize, self.address());
        }
    }

    #[inline(never)]
    unsafe fn free_unusual(&self, pool: &Pool) {
        // SAFETY: the task owns its extra, and `allocate_outsized` left the layout before the header.
        unsafe {
            if let Some(extra) = self.extra.take().map(ptr::from_ref) {
                (extra.expose_provenance() as *mut Extra).drop_in_place();
                pool.give(EXTRA_SHELF, extra.addr());
            }
            if self.traits().has(Traits::OUTSIZED) {
                let layout = self.outsized_layout();
                alloc::dealloc(self.payload().sub(2 * layout.align()), layout);
            } else {
                self.set_traits(Traits::NONE);
                self.free(pool);
            }
        }
    }

    fn outsized_layout(&self) -> Layout {
        // SAFETY: only outsized tasks get here.
        unsafe { (self.address() as *const Layout).sub(1).read() }
    }

    #[inline]
    pub(crate) fn address(&self) -> usize {
        ptr::from_ref(self) as usize
    }

    /// # Safety
    /// The address must be that of a live task.
    #[inline]
    pub(crate) unsafe fn at(address: usize) -> &'static Self {
        // SAFETY: our caller vouches for it.
        unsafe { &*(address as *const Self) }
    }

    #[inline]
    pub fn payload(&self) -> *mut u8 {
        (self.address() + HEADER) as *mut u8
    }

    pub(crate) fn payload_layout(&self) -> Layout {
        let is_outsized = self.traits().has(Traits::OUTSIZED);
        let alignment = if is_outsized { self.outsized_layout().align() } else { HEADER };
        Layout::from_size_align(self.payload_bytes.get() as usize, alignment)
            .expect("it was allocated")
    }

    /// # Safety
    /// The pointer must be the payload of a live task.
    #[inline]
    pub unsafe fn of_payload(payload: *mut u8) -> &'static Self {
        // SAFETY: the header is right before the payload.
        unsafe { Self::at(payload as usize - HEADER) }
    }

    /// Fills the payload.
    ///
    /// # Safety
    /// `source` must have as many bytes, and the task must not have been submitted.
    #[inline(always)]
    pub unsafe fn copy_payload(&self, source: *const u8) {
        let (bytes, target) = (self.payload_bytes.get() as usize, self.payload());
        // SAFETY: both have `bytes`. The compiler has just written the source a field at a time, and
        // wider loads, as `memcpy` makes, would wait for those stores to reach the cache.
        unsafe {
            if bytes <= 64 && bytes.is_multiple_of(4) && source.cast::<u32>().is_aligned() {
                for word in 0..bytes / 4 {
                    target
                        .cast::<u32>()
                        .add(word)
                        .write(source.cast::<u32>().add(word).read_volatile());
                }
            } else {
                target.copy_from_nonoverlapping(source, bytes);
            }
        }
    }

    pub(crate) fn entry(&self) -> Entry {
        self.entry.get()
    }

    #[inline]
    pub(crate) fn traits(&self) -> Traits {
        Traits(self.traits.get().into())
    }

    #[inline]
    pub(crate) fn set_traits(&self, traits: Traits) {
        self.traits.set(traits.0 as u16);
    }

    #[inline]
    pub fn add_traits(&self, traits: Traits) {
        self.set_traits(self.traits() | traits);
    }

    #[inline]
    pub(crate) fn lineage(&self) -> Lineage {
        Lineage {
            parent: self.parent.get(),
            group: self.group.get(),
            depth: self.depth.get(),
            creator: self.creator.get(),
        }
    }

    /// What its parent's count still has of it.
    #[inline]
    pub(crate) fn weight(&self) -> u64 {
        match self.traits() {
            traits if !traits.has(Traits::UNCOUNTED | Traits::DISOWNED) => CHILD + SUBTREE,
            traits if traits.has(Traits::DISOWNED) => SUBTREE,
            _ => 0,
        }
    }

    #[inline]
    pub(crate) fn is_child_of(&self, other: &Self) -> bool {
        self.parent.get().is_some_and(|parent| ptr::eq(parent, other))
    }

    #[inline]
    pub(crate) fn extra(&self) -> Option<&'static Extra> {
        self.extra.get()
    }

    pub(crate) fn attach(&self, extra: &'static Extra) {
        self.extra.set(Some(extra));
        self.add_traits(Traits::HAS_EXTRA);
    }

    /// For its creator, before it is submitted.
    pub(crate) fn extend(&self) -> &'static Extra {
        self.extra().unwrap_or_else(|| {
            let extra = Pool::current().take(EXTRA_SHELF) as *mut Extra;
            // SAFETY: the block is ours, aligned, and large enough.
            let extra = unsafe {
                extra.write(Extra::default());
                &*extra
            };
            self.attach(extra);
            extra
        })
    }

    /// A word that the ABI keeps from allocation to submission. It starts as zero.
    #[inline]
    pub fn note(&self) -> u32 {
        self.extra().map_or(0, |extra| extra.note.get())
    }

    pub fn set_note(&self, note: u32) {
        self.extend().note.set(note);
    }

    #[inline]
    pub(crate) fn priority(&self) -> u32 {
        self.extra().map_or(0, |extra| extra.priority.get())
    }

    pub fn set_priority(&self, priority: i32) {
        let limit = crate::Runtime::get().settings.max_task_priority;
        if let priority @ 1.. = limit.min(priority.max(0) as u32) {
            self.extend().priority.set(priority);
        }
    }

    /// It is called like the entry, after it, or instead of it if the task is cancelled.
    pub fn set_destructor(&self, destructor: Entry) {
        self.extend().destructor.set(Some(destructor));
    }
}

/// Returns the address for the header, and leaves the block's layout before it.
#[cold]
fn allocate_outsized(payload: Layout) -> usize {
    let alignment = payload.align().max(HEADER);
    let layout = u32::try_from(payload.size())
        .ok()
        .and_then(|_| Layout::from_size_align(2 * alignment + payload.size(), alignment).ok())
        .unwrap_or_else(|| message::stop(1, "a task has more than 4 GiB of private data"));
    Member::current().expect_large_tasks(payload.size() as u32);
    let header = pool::allocate(layout) + 2 * alignment - HEADER;
    // SAFETY: at least a header's size of the block lies before the header.
    unsafe { (header as *mut Layout).sub(1).write(layout) };
    header
}
