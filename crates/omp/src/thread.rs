//! An OS thread as the runtime knows it.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ptr;
use std::rc::Rc;
use std::sync::OnceLock;

use raddle_omp_sync::spin;
use raddle_topology::affinity;

use crate::arch::{self, MEMBER_SLOT, THREAD_SLOT};
use crate::choice::Choice;
use crate::crew::Crew;
use crate::runtime::TABLES;
use crate::tasks::Tables;
use crate::tasks::pool::Pool;
use crate::team::Team;
use crate::{LeagueRequest, Member, Request, Runtime, guard, message, threadprivate, tool};

const KNOWN_PAGES: usize = 32;

/// A thread's number, the size of its team, and its place.
pub(crate) type Whereabouts = (u32, u32, Option<usize>);

/// Only the thread itself uses this.
#[repr(align(128))]
pub struct Thread {
    pub(crate) runtime: &'static Runtime,
    id: u32,
    /// The team of one that it is in outside any region.
    home: Rc<Team>,
    /// A crew for each active region that it leads at once, outermost first.
    pub(crate) crews: RefCell<Vec<Crew>>,
    pub(crate) crews_in_use: Cell<usize>,
    /// Those from before a `fork`. Unless they stay reachable, LeakSanitizer blames the program.
    lost_crews: RefCell<Vec<ManuallyDrop<Crew>>>,
    pub(crate) last_choice: Cell<Option<Choice>>,
    /// A team for each region of one thread that it is in at once, outermost first.
    pub(crate) solo_teams: RefCell<Vec<Rc<Team>>>,
    pub(crate) solo_teams_in_use: Cell<usize>,
    /// The clauses of the next region, where the ABI passes them ahead of it.
    pub next_request: Cell<Request>,
    pub next_league: Cell<LeagueRequest>,
    pub(crate) is_worker: Cell<bool>,
    pub(crate) record: tool::ThreadRecord,
    pub(crate) pool: Pool,
    pub(crate) tables: Tables,
    bound_place: Cell<Option<usize>>,
    /// Pages of code that have started a region since their object was checked.
    known_pages: [Cell<usize>; KNOWN_PAGES],
    /// What it last displayed of its affinity at each level.
    pub(crate) displayed: RefCell<Vec<Option<Whereabouts>>>,
    pub(crate) threadprivate: RefCell<threadprivate::Copies>,
}

/// Numbers for the live threads, kept small since they index arrays.
pub(crate) struct ThreadIds {
    next: u32,
    free: Vec<u32>,
}

impl ThreadIds {
    pub(crate) const fn new() -> Self {
        Self { next: 0, free: Vec::new() }
    }

    fn take(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| {
            self.next += 1;
            self.next - 1
        })
    }
}

