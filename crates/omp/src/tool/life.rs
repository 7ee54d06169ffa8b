//! Finding a tool, starting it and ending it, and the events of threads.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int};
use std::sync::Once;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};

use super::{IS_ON, callbacks, implicit_task_begun, implicit_task_ending, inquiry, is_on};
use crate::display::OPENMP_VERSION;
use crate::settings::shown;
use crate::{Member, Thread, message};

const INITIAL_THREAD: c_int = 1;
const WORKER_THREAD: c_int = 2;
const RUNTIME_VERSION: &str = concat!("raddle ", env!("CARGO_PKG_VERSION"), "\0");
pub(super) const IDLE: u32 = 0x100;

/// `ompt_start_tool_result_t`.
#[repr(C)]
struct Tool {
    initialize: extern "C" fn(extern "C" fn(*const c_char) -> usize, c_int, &Cell<u64>) -> c_int,
    finalize: Option<extern "C" fn(&Cell<u64>)>,
    data: Cell<u64>,
}

type StartTool = extern "C" fn(u32, *const u8) -> Option<&'static Tool>;

static TOOL: AtomicPtr<Tool> = AtomicPtr::new(std::ptr::null_mut());

// A weak reference also makes linkers export a program's own `ompt_start_tool`.
std::arch::global_asm!(
    ".weak ompt_start_tool",
    ".pushsection .data.rel.ro.raddle_start_tool, \"aw\"",
    ".p2align 3",
    ".globl raddle_start_tool",
    ".hidden raddle_start_tool",
    "raddle_start_tool:",
    ".quad ompt_start_tool",
    ".popsection",
);

unsafe extern "C" {
    safe static raddle_start_tool: Option<StartTool>;
}

/// Decides once whether there is a tool. The caller has been adopted, so the tool may call OpenMP.
pub(crate) fn start(thread: &Thread) {
    static DECIDED: Once = Once::new();
    DECIDED.call_once(|| {
        let is_active = find(thread).is_some_and(|tool| {
            let is_active = (tool.initialize)(inquiry::lookup, 0, &tool.data) != 0;
            if is_active {
                TOOL.store(std::ptr::from_ref(tool).cast_mut(), Release);
                // SAFETY: the handler is a plain function of a library that is never unloaded.
                unsafe { libc::atexit(finalize) };
            }
            is_active
        });
        if !is_active {
            switch_off();
        }
    });
}

fn switch_off() {
    callbacks::clear();
    IS_ON.store(false, Relaxed);
}

fn find(thread: &Thread) -> Option<&'static Tool> {
    let settings = &thread.runtime.settings;
    let log = |line: String| settings.tool_log.as_deref().inspect(|log| write_log(log, &line));
    let ask = |place: &str, start: Option<StartTool>| {
        let tool = start.and_then(|start| start(OPENMP_VERSION, RUNTIME_VERSION.as_ptr()));
        let outcome = match (start, tool) {
            (None, _) => "has no ompt_start_tool",
            (_, None) => "has a tool, which declined",
            _ => "has a tool, which is started",
        };
        log(format!("{place} {outcome}"));
        tool
    };
    if !settings.allows_tool {
        log("OMP_TOOL is disabled".into());
        return None;
    }
    let mut failures = Vec::new();
    let mut libraries = settings.tool_libraries.split(':').filter(|name| !name.is_empty());
    let tool = ask("the program", raddle_start_tool).or_else(|| {
        libraries.find_map(|name| {
            let start = open(name).map_err(|cause| failures.push(cause)).ok()?;
            ask(&shown(name), start)
        })
    });
    for cause in failures {
        let line = format!("cannot load a tool of OMP_TOOL_LIBRARIES: {}", shown(&cause));
        if tool.is_none() {
            message::warn(&line);
        }
        log(line);
    }
    tool
}

fn open(name: &str) -> Result<Option<StartTool>, String> {
    let name = CString::new(name).expect("it came from the environment");
    // SAFETY: the user asked for this library, and OpenMP gives the function this type.
    unsafe {
        let library = libc::dlopen(name.as_ptr(), libc::RTLD_LAZY);
        if library.is_null() {
            return Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned());
        }
        let start = libc::dlsym(library, c"ompt_start_tool".as_ptr());
        Ok(std::mem::transmute::<*mut libc::c_void, Option<StartTool>>(start))
    }
}

/// For `OMP_TOOL_VERBOSE_INIT`.
fn write_log(log: &str, line: &str) {
    use std::io::Write;
    let text = format!("raddle: {line}\n");
    let outcome = match &*log.to_ascii_lowercase() {
        "" | "disabled" => return,
        "stderr" => return message::warn(line),
        // Opening `/dev/stdout` would give a second position in a file, and the program would overwrite the log.
        "stdout" => std::io::stdout().write_all(text.as_bytes()),
        _ => (std::fs::File::options().create(true).append(true).open(log))
            .and_then(|mut file| file.write_all(text.as_bytes())),
    };
    if let Err(error) = outcome {
        message::warn(format!("cannot write to OMP_TOOL_VERBOSE_INIT={}: {error}", shown(log)));
    }
}

/// At exit, or when the tool asks. Threads that are in a region get no last events.
pub(super) extern "C" fn finalize() {
    // SAFETY: the pointer is the tool's own, which lasts as long as the process.
    let Some(tool) = (unsafe { TOOL.swap(std::ptr::null_mut(), AcqRel).as_ref() }) else { return };
    if let Some(thread) =
        Thread::if_known().filter(|thread| thread.is_at_home() && !thread.is_worker.get())
    {
        thread.dismiss_crews();
        thread_ending(thread);
    }
    switch_off();
    if let Some(finalize) = tool.finalize {
        finalize(&tool.data);
    }
}

pub(crate) fn thread_begun(thread: &Thread) {
    if !is_on() {
        return;
    }
    if thread.is_worker.get() {
        Member::current().record().state.set(IDLE);
        callbacks::thread_begin(WORKER_THREAD, Some(&thread.record.data));
    } else {
        callbacks::thread_begin(INITIAL_THREAD, Some(&thread.record.data));
        implicit_task_begun(Member::current());
    }
}

pub(crate) fn thread_ending(thread: &Thread) {
    if is_on() {
        if !thread.is_worker.get() {
            implicit_task_ending(Member::current());
        }
        callbacks::thread_end(Some(&thread.record.data));
    }
}
