//! Taking a program's calls, and having it do things in the middle of one.

use std::future::pending;

use raddle_mpi_table::classes::ERR_OTHER;
use raddle_mpi_table::handles::Object;
use raddle_mpi_table::{Function, Meaning};
use raddle_rank_link::{Ending, Reply, Stop, ask, tell};

use crate::arguments::Pointer;
use crate::errors::Result;
use crate::observer::{Blame, Event};
use crate::rank::{Phase, Rank, UNABLE};
use crate::world::{Failure, ended_early};

/// What a call's first word asks for.
pub(crate) fn asked(first_word: u64) -> u64 {
    first_word % ask::LARGE_COUNTS
}

pub(crate) async fn live(rank: &Rank) {
    rank.converse().await;
}

impl Rank {
    /// Gives the program the world's reply, and serves its calls until it has done what that asked for.
    async fn converse(&self) -> u64 {
        loop {
            if self.is_switched.get() {
                return Box::pin(self.reply_through_switchboard()).await;
            }
            let (stop, first_word) = self.run();
            let value = match stop {
                Stop::Call
                    if first_word & ask::OTHER_THREAD != 0 && self.has_parallel_threads() =>
                {
                    return Box::pin(self.leave_call_to_switchboard()).await;
                }
                Stop::Call if asked(first_word) >= ask::FIRST_FUNCTION => {
                    self.serve(first_word).await
                }
                Stop::Call if asked(first_word) == ask::DONE => return self.world.call.borrow()[1],
                Stop::Call if asked(first_word) == ask::CLOCK => self.read_clock().await.to_bits(),
                other => Box::pin(self.handle_rarer(other, first_word)).await,
            };
            self.set_result(value);
        }
    }

    #[inline(always)]
    pub(crate) fn set_result(&self, value: u64) {
        let mut reply = self.world.reply.borrow_mut();
        (reply.kind, reply.words[0], reply.seconds) = (tell::VALUE, value, self.now());
    }

    #[inline(always)]
    pub(crate) fn run(&self) -> (Stop, u64) {
        let (world, is_polling) = (self.world, self.polls.get() > 1);
        let mut call = world.call.borrow_mut();
        let is_timed = self.compute_factor.get() > 0.0 || is_polling && world.polling.is_watching();
        let lap = || world.memory_limit.as_ref().map_or(0.0, |limit| limit.lap(self.id));
        lap();
        let (stop, seconds) = world.host.run(self.id, &world.reply.borrow(), is_timed, &mut call);
        if matches!(stop, Stop::Stalled) && self.compute_factor.get() == 0.0 {
            self.pass(seconds);
        } else if is_timed {
            world.polling.note_computation(seconds);
            self.compute_for(lap().max(seconds * self.compute_factor.get()));
        }
        (stop, call[0])
    }

    pub(crate) async fn handle_rarer(&self, stop: Stop, first_word: u64) -> u64 {
        if matches!(stop, Stop::Call) && first_word >= ask::ABI {
            self.learn_abi(first_word).await;
        }
        let ([_, first, second, third, ..], asked) = (*self.world.call.borrow(), asked(first_word));
        match stop {
            Stop::Call if asked == ask::SLEEP => {
                self.notice(|| Event::Slept(first as f64 / 1e9));
                self.pass(first as f64 / 1e9);
            }
            Stop::Call if matches!(asked, ask::TO_INTEGER | ask::FROM_INTEGER) => {
                return self.convert(asked, Object::ALL[first as usize], second);
            }
            Stop::Call if asked == ask::TOUCHED => {
                let touches =
                    self.get_all(Pointer::new(first), second as usize).unwrap_or_default();
                self.notice(|| Event::Touched(&touches, third));
            }
            Stop::Stalled => self.world.polling.note_stall(self.world),
            // A crash ends the run at once. Ranks that are behind it might never stop computing.
            Stop::Ended(ending) => self.end(ending),
            _ => {}
        }
        self.catch_up().await;
        match stop {
            Stop::Call if asked == ask::REFUSED => {
                let name =
                    self.get_all(Pointer::<u8>::new(first), second as usize).unwrap_or_default();
                let comm = self.inward(Meaning::Handle(Object::Comm), third);
                self.refuse(&String::from_utf8_lossy(&name), comm as u32).await
            }
            Stop::Failed(cause) => self.end_run(Failure::new(UNABLE, cause.into())).await,
            Stop::Ended(_) => pending().await,
            Stop::Call | Stop::Output | Stop::Busy | Stop::Stalled | Stop::Idle => 0,
        }
    }