impl Thread {
    #[inline]
    pub fn current() -> &'static Self {
        Self::if_known().unwrap_or_else(Self::adopt)
    }

    #[inline]
    pub(crate) fn if_known() -> Option<&'static Self> {
        // SAFETY: the slot is null or holds this thread's own `Thread`, which `end` clears first.
        unsafe { arch::load_local::<THREAD_SLOT, Self>().as_ref() }
    }

    /// Takes in one of the program's own threads at its first OpenMP call.
    #[cold]
    pub(crate) fn adopt() -> &'static Self {
        guard::check_new_objects();
        let thread = Self::new(Runtime::get()).begin();
        // Binding the main thread at once keeps the pages it touches near its place. The program's
        // other threads stay free until they lead a team.
        if let Some(seat) = thread.home.leader().seat().filter(|_| affinity::is_main_thread()) {
            thread.move_to(seat.place);
        }
        tool::start(thread);
        tool::thread_begun(thread);
        thread
    }

    pub(crate) fn new(runtime: &'static Runtime) -> Box<Self> {
        let id = TABLES.with(|tables| tables.thread_ids.take());
        Box::new(Self {
            runtime,
            id,
            home: Team::home(runtime),
            crews: RefCell::default(),
            crews_in_use: Cell::new(0),
            lost_crews: RefCell::default(),
            last_choice: Cell::new(None),
            solo_teams: RefCell::default(),
            solo_teams_in_use: Cell::new(0),
            next_request: Cell::default(),
            next_league: Cell::default(),
            is_worker: Cell::new(false),
            record: tool::ThreadRecord::default(),
            pool: Pool::new(),
            tables: Tables::default(),
            bound_place: Cell::new(None),
            known_pages: Default::default(),
            displayed: RefCell::default(),
            threadprivate: RefCell::default(),
        })
    }

    /// Makes this the calling thread's state, until that thread ends.
    pub(crate) fn begin(self: Box<Self>) -> &'static Self {
        static EXIT_KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
        let thread = &*Box::leak(self);
        arch::store_local::<THREAD_SLOT, Self>(thread);
        thread.go_home();
        spin::note_cpu();
        // Unlike a Rust thread-local's, a key's destructor runs after those of the program's C++
        // objects, which may call OpenMP, and does not run at `exit`, where it would cost time.
        let key = EXIT_KEY.get_or_init(|| {
            let mut key = 0;
            // SAFETY: it writes one key.
            (unsafe { libc::pthread_key_create(&mut key, Some(Self::end)) } == 0).then_some(key)
        });
        if let Some(key) = *key {
            // SAFETY: the key is ours, and `end` expects this pointer.
            unsafe { libc::pthread_setspecific(key, ptr::from_ref(thread).cast()) };
        }
        thread
    }

    unsafe extern "C" fn end(thread: *mut c_void) {
        let this = Self::current();
        // After `pthread_exit` inside a region, the rest of the team still uses this state.
        if this.is_at_home() {
            Member::current().await_descendants();
            this.dismiss_crews();
            tool::thread_ending(this);
            threadprivate::destroy_copies(this);
            arch::store_local::<THREAD_SLOT, Self>(ptr::null());
            arch::store_local::<MEMBER_SLOT, Member>(ptr::null());
            // SAFETY: `begin` leaked this box, and nothing refers to it any more.
            drop(unsafe { Box::from_raw(thread.cast::<Self>()) });
        }
        spin::leave_cpu();
    }

    #[inline]
    pub fn settings(&self) -> &'static crate::settings::Settings {
        &self.runtime.settings
    }

    /// A small number that no other live thread has. The first thread to call OpenMP has 0.
    #[inline]
    pub fn id(&self) -> u32 {
        self.id
    }

    #[inline]
    pub(crate) fn go_home(&self) {
        self.home.leader().make_current();
    }

    /// Whether it is in no region and no explicit task.
    pub fn is_at_home(&self) -> bool {
        ptr::eq(Member::current(), self.home.leader()) && !self.home.leader().is_in_explicit_task()
    }

    /// Ends the workers that this thread keeps for later regions.
    pub fn dismiss_crews(&self) {
        drop(self.take_idle_crews());
    }

    /// After a `fork` the workers are gone, so there is nobody to dismiss.
    pub(crate) fn forget_idle_crews(&self) {
        self.lost_crews
            .borrow_mut()
            .extend(self.take_idle_crews().into_iter().map(ManuallyDrop::new));
    }

    fn take_idle_crews(&self) -> Vec<Crew> {
        self.last_choice.set(None);
        self.crews.borrow_mut().split_off(self.crews_in_use.get())
    }

    #[inline]
    pub(crate) fn move_to(&self, place: usize) {
        if self.bound_place.get() != Some(place) {
            self.bind(place);
        }
    }

    #[cold]
    fn bind(&self, place: usize) {
        let cpus = &self.runtime.layout.places[place];
        if let Err(error) = affinity::bind(cpus) {
            message::warn(format!("cannot bind a thread to CPUs {cpus}: {error}"));
        }
        self.bound_place.set(Some(place));
        spin::note_cpu();
    }

    /// Makes sure that the object which holds `code` has been checked.
    #[inline]
    pub fn vouch_for(&self, code: usize) {
        let page = code >> 12;
        if self.known_pages[page % KNOWN_PAGES].replace(page) != page {
            guard::check_new_objects();
        }
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        // 0 stands for the thread that owns the originals of threadprivate variables.
        TABLES.with(|tables| tables.thread_ids.free.extend(Some(self.id).filter(|&id| id != 0)));
    }
}
