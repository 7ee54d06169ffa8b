//! `task`, `taskloop`, `taskwait` and `taskgroup`.

use std::alloc::Layout;

use raddle_omp::tool::Call;
use raddle_omp::{Access, Dependence, Dialect, Entry, Grain, Member, Task, Traits};

use super::loops::{Code, signed_loop, unsigned_loop};
use super::reductions::{self, Reductions};

/// Constructs a task's payload from what the creator has gathered.
type Copier = unsafe extern "C" fn(*mut u8, *mut u8);

/// The bits of `GOMP_TASK_FLAG_*`.
mod flag {
    pub const UNTIED: u32 = 1;
    pub const FINAL: u32 = 1 << 1;
    pub const MERGEABLE: u32 = 1 << 2;
    pub const DEPEND: u32 = 1 << 3;
    pub const PRIORITY: u32 = 1 << 4;
    pub const UP: u32 = 1 << 8;
    pub const GRAINSIZE: u32 = 1 << 9;
    pub const IF: u32 = 1 << 10;
    pub const NOGROUP: u32 = 1 << 11;
    pub const REDUCTION: u32 = 1 << 12;
    pub const DETACH: u32 = 1 << 13;
    pub const STRICT: u32 = 1 << 14;
}

/// `omp_depend_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct DependObject {
    address: usize,
    kind: usize,
}

impl DependObject {
    const IN: usize = 1;
    const OUT: usize = 2;
    const MUTEXINOUTSET: usize = 4;
    const INOUTSET: usize = 5;

    #[inline(always)]
    pub(crate) fn dependence(self) -> Dependence {
        let access = match self.kind {
            Self::IN => Access::In,
            Self::MUTEXINOUTSET => Access::MutexInOutSet,
            Self::INOUTSET => Access::InOutSet,
            _ if self.address == 0 => Access::Everything,
            _ => Access::Out,
        };
        Dependence { address: self.address, access }
    }
}

/// The list is null, or has counts and then the addresses by kind: either all and `out`, with the rest
/// `in`; or zero, all, `out`, `mutexinoutset` and `in`, with the rest pointing to depend objects.
#[inline(always)]
pub(super) unsafe fn dependences(
    list: *const usize,
) -> impl ExactSizeIterator<Item = Dependence> + Clone {
    // SAFETY: the compiler has laid the list out like that.
    let word = move |index: usize| unsafe { *list.add(index) };
    let (first, count, [outs, mutexes, ins]) = match (!list.is_null()).then(|| word(0)) {
        None => (0, 0, [0; 3]),
        Some(0) if word(1) == 0 => (0, 0, [0; 3]),
        Some(0) => (5, word(1), [word(2), word(2) + word(3), word(2) + word(3) + word(4)]),
        Some(count) => (2, count, [word(1), word(1), count]),
    };
    (0..count).map(move |index| {
        let (address, object) =
            (word(first + index), |address, kind| DependObject { address, kind });
        match index {
            _ if index < outs => object(address, DependObject::OUT),
            _ if index < mutexes => object(address, DependObject::MUTEXINOUTSET),
            _ if index < ins => object(address, DependObject::IN),
            // SAFETY: as above.
            _ => unsafe { *(address as *const DependObject) },
        }
        .dependence()
    })
}

/// The arguments that every construct's tasks are made from.
#[derive(Clone, Copy)]
struct Pattern {
    entry: Entry,
    data: *mut u8,
    copy: Option<Copier>,
    size: usize,
    alignment: usize,
}

impl Pattern {
    #[inline(always)]
    unsafe fn make(self, member: &Member, flags: u32, is_deferred: bool) -> &'static Task {
        let clause = |flag: u32, traits: Traits| traits.when(flags & flag != 0);
        let traits = clause(flag::FINAL, Traits::FINAL)
            | clause(flag::UNTIED, Traits::UNTIED)
            | clause(flag::MERGEABLE, Traits::MERGEABLE)
            | Traits::UNDEFERRED.when(!is_deferred)
            | Traits::CONSTRUCTED.when(self.copy.is_some());
        // SAFETY: the size and alignment are those of a type, and the data is as the compiler says.
        unsafe {
            let layout = Layout::from_size_align_unchecked(self.size, self.alignment.max(1));
            let task = member.new_task(self.entry, layout, traits);
            match self.copy {
                Some(copy) => copy(task.payload(), self.data),
                None => task.copy_payload(self.data),
            }
            task
        }
    }
}

/// Older compilers pass fewer arguments, and no flag for those that they leave out.
unsafe extern "C" fn task(
    entry: Entry,
    data: *mut u8,
    copy: Option<Copier>,
    size: usize,
    alignment: usize,
    is_deferred: bool,
    flags: u32,
    depend: *const usize,
    priority: i32,
    event: *mut usize,
) {
    // SAFETY: the compiler outlined the entry for this payload, and the flags say what else it passed.
    unsafe {
        if flags & (flag::DEPEND | flag::PRIORITY | flag::DETACH) != 0 {
            task_with_clauses(
                entry,
                data,
                copy,
                size,
                alignment,
                is_deferred,
                flags,
                depend,
                priority,
                event,
            );
        } else if let Some(member) =
            Member::if_known().filter(|member| member.can_run_in_place(is_deferred))
            && copy.is_none()
        {
            member.run_in_place(entry, data, flags & flag::FINAL != 0);
        } else {
            plain_task(entry, data, copy, size, alignment, is_deferred, flags);
        }
    }
}

