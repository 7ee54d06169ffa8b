//! The workers that one thread keeps for its regions, and the teams it has formed of them.
//!
//! Worker `n` is member `n + 1` of every team, so threadprivate data stays with its thread number.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, ptr};

use raddle_binaries::for_each_loaded_object;
use raddle_omp_sync::spin;

use crate::region::{self, Assignment, Letterbox};
use crate::settings::MAX_TEAM_SIZE;
use crate::team::{Formation, Team};
use crate::{Runtime, Thread, message};

/// Programs often alternate between a few team sizes.
const KEPT_TEAMS: usize = 8;

#[derive(Default)]
pub(crate) struct Crew {
    workers: Vec<Worker>,
    /// The one used last is first.
    teams: Vec<Rc<Team>>,
    cannot_grow: bool,
}

struct Worker {
    handle: libc::pthread_t,
    kit: Rc<Kit>,
}

/// What a worker starts from.
struct Kit {
    /// The worker owns this.
    thread: *mut Thread,
    letterbox: Arc<Letterbox>,
}

impl Crew {
    /// A team in `formation`, or a smaller one if the system gives no more threads. It lives until
    /// the next call.
    #[inline]
    pub(crate) fn team(&mut self, runtime: &'static Runtime, formation: Formation) -> &Team {
        if !self.teams.first().is_some_and(|team| team.formation == formation && team.is_fit()) {
            self.change_team(runtime, formation);
        }
        &self.teams[0]
    }

    #[cold]
    fn change_team(&mut self, runtime: &'static Runtime, mut formation: Formation) {
        self.grow(runtime, formation.size);
        formation.size = formation.size.min(self.workers.len() as u32 + 1);
        let kept = self.teams.iter().position(|team| team.formation == formation);
        let team = match kept.map(|index| self.teams.remove(index)) {
            Some(team) if team.is_fit() => team,
            unfit => {
                let workers = self.workers[..formation.size as usize - 1].iter();
                let letterboxes = workers.map(|worker| worker.kit.letterbox.clone()).collect();
                Team::form(runtime, formation, Some(letterboxes), unfit.as_deref())
            }
        };
        self.teams.truncate(KEPT_TEAMS - 1);
        self.teams.insert(0, team);
    }

    fn grow(&mut self, runtime: &'static Runtime, team_size: u32) {
        static WARNED: AtomicBool = AtomicBool::new(false);
        let wanted = team_size as usize - 1;
        if self.workers.len() >= wanted || self.cannot_grow {
            return;
        }
        // glibc takes a thread's thread-local data out of its stack.
        let mut stack_bytes = runtime.stack_bytes().max(libc::PTHREAD_STACK_MIN + (64 << 10));
        for_each_loaded_object(|object| stack_bytes += object.thread_local_bytes());
        let outcome = (self.workers.len()..wanted).try_for_each(|index| {
            if index + 1 == MAX_TEAM_SIZE as usize {
                return Err(io::Error::other("that is the most in one team"));
            }
            self.workers.push(Worker::start(runtime, stack_bytes)?);
            Ok(())
        });
        spin::expect_company();
        self.cannot_grow = outcome.is_err();
        if let Err(cause) = outcome
            && !WARNED.swap(true, Relaxed)
        {
            message::warn(format!(
                "running with {} of {team_size} threads: cannot start another with a stack of {} KiB: {cause}",
                self.workers.len() + 1,
                stack_bytes >> 10,
            ));
        }
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        for worker in &self.workers {
            // SAFETY: a crew is dropped between regions, when every reply has been awaited.
            unsafe { worker.kit.letterbox.mailbox.send(Assignment::DISMISSAL) };
        }
        for worker in &self.workers {
            // SAFETY: the thread was started joinable, and is joined only here.
            unsafe { libc::pthread_join(worker.handle, ptr::null_mut()) };
        }
    }
}

impl Worker {
    fn start(runtime: &'static Runtime, stack_bytes: usize) -> io::Result<Self> {
        // A thread's first `malloc` or `free` maps an arena, so the worker does neither until it ends.
        let kit =
            Rc::new(Kit { thread: Box::into_raw(Thread::new(runtime)), letterbox: Arc::default() });
        let (mut attributes, mut handle) = (MaybeUninit::uninit(), 0);
        // SAFETY: the attributes are initialised before use. The kit outlives the new thread, and
        // its `Thread` comes back here if there is none.
        unsafe {
            libc::pthread_attr_init(attributes.as_mut_ptr());
            libc::pthread_attr_setstacksize(
                attributes.as_mut_ptr(),
                stack_bytes.next_multiple_of(1 << 16),
            );
            let error = libc::pthread_create(
                &mut handle,
                attributes.as_ptr(),
                Self::main,
                Rc::as_ptr(&kit).cast_mut().cast(),
            );
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
            if error != 0 {
                drop(Box::from_raw(kit.thread));
                return Err(io::Error::from_raw_os_error(error));
            }
        }
        Ok(Self { handle, kit })
    }

    extern "C" fn main(kit: *mut c_void) -> *mut c_void {
        // SAFETY: the crew keeps the kit until it has joined us, and has given us its `Thread`.
        let (thread, letterbox) = unsafe {
            let Kit { thread, letterbox } = &*kit.cast();
            (Box::from_raw(*thread), letterbox)
        };
        thread.is_worker.set(true);
        region::serve(thread.begin(), letterbox);
        ptr::null_mut()
    }
}
