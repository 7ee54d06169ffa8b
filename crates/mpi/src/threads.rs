//! Calls from several threads of a rank at once.
//!
//! As long as one thread makes all calls, the rank's first strand serves them. Once another does, or
//! knocks while the first waits, an *operator* strand takes the calls, and starts a strand for each. If
//! that blocks, the operator tells the thread to wait and listens for others. The strand leaves its reply
//! at the switchboard under its ticket, and the thread asks again when the operator announces news.

use std::cell::{Cell, RefCell};
use std::future::pending;
use std::rc::Rc;
use std::time::{Duration, Instant};

use raddle_mpi_table::constants::{THREAD_FUNNELED, THREAD_MULTIPLE};
use raddle_rank_link::{Call, Reply, Stop, ask, tell};
use rustc_hash::FxHashMap;

use crate::conversation::asked;
use crate::deadlock::{Outlook, Standstill};
use crate::observer::Event;
use crate::rank::{Park, Phase, Rank};
use crate::traffic::Block;
use crate::world::World;

/// Threads that hand work to each other may all seem at rest for a moment.
const LOOKS_AT_REST: u32 = 5;
const BETWEEN_LOOKS: Duration = Duration::from_micros(200);
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Switchboard {
    operator: Cell<u32>,
    last_ticket: Cell<u64>,
    replies: RefCell<FxHashMap<u64, Reply>>,
    has_news: Cell<bool>,
    /// For each ticket whose thread runs an errand: the strand that waits, and then the result.
    errands: RefCell<FxHashMap<u64, (u32, Option<u64>)>>,
}

impl Switchboard {
    pub(crate) fn wake_operator(&self, world: &World) {
        world.traffic.borrow_mut().wake_if(self.operator.get(), Block::Threads);
    }
}

impl World {
    /// Looks at one of the ranks whose threads may make calls, and each time at the next.
    pub(crate) fn answer_knocks(&'static self) -> bool {
        let Some(id) = self.threaded.borrow_mut().pop_front() else { return false };
        let rank = &self.ranks()[id as usize];
        if rank.phase.get() == Phase::Ended {
            return false;
        }
        self.threaded.borrow_mut().push_back(id);
        let is_knocking = self.host.is_knocking(id);
        match rank.switchboard() {
            _ if !is_knocking => {}
            Some(board) => board.wake_operator(self),
            None => rank.open_switchboard(None),
        }
        is_knocking
    }

    /// For when all strands are blocked. Returns false if no thread can change that.
    pub(crate) fn await_threads(&'static self) -> bool {
        let (start, mut looks_at_rest, mut has_warned) = (Instant::now(), 0, false);
        while looks_at_rest < LOOKS_AT_REST && !self.threaded.borrow().is_empty() {
            let are_live = self.threaded.borrow().iter().any(|&id| self.host.has_live_threads(id));
            let count = self.threaded.borrow().len();
            self.check_for_casualty();
            if (0..count).any(|_| self.answer_knocks()) || self.failure.get().is_some() {
                return true;
            }
            looks_at_rest = if are_live { 0 } else { looks_at_rest + 1 };
            if start.elapsed() > PATIENCE / 10 && self.let_go(Outlook::Unknown) {
                return true;
            }
            if self.deadline.get().is_some() {
                break;
            }
            if start.elapsed() > PATIENCE && !std::mem::replace(&mut has_warned, true) {
                let report = Standstill::new(self, Outlook::Unknown).describe();
                (self.warn)(format!(
                    "{report}\n  Other threads may still make calls. The run goes on."
                ));
            }
            std::thread::sleep(BETWEEN_LOOKS.max(start.elapsed() / 16).min(PATIENCE / 100));
        }
        false
    }
}

impl Rank {
    pub(crate) fn set_thread_level(&self, level: i32) {
        let before = self.objects().thread_level;
        self.objects().thread_level = level.max(before);
        self.notice(|| Event::Initialized { thread_level: level.max(before) });
        if before <= THREAD_FUNNELED && level > THREAD_FUNNELED {
            self.world.threaded.borrow_mut().push_back(self.id);
        }
    }

    pub(crate) fn has_parallel_threads(&self) -> bool {
        self.objects().thread_level == THREAD_MULTIPLE
    }

    fn switchboard(&self) -> Option<Rc<Switchboard>> {
        self.objects().switchboard.clone()
    }