    /// The tool interface never calls a handler.
    async fn refuse(&self, name: &str, comm: u32) -> u64 {
        self.function.set(None::<Function>);
        let error = error!(ERR_UNSUPPORTED_OPERATION, "raddle does not simulate {name}");
        let code = match name.starts_with("MPI_T_") {
            true => error.0.code,
            false => self.raise(error.on(self.comm(comm).ok()), None).await,
        };
        self.code_for_program(self.objects().user_errors.naming(code, name))
    }

    pub(crate) fn end(&self, ending: Ending) {
        let main = self.main();
        main.end.set(self.now());
        self.ahead.set(0.0);
        self.world.polling.note_progress();
        match (main.phase.replace(Phase::Ended), ending) {
            (Phase::Starting | Phase::Finalized, Ending::Status(0)) => {}
            (Phase::Finalized, Ending::Status(status)) => {
                _ = self.world.first_nonzero_exit.set((self.id, status))
            }
            (Phase::Initialized, _) => {
                let failure = ended_early(self.id, ending, " without calling MPI_Finalize");
                let blame = if ending == Ending::Status(0) { Blame::Phase } else { Blame::Nobody };
                self.notice(|| Event::Failed { class: ERR_OTHER, cause: &failure.cause, blame });
                self.world.fail(failure)
            }
            _ => self.world.fail(ended_early(self.id, ending, "")),
        }
    }

    /// Has the program's side do something, in the middle of a call.
    pub(crate) async fn tell(&self, kind: u64, words: &[u64]) -> u64 {
        let mut reply = Reply { kind, seconds: self.now(), ..Reply::default() };
        reply.words[..words.len()].copy_from_slice(words);
        self.world.reply.replace(reply);
        let call = (self.function.get(), self.is_large.get(), self.return_address.get());
        let result = Box::pin(self.converse()).await;
        self.function.set(call.0);
        self.is_large.set(call.1);
        self.return_address.set(call.2);
        self.catch_up().await;
        result
    }

    pub(crate) async fn call_back(&self, function: u64, arguments: &[u64]) -> i32 {
        self.tell(tell::CALL, &[&[function], arguments].concat()).await as i32
    }

    pub(crate) async fn allocate(&self, bytes: u64) -> Result<u64> {
        let address = self.tell(tell::ALLOCATE, &[bytes.max(1)]).await;
        ensure!(address != 0, ERR_NO_MEM, "there is no memory for {bytes} bytes");
        Ok(address)
    }

    /// A copy of `bytes` in the program's memory.
    pub(crate) async fn scratch(&self, bytes: &[u8]) -> Result<u64> {
        let address = self.allocate(bytes.len() as u64).await?;
        self.set_all(Pointer::new(address), bytes)?;
        Ok(address)
    }

    /// Each of `words` in the program's memory, one after another. A narrower integer is at the start of its word.
    pub(crate) async fn scratch_words<const N: usize>(&self, words: [u64; N]) -> Result<[u64; N]> {
        let start = self.scratch(words.map(u64::to_le_bytes).as_flattened()).await?;
        Ok(std::array::from_fn(|index| start + 8 * index as u64))
    }

    pub(crate) async fn free(&self, address: u64) {
        self.tell(tell::FREE, &[address]).await;
    }
}
