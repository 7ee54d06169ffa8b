//! From a call's number to the function that serves it.

use std::pin::Pin;
use std::rc::Rc;

use raddle_mpi_table::classes::ERR_OTHER;
use raddle_mpi_table::handles::Object;
use raddle_mpi_table::{Function, Meaning, Parameter, functions};
use raddle_rank_link::ask;

use crate::arguments::Argument;
use crate::calls;
use crate::collectives::Plan;
use crate::comm::Comm;
use crate::conversation::asked;
use crate::errors::{Error, Result};
use crate::observer::{Blame, Event};
use crate::rank::{Phase, Rank};
use crate::world::Failure;

/// Binds each parameter to its argument, as the type that the serving function wants.
macro_rules! bind {
    ($rank:ident $($parameter:ident)*) => {
        let [_, $($parameter,)* ..] = *$rank.world.call.borrow();
        $(let $parameter = Argument::bind($parameter, const { Parameter::named(stringify!($parameter)) }, $rank)?;)*
    };
}

macro_rules! dispatch {
    (
        local { $($local_name:ident $local:ident($($local_parameter:ident)*))* }
        messaging { $($messaging_name:ident $messaging:ident($($messaging_parameter:ident)*))* }
        waiting { $($waiting_name:ident $waiting:ident($($waiting_parameter:ident)*))* }
        collective { $($blocking:ident $nonblocking:ident $persistent:ident $plan:ident($($plan_parameter:ident)*))* }
    ) => {
        fn serve_locally(rank: &Rank, function: Function) -> Result {
            match function {
                $(Function::$local_name => {
                    bind!(rank $($local_parameter)*);
                    calls::$local(rank $(, $local_parameter)*)
                })*
                _ => unreachable!("it may wait"),
            }
        }

        /// Arguments are taken before any wait, since the next rank's call replaces them. The rarer
        /// functions' states are boxed, so that a waiting rank's is small.
        #[inline(always)]
        async fn dispatch(rank: &Rank, function: Function) -> Result {
            match function {
                $(Function::$messaging_name => {
                    let ($($messaging_parameter,)*) = {
                        bind!(rank $($messaging_parameter)*);
                        ($($messaging_parameter,)*)
                    };
                    rank.catch_up().await;
                    calls::$messaging(rank $(, $messaging_parameter)*).await
                })*
                $(Function::$local_name)|* => serve_locally(rank, function),
                _ => {
                    let call = start_waiting(rank, function)?;
                    rank.catch_up().await;
                    call.await
                }
            }
        }

        fn start_waiting(rank: &Rank, function: Function) -> Result<Pin<Box<dyn Future<Output = Result> + '_>>> {
            let request = || {
                let word = rank.world.call.borrow()[function.parameters().len()];
                Argument::bind(word, const { Parameter::named("request") }, rank)
            };
            Ok(match function {
                $(Function::$waiting_name => {
                    bind!(rank $($waiting_parameter)*);
                    Box::pin(calls::$waiting(rank $(, $waiting_parameter)*))
                })*
                $(Function::$blocking)|* => Box::pin(plan(rank, function)?.carry_out(rank)),
                $(Function::$nonblocking)|* => Box::pin(rank.start_collective(plan(rank, function)?, request()?)),
                $(Function::$persistent)|* => Box::pin(rank.keep_collective(plan(rank, function)?, request()?)),
                _ => unreachable!("it is in another group"),
            })
        }

        fn plan(rank: &Rank, function: Function) -> Result<Plan> {
            match function {
                $(Function::$blocking | Function::$nonblocking | Function::$persistent => {
                    bind!(rank $($plan_parameter)*);
                    calls::$plan(rank $(, $plan_parameter)*)
                })*
                _ => unreachable!("it is no collective"),
            }
        }
    };
}

functions!(dispatch);