    /// Without a `call` to start with, the first strand is in one, which has ticket 0.
    fn open_switchboard(&self, call: Option<Call>) {
        let board = Rc::new(Switchboard::default());
        self.objects().switchboard = Some(board.clone());
        self.is_switched.set(true);
        self.world.host.allow_parallel_calls(self.id);
        self.notice(|| Event::Other("calls from several threads"));
        let (shared, ahead) = (board.clone(), call.map_or(0.0, |_| self.ahead.take()));
        board.operator.set(self.spawn(None, async move |operator| {
            operator.pass(ahead);
            operator.operate(&shared, call).await;
        }));
    }

    /// The first strand may be in the middle of an errand, whose result it returns.
    pub(crate) async fn leave_call_to_switchboard(&self) -> u64 {
        let call = *self.world.call.borrow();
        self.open_switchboard(Some(call));
        self.await_errand().await
    }

    pub(crate) async fn reply_through_switchboard(&self) -> u64 {
        let reply = *self.world.reply.borrow();
        self.post(reply).await;
        self.await_errand().await
    }

    async fn post(&self, reply: Reply) {
        self.catch_up().await;
        let board = self.switchboard().expect("the strand is switched");
        board.replies.borrow_mut().insert(self.ticket, Reply { ticket: self.ticket, ..reply });
        board.has_news.set(true);
        board.wake_operator(self.world);
    }

    async fn await_errand(&self) -> u64 {
        let board = self.switchboard().expect("the strand is switched");
        board.errands.borrow_mut().insert(self.ticket, (self.strand, None));
        self.sleep(Block::Other).await;
        let errand = board.errands.borrow_mut().remove(&self.ticket);
        errand.and_then(|errand| errand.1).expect("only its result wakes it")
    }

    async fn operate(&self, board: &Rc<Switchboard>, mut first: Option<Call>) {
        let mut reply = Reply { kind: tell::WAIT, ..Reply::default() };
        loop {
            if board.has_news.take() && !board.replies.borrow().is_empty() {
                self.world.host.announce(self.id);
            }
            self.world.reply.replace(Reply { seconds: self.now(), ..reply });
            let (stop, first_word) = match first.take() {
                Some(call) => {
                    self.world.call.replace(call);
                    (Stop::Call, call[0])
                }
                None => self.run(),
            };
            let call = *self.world.call.borrow();
            reply = match (stop, asked(first_word)) {
                (Stop::Idle, _) => {
                    self.catch_up().await;
                    if !board.has_news.get() {
                        self.sleep(Block::Threads).await;
                    }
                    continue;
                }
                (Stop::Call, ask::RESUME) => self.reply_for(board, call[1]),
                (Stop::Call, ask::DONE) => {
                    self.catch_up().await;
                    let strand = board.errands.borrow_mut().get_mut(&call[2]).map(|errand| {
                        errand.1 = Some(call[1]);
                        errand.0
                    });
                    self.traffic().wake(strand.expect("the ticket is one that we gave"));
                    self.attend(board, call[2]).await
                }
                (Stop::Call, ask::CLOCK) => value(self.read_clock().await.to_bits()),
                (
                    Stop::Call,
                    ask::FIRST_FUNCTION.. | ask::REFUSED | ask::TO_INTEGER | ask::FROM_INTEGER,
                ) => {
                    self.catch_up().await;
                    let ticket = board.last_ticket.get() + 1;
                    board.last_ticket.set(ticket);
                    self.spawn(Some((ticket, board.clone())), async move |strand| {
                        strand.serve_one(call).await
                    });
                    self.attend(board, ticket).await
                }
                (Stop::Ended(ending), _) => {
                    self.end(ending);
                    pending().await
                }
                (other, _) => value(self.handle_rarer(other, asked(first_word)).await),
            };
        }
    }

    /// Waits until a strand has a reply, or is blocked.
    async fn attend(&self, board: &Switchboard, ticket: u64) -> Reply {
        // The first strand has no task that would wake us.
        if ticket == 0 {
            self.traffic().wake(self.strand);
            Park(true).await;
        } else {
            self.sleep(Block::Threads).await;
        }
        self.reply_for(board, ticket)
    }

    fn reply_for(&self, board: &Switchboard, ticket: u64) -> Reply {
        let reply = board.replies.borrow_mut().remove(&ticket);
        reply.unwrap_or(Reply { kind: tell::WAIT, ticket, ..Reply::default() })
    }

    async fn serve_one(&self, call: Call) {
        self.world.call.replace(call);
        self.polls.set(self.main().polls.get());
        let result = match asked(call[0]) {
            ask::FIRST_FUNCTION.. => self.serve(call[0]).await,
            _ => self.handle_rarer(Stop::Call, call[0]).await,
        };
        self.main().polls.set(self.polls.get());
        self.post(value(result)).await;
    }
}

fn value(word: u64) -> Reply {
    let mut reply = Reply::default();
    reply.words[0] = word;
    reply
}