/// This and the next are apart from `task`, and take its arguments as they are, so that it only jumps.
#[inline(never)]
unsafe extern "C" fn plain_task(
    entry: Entry,
    data: *mut u8,
    copy: Option<Copier>,
    size: usize,
    alignment: usize,
    is_deferred: bool,
    flags: u32,
) {
    let member = Member::current();
    // SAFETY: as in `task`.
    unsafe {
        member.submit(Pattern { entry, data, copy, size, alignment }.make(
            member,
            flags,
            is_deferred,
        ))
    }
}

#[inline(never)]
unsafe extern "C" fn task_with_clauses(
    entry: Entry,
    data: *mut u8,
    copy: Option<Copier>,
    size: usize,
    alignment: usize,
    is_deferred: bool,
    flags: u32,
    depend: *const usize,
    priority: i32,
    event: *mut usize,
) {
    let member = Member::current();
    // SAFETY: as in `task`.
    unsafe {
        let task = Pattern { entry, data, copy, size, alignment }.make(member, flags, is_deferred);
        if flags & flag::PRIORITY != 0 {
            task.set_priority(priority);
        }
        if flags & flag::DETACH != 0 {
            event.write(member.detach(task));
            // The task's own copy of the handle comes first in its payload.
            if !data.is_null() {
                task.payload().cast::<usize>().write(*event);
            }
        }
        member.submit_after(
            task,
            dependences(if flags & flag::DEPEND != 0 { depend } else { std::ptr::null() }),
        );
    }
}

/// A payload starts with the task's bounds, and then the loop's reductions if it has any.
unsafe fn taskloop(
    pattern: Pattern,
    flags: u32,
    number: u64,
    priority: i32,
    spec: raddle_omp::Loop,
) {
    let (_call, member) = (Call::enter(), Member::current());
    let grain = match (flags & flag::GRAINSIZE != 0, flags & flag::STRICT != 0) {
        (true, true) => Grain::Exactly(number),
        (true, false) => Grain::AtLeast(number),
        (false, _) => Grain::Tasks(number),
    };
    let has_group = flags & flag::NOGROUP == 0;
    if has_group {
        member.begin_group(false);
    }
    let value = |iteration: u64| spec.first.wrapping_add(iteration.wrapping_mul(spec.step));
    // SAFETY: the compiler outlined the entry for such a payload.
    unsafe {
        if has_group && flags & flag::REDUCTION != 0 {
            reductions::GOMP_taskgroup_reduction_register(
                pattern.data.cast::<Reductions>().add(2).read(),
            );
        }
        member.split_loop(spec.iterations, grain, Dialect::Gnu, |part| {
            let task = pattern.make(member, flags, flags & flag::IF != 0);
            task.payload().cast::<[u64; 2]>().write([value(part.start), value(part.end)]);
            task.set_priority(priority);
            member.submit(task);
        });
    }
    if has_group {
        member.end_group();
    }
}

/// gcc passes the downward step of a narrow unsigned variable without extending its sign.
fn signed_step(upwards: bool, step: i64) -> i64 {
    match step {
        _ if upwards => step,
        0x80..=0xff => (step as i8).into(),
        0x8000..=0xffff => (step as i16).into(),
        0x8000_0000..=0xffff_ffff => (step as i32).into(),
        _ => step,
    }
}

macro_rules! taskloops {
    ($($name:ident($bound:ty) => $spec:expr;)+) => {$(
        unsafe extern "C" fn $name(
            entry: Entry, data: *mut u8, copy: Option<Copier>, size: usize, alignment: usize, flags: u32,
            number: u64, priority: i32, first: $bound, end: $bound, step: $bound,
        ) {
            let spec = $spec(flags & flag::UP != 0, first, end, step);
            // SAFETY: the arguments are passed on as they came.
            unsafe { taskloop(Pattern { entry, data, copy, size, alignment }, flags, number, priority, spec) }
        }
    )+};
}

taskloops! {
    signed_taskloop(i64) => |upwards, first, end, step| signed_loop(first, end, signed_step(upwards, step), Code::STATIC, 0);
    unsigned_taskloop(u64) => |upwards, first, end, step| unsigned_loop(upwards, first, end, step, Code::STATIC, 0);
}

extern "C" fn taskwait() -> i32 {
    Member::current().await_children();
    0
}

pub(super) unsafe extern "C" fn await_dependences(depend: *const usize) {
    // SAFETY: the list is passed on as it came.
    Member::current().await_dependences(unsafe { dependences(depend) });
}

pub(super) unsafe extern "C" fn pass_dependences_on(depend: *const usize) {
    // SAFETY: the list is passed on as it came.
    Member::current().submit_empty(Traits::NONE, unsafe { dependences(depend) });
}

extern "C" fn taskyield() -> i32 {
    Member::current().yield_to_task();
    0
}

extern "C" fn begin_group() {
    Member::current().begin_group(false);
}

extern "C" fn end_group() {
    Member::current().end_group();
}

located! {
    task => GOMP_task;
    signed_taskloop => GOMP_taskloop;
    unsigned_taskloop => GOMP_taskloop_ull;
    taskwait => GOMP_taskwait, __kmpc_omp_taskwait;
    await_dependences => GOMP_taskwait_depend;
    pass_dependences_on => GOMP_taskwait_depend_nowait;
    taskyield => GOMP_taskyield, __kmpc_omp_taskyield;
    begin_group => GOMP_taskgroup_start, __kmpc_taskgroup;
    end_group => GOMP_taskgroup_end;
}
