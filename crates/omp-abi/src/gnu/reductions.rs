//! Task reductions. The runtime only provides each thread's zeroed copies and finds them again; the
//! program initialises and combines them.

use std::alloc::Layout;

use raddle_omp::allocators::{self, DEFAULT_MEMORY, allocate_or_stop};
use raddle_omp::tool::{Sync, Work};
use raddle_omp::{Dialect, Member, Reduction, message};

/// The array in which the compiler describes a construct's reductions, up to its items.
#[repr(C)]
pub(super) struct Descriptor {
    items: usize,
    /// The size of one thread's copies.
    stride: usize,
    /// Their alignment on the way in.
    copies: usize,
    allocator: usize,
    next: *mut Descriptor,
    unused: usize,
    end: usize,
}

#[repr(C)]
struct Item {
    original: usize,
    offset: usize,
    unused: usize,
}

/// A list of descriptors, which lives until its construct ends. It may be empty.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Reductions(*mut Descriptor);

impl Reductions {
    pub(super) fn is_empty(self) -> bool {
        self.0.is_null()
    }

    fn descriptors(self) -> impl Iterator<Item = *mut Descriptor> {
        let known = |descriptor: *mut Descriptor| {
            Some(descriptor).filter(|descriptor| !descriptor.is_null())
        };
        // SAFETY: the list is as the compiler made it.
        let next = move |&descriptor: &*mut Descriptor| known(unsafe { (*descriptor).next });
        std::iter::successors(known(self.0), next)
    }

    fn layouts(self, member: &Member) -> impl Iterator<Item = (*mut Descriptor, Layout)> {
        let members = member.team_size() as usize;
        self.descriptors().map(move |descriptor| {
            // SAFETY: as above.
            let Descriptor { stride, copies, .. } = unsafe { descriptor.read() };
            (descriptor, Layout::from_size_align(stride * members, copies).expect("the compiler's"))
        })
    }

    /// Gives each descriptor the zeroed memory that `allocate` returns.
    fn provide(self, member: &Member, mut allocate: impl FnMut(Layout) -> usize) {
        for (descriptor, layout) in self.layouts(member) {
            let copies = allocate(layout);
            // SAFETY: these fields are the runtime's to fill.
            unsafe { ((*descriptor).copies, (*descriptor).end) = (copies, copies + layout.size()) };
        }
    }

    pub(super) fn allocate(self, member: &Member) {
        self.provide(member, |layout| {
            let size = layout.size().max(1);
            // SAFETY: the allocator is a predefined one.
            unsafe { allocate_or_stop(DEFAULT_MEMORY, size, layout.align(), true) as usize }
        });
    }

    /// Begins a group that has these reductions.
    pub(super) fn begin_implicit_group(self, member: &Member) {
        member.begin_group(true).reduction.set(Some(self.handle()));
    }

    /// For a worksharing construct, whose members each have descriptors of their own. Returns
    /// `extra_bytes` more of shared, zeroed memory.
    pub(super) fn share(self, member: &Member, extra_bytes: usize, is_for_loop: bool) -> usize {
        let bytes: usize =
            self.layouts(member).map(|(_, layout)| layout.size() + layout.align()).sum();
        let start = member.shared_scratch(extra_bytes + bytes, is_for_loop) as usize;
        let mut used = start + extra_bytes;
        self.provide(member, |layout| {
            used = used.next_multiple_of(layout.align()) + layout.size();
            used - layout.size()
        });
        if !self.is_empty() {
            self.begin_implicit_group(member);
        }
        start
    }

    fn handle(self) -> Reduction {
        Reduction { dialect: Dialect::Gnu, address: self.0 as usize }
    }

    /// Thread `index`'s copy and the original of `address`, which is either an original or a copy.
    fn find(self, address: usize, index: usize) -> Option<(usize, usize)> {
        self.descriptors().find_map(|descriptor| {
            // SAFETY: the items follow the descriptor.
            let (Descriptor { stride, copies, end, .. }, items) = unsafe {
                (
                    descriptor.read(),
                    std::slice::from_raw_parts(
                        descriptor.add(1).cast::<Item>(),
                        (*descriptor).items,
                    ),
                )
            };
            let of_original =
                items.iter().find(|item| item.original == address).map(|item| item.offset);
            let offset = of_original.or_else(|| {
                (copies..end).contains(&address).then(|| (address - copies) % stride)
            })?;
            let original =
                items.iter().find(|item| item.offset == offset).map_or(0, |item| item.original);
            Some((copies + index * stride + offset, original))
        })
    }
}

#[unsafe(no_mangle)]
pub(super) extern "C" fn GOMP_taskgroup_reduction_register(reductions: Reductions) {
    let member = Member::current();
    reductions.allocate(member);
    if let Some(group) = member.groups().next() {
        group.reduction.set(Some(reductions.handle()));
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn GOMP_taskgroup_reduction_unregister(reductions: Reductions) {
    // SAFETY: `Reductions::allocate` made the copies, and the program has combined them.
    reductions
        .descriptors()
        .for_each(|descriptor| unsafe { allocators::free((*descriptor).copies as _) });
}

/// Replaces `count` addresses by the caller's copies, and appends the originals of the first few.
#[unsafe(no_mangle)]
unsafe extern "C" fn GOMP_task_reduction_remap(
    count: usize,
    originals: usize,
    addresses: *mut usize,
) {
    let member = Member::current();
    // SAFETY: the array has room for both.
    let addresses = unsafe { std::slice::from_raw_parts_mut(addresses, count + originals) };
    for item in 0..count {
        let found = member
            .reductions(Dialect::Gnu)
            .find_map(|list| Reductions(list as _).find(addresses[item], member.index() as usize));
        let (copy, original) = found.unwrap_or_else(|| message::stop(1, crate::NO_REDUCTION));
        addresses[item] = copy;
        if item < originals {
            addresses[count + item] = original;
        }
    }
}

extern "C" fn end_workshare_reductions(is_cancelled: bool) {
    let member = Member::current();
    member.end_group();
    if !is_cancelled {
        member.barrier(Sync::Implementation);
    }
}

extern "C" fn begin_scope(reductions: Reductions) {
    Member::current().begin_work(|| (Work::Scope, 1));
    reductions.share(Member::current(), 0, false);
}

located! {
    end_workshare_reductions => GOMP_workshare_task_reduction_unregister;
    begin_scope => GOMP_scope_start;
}