/// For each function, which word of its call names the object whose handler gets its errors, or 0.
static SUBJECT_WORDS: [u8; Function::ALL.len()] = {
    let (mut words, mut index) = ([0; Function::ALL.len()], 0);
    while index < words.len() {
        let parameters = Function::ALL[index].parameters();
        let mut position = parameters.len();
        while position > 0 {
            use Object::{Comm, File, Session, Win};
            if let Parameter {
                meaning: Meaning::Handle(Comm | File | Session | Win),
                is_value: true,
                ..
            } = parameters[position - 1]
            {
                words[index] = position as u8;
            }
            position -= 1;
        }
        index += 1;
    }
    words[Function::File_open as usize] = 0;
    words
};

impl Rank {
    /// Returns the result for the program.
    #[inline(always)]
    pub(crate) async fn serve(&self, first_word: u64) -> u64 {
        let function = Function::ALL[(asked(first_word) - ask::FIRST_FUNCTION) as usize];
        self.function.set(Some(function));
        self.is_large.set(first_word & ask::LARGE_COUNTS != 0);
        if first_word >= ask::ABI {
            Box::pin(self.learn_abi(first_word)).await;
            self.translate_arguments(function, &mut self.world.call.borrow_mut());
        }
        let subject =
            self.world.call.borrow()[usize::from(SUBJECT_WORDS[function as usize])] as u32;
        if let Some(observer) = self.world.observer {
            self.return_address.set(self.world.call.borrow()[1 + function.parameters().len()]);
            observer.enter(self.caller(), first_word % ask::ABI, self.now());
        }
        if self.strand != self.id {
            self.main().function.set(Some(function));
            self.main().return_address.set(self.return_address.get());
        }
        if self.phase.get() != Phase::Initialized
            && let Some(failure) = self.untimeliness(function)
        {
            return Box::pin(self.fail(failure)).await;
        }
        let outcome = dispatch(self, function).await;
        let code = match outcome {
            Ok(()) if !self.has_due.get() => 0,
            _ => Box::pin(self.wind_up(outcome.err(), function, subject)).await,
        };
        if let Some(observer) = self.world.observer {
            observer.leave(self.caller(), self.now());
            if let Some(steering) = self.world.steering.filter(|_| !self.is_switched.get())
                && let spans = steering.spans_to_watch(self.caller())
                && !spans.is_empty()
            {
                Box::pin(self.watch(steering, spans)).await;
            }
        }
        code
    }

    async fn wind_up(&self, error: Option<Error>, function: Function, subject: u32) -> u64 {
        let Some(error) = error.or(self.run_due_callbacks().await.err()) else { return 0 };
        let position = usize::from(SUBJECT_WORDS[function as usize]).checked_sub(1);
        let bind = |position: usize| {
            Rc::<Comm>::bind(subject.into(), function.parameters()[position], self).ok()
        };
        self.code_for_program(self.raise(error, position.and_then(bind)).await)
    }

    /// For a call outside `MPI_Init` and `MPI_Finalize`.
    #[cold]
    fn untimeliness(&self, function: Function) -> Option<Failure> {
        use Function::*;
        let is_starting = self.phase.get() == Phase::Starting;
        let is_allowed = match function {
            Init | Init_thread | Finalize => is_starting && function != Finalize,
            Initialized | Finalized | Get_version | Get_library_version => true,
            Get_processor_name | Get_address | Pcontrol | Abort => true,
            _ if self.objects().sessions.iter().next().is_some() => true,
            _ => ["_Abi_", "_Info_", "rror", "rrhandler", "_Session_"]
                .iter()
                .any(|part| function.name().contains(part)),
        };
        let when = if is_starting { "before MPI_Init" } else { "after MPI_Finalize" };
        let cause =
            (!is_allowed).then(|| format!("rank {} called {} {when}", self.id, function.name()))?;
        self.notice(|| Event::Failed { class: ERR_OTHER, cause: &cause, blame: Blame::Phase });
        Some(Failure::new(1, cause))
    }
}
