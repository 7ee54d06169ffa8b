//! `task` and `taskloop`. The program asks for a task, fills it in, and then submits it.

use std::alloc::Layout;

use raddle_omp::tool::Call;
use raddle_omp::{
    Access, Dependence, Dialect, Entry, Grain, Intent, Member, Task, Traits, fulfill_event,
};

use super::Location;
use super::loops::iterations;

/// The bits of `kmp_tasking_flags_t`.
mod flag {
    pub const TIED: u32 = 1;
    pub const FINAL: u32 = 1 << 1;
    pub const MERGEABLE: u32 = 1 << 2;
    pub const DESTRUCTORS: u32 = 1 << 3;
    pub const PROXY: u32 = 1 << 4;
    pub const PRIORITY: u32 = 1 << 5;
}

/// `kmp_task_t`, the start of a payload. The private variables follow, and then the pointers to the
/// shared ones. The last two fields are there only if the flags say so.
#[repr(C)]
struct Head {
    shared: *mut u8,
    entry: Entry,
    part: i32,
    destructor: Option<Entry>,
    priority: i32,
}

/// `kmp_depend_info_t`.
#[repr(C)]
struct DependInfo {
    address: usize,
    length: usize,
    flags: u8,
}

/// Constructs the private variables of a part of a taskloop, and says whether it is the last.
type Duplicator = unsafe extern "C" fn(*mut Head, *mut Head, i32);

#[inline(always)]
fn new_task(
    flags: u32,
    bytes: usize,
    shared_bytes: usize,
    entry: Entry,
    traits: Traits,
) -> *mut Head {
    let (member, shared_offset) = (Member::current(), bytes.next_multiple_of(size_of::<usize>()));
    let traits = traits
        | Traits::TAKES_THREAD_ID
        | Traits::FINAL.when(flags & flag::FINAL != 0)
        | Traits::UNTIED.when(flags & flag::TIED == 0)
        | Traits::MERGEABLE.when(flags & flag::MERGEABLE != 0);
    // SAFETY: the sizes are those of types. The payload has at least the first three fields.
    unsafe {
        let layout =
            Layout::from_size_align_unchecked(shared_offset + shared_bytes, align_of::<Task>());
        let task = member.new_task(entry, layout, traits);
        if flags & (flag::DESTRUCTORS | flag::PRIORITY | flag::PROXY) != 0 {
            task.set_note(flags);
        }
        let head = task.payload().cast::<Head>();
        (*head).shared = if shared_bytes == 0 {
            std::ptr::null_mut()
        } else {
            task.payload().add(shared_offset)
        };
        ((*head).entry, (*head).part) = (entry, 0);
        head
    }
}

extern "C" fn allocate(
    _: Location,
    _: i32,
    flags: u32,
    bytes: usize,
    shared_bytes: usize,
    entry: Entry,
) -> *mut Head {
    new_task(flags, bytes, shared_bytes, entry, Traits::NONE)
}

extern "C" fn allocate_target(
    _: Location,
    _: i32,
    flags: u32,
    bytes: usize,
    shared_bytes: usize,
    entry: Entry,
) -> *mut Head {
    new_task(flags, bytes, shared_bytes, entry, Traits::TARGET)
}

/// The task of `head`, with the clauses that the program has filled in since it was allocated.
#[inline(always)]
unsafe fn filled(head: *mut Head) -> &'static Task {
    #[cold]
    unsafe fn apply_clauses(task: &Task, head: *mut Head) {
        let has = |flag| task.note() & flag != 0;
        // SAFETY: each field is there if its flag is.
        unsafe {
            if has(flag::PRIORITY) {
                task.set_priority((*head).priority);
            }
            has(flag::DESTRUCTORS)
                .then(|| (*head).destructor.map(|destructor| task.set_destructor(destructor)));
        }
        if has(flag::PROXY) {
            Member::current().detach(task);
        }
    }
    // SAFETY: the program passes what `allocate` returned.
    unsafe {
        let task = Task::of_payload(head.cast());
        if task.note() != 0 {
            apply_clauses(task, head);
        }
        task
    }
}

/// Both lists as one. The second is for addresses that no other in the lists can equal.
#[inline(always)]
unsafe fn dependences(
    count: i32,
    list: *const DependInfo,
    more_count: i32,
    more: *const DependInfo,
) -> impl ExactSizeIterator<Item = Dependence> + Clone {
    (0..count + more_count).map(move |index| {
        // SAFETY: each list has as many items as its count says.
        let info = unsafe {
            &*if index < count {
                list.offset(index as isize)
            } else {
                more.offset((index - count) as isize)
            }
        };
        let access = match info.flags {
            0x80.. => Access::Everything,
            1 => Access::In,
            4 => Access::MutexInOutSet,
            8 => Access::InOutSet,
            _ => Access::Out,
        };
        Dependence { address: info.address, access }
    })
}

unsafe extern "C" fn submit(_: Location, _: i32, head: *mut Head) -> i32 {
    let member = Member::current();
    // SAFETY: the compiler outlined the entry for this payload.
    unsafe {
        if !member.resume_if_running(Task::of_payload(head.cast())) {
            member.submit(filled(head));
        }
    }
    0
}

unsafe extern "C" fn submit_after(
    _: Location,
    _: i32,
    head: *mut Head,
    count: i32,
    list: *const DependInfo,
    more_count: i32,
    more: *const DependInfo,
) -> i32 {
    // SAFETY: the compiler outlined the entry for this payload, and made the lists.
    unsafe {
        Member::current().submit_after(filled(head), dependences(count, list, more_count, more))
    };
    0
}

unsafe extern "C" fn begin_undeferred(_: Location, _: i32, head: *mut Head) {
    // SAFETY: the compiler calls the entry, and then `end_undeferred`.
    unsafe { Member::current().begin_undeferred(filled(head)) }
}

extern "C" fn end_undeferred() {
    Member::current().end_undeferred();
}

unsafe extern "C" fn await_dependences(
    _: Location,
    _: i32,
    count: i32,
    list: *const DependInfo,
    more_count: i32,
    more: *const DependInfo,
) {
    // SAFETY: the lists are passed on as they came.
    Member::current().await_dependences(unsafe { dependences(count, list, more_count, more) });
}

unsafe extern "C" fn await_dependences_or_pass_on(
    location: Location,
    id: i32,
    count: i32,
    list: *const DependInfo,
    more_count: i32,
    more: *const DependInfo,
    is_nowait: i32,
) {
    // SAFETY: the lists are passed on as they came.
    unsafe {
        match is_nowait {
            0 => await_dependences(location, id, count, list, more_count, more),
            _ => Member::current()
                .submit_empty(Traits::NONE, dependences(count, list, more_count, more)),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __kmpc_task_allow_completion_event(
    _: Location,
    _: i32,
    head: *mut Head,
) -> usize {
    // SAFETY: the program passes what `allocate` returned.
    Member::current().detach(unsafe { Task::of_payload(head.cast()) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __kmpc_proxy_task_completed_ooo(head: *mut Head) {
    // SAFETY: a proxy task is a detached one, and this is its event.
    unsafe { fulfill_event(Task::of_payload(head.cast()).event()) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __kmpc_proxy_task_completed(_: i32, head: *mut Head) {
    // SAFETY: the task is passed on as it came.
    unsafe { __kmpc_proxy_task_completed_ooo(head) }
}

/// `affinity` is a hint.
#[unsafe(no_mangle)]
extern "C" fn __kmpc_omp_reg_task_with_affinity() -> i32 {
    0
}

/// The task is a pattern, in which `lower` and `upper` point to the inclusive bounds.
unsafe extern "C" fn taskloop(
    _: Location,
    _: i32,
    head: *mut Head,
    is_deferred: i32,
    lower: *mut u64,
    upper: *mut u64,
    step: i64,
    has_no_group: i32,
    clause: i32,
    number: u64,
    is_strict: i32,
    duplicate: Option<Duplicator>,
) {
    let (_call, member) = (Call::enter(), Member::current());
    let grain = match (clause, is_strict) {
        (1, 0) => Grain::AtLeast(number),
        (1, _) => Grain::Exactly(number),
        (2, _) => Grain::Tasks(number),
        _ => Grain::Default,
    };
    if has_no_group == 0 {
        member.begin_group(false);
    }
    // SAFETY: each part has the pattern's layout, and gets its own of the pointers into it.
    unsafe {
        let (pattern, first) = (filled(head), *lower);
        let count = iterations((first as i64).into(), (*upper as i64).into(), step);
        let value = |iteration: u64| first.wrapping_add(iteration.wrapping_mul(step as u64));
        member.split_loop(count, grain, Dialect::Llvm, |part| {
            let task = member.new_task_like(pattern);
            task.copy_payload(head.cast());
            let own = |field: *mut u8| task.payload().offset(field.offset_from(head.cast::<u8>()));
            let copy = task.payload().cast::<Head>();
            if !(*head).shared.is_null() {
                (*copy).shared = own((*head).shared);
            }
            own(lower.cast()).cast::<u64>().write(value(part.start));
            own(upper.cast()).cast::<u64>().write(value(part.end - 1));
            if let Some(duplicate) = duplicate {
                duplicate(copy, head, (part.end == count).into());
            }
            task.add_traits(Traits::UNDEFERRED.when(is_deferred == 0));
            member.submit(filled(copy));
        });
        member.abandon(pattern);
    }
    if has_no_group == 0 {
        member.end_group();
    }
}

/// The same before OpenMP 5.1's `strict`.
unsafe extern "C" fn lenient_taskloop(
    location: Location,
    id: i32,
    head: *mut Head,
    is_deferred: i32,
    lower: *mut u64,
    upper: *mut u64,
    step: i64,
    has_no_group: i32,
    clause: i32,
    number: u64,
    duplicate: Option<Duplicator>,
) {
    // SAFETY: the arguments are passed on as they came.
    unsafe {
        taskloop(
            location,
            id,
            head,
            is_deferred,
            lower,
            upper,
            step,
            has_no_group,
            clause,
            number,
            0,
            duplicate,
        )
    }
}

/// One if the caller must run the region's body. The first flag, `nowait`, is ignored, as by libomp.
extern "C" fn begin_graph(_: Location, _: i32, flags: u32, id: i32) -> i32 {
    const RECORD_AGAIN: u32 = 1 << 1;
    let _call = Call::enter();
    Member::current()
        .begin_graph(
            id,
            if flags & RECORD_AGAIN == 0 { Intent::Replay } else { Intent::RecordAgain },
        )
        .into()
}

extern "C" fn end_graph() {
    Member::current().end_graph();
}

located! {
    allocate => __kmpc_omp_task_alloc;
    allocate_target => __kmpc_omp_target_task_alloc;
    submit => __kmpc_omp_task, __kmpc_omp_task_parts;
    submit_after => __kmpc_omp_task_with_deps;
    begin_undeferred => __kmpc_omp_task_begin_if0;
    end_undeferred => __kmpc_omp_task_complete_if0;
    await_dependences => __kmpc_omp_wait_deps;
    await_dependences_or_pass_on => __kmpc_omp_taskwait_deps_51;
    taskloop => __kmpc_taskloop_5;
    lenient_taskloop => __kmpc_taskloop;
    begin_graph => __kmpc_start_record_task;
    end_graph => __kmpc_end_record_task;
}
