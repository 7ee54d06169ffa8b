//! From a call's number to the function that serves it.

use raddle_mpi_table::{Function, functions};

use crate::arguments::Argument;
use crate::calls;
use crate::errors::Result;
use crate::rank::{Phase, Rank};
use crate::world::Failure;

/// Binds each parameter to its argument, as the type that the serving function wants.
macro_rules! bind {
    ($rank:ident $($parameter:ident)*) => {
        let [_, $($parameter,)* ..] = *$rank.world.call.borrow();
        $(let $parameter = Argument::from_word($parameter, $rank)?;)*
    };
}

macro_rules! dispatch {
    (
        local { $($local_name:ident $local:ident($($local_parameter:ident)*))* }
        messaging { $($messaging_name:ident $messaging:ident($($messaging_parameter:ident)*))* }
        waiting { $($waiting_name:ident $waiting:ident($($waiting_parameter:ident)*))* }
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
        async fn dispatch(rank: &Rank<'_>, function: Function) -> Result {
            match function {
                $(Function::$messaging_name => {
                    let ($($messaging_parameter,)*) = {
                        bind!(rank $($messaging_parameter)*);
                        ($($messaging_parameter,)*)
                    };
                    rank.catch_up().await;
                    calls::$messaging(rank $(, $messaging_parameter)*).await
                })*
                $(Function::$waiting_name)|* => {
                    let call = start_waiting(rank, function)?;
                    rank.catch_up().await;
                    call.await
                }
                _ => serve_locally(rank, function),
            }
        }

        fn start_waiting<'a>(rank: &'a Rank, function: Function) -> Result<std::pin::Pin<Box<dyn Future<Output = Result> + 'a>>> {
            match function {
                $(Function::$waiting_name => {
                    bind!(rank $($waiting_parameter)*);
                    Ok(Box::pin(calls::$waiting(rank $(, $waiting_parameter)*)))
                })*
                _ => unreachable!("it is in another group"),
            }
        }
    };
}

functions!(dispatch);

/// For each function, which word of its call is its communicator, or 0.
const COMM_WORDS: [u8; Function::ALL.len()] = {
    let (mut words, mut index) = ([0; Function::ALL.len()], 0);
    while index < words.len() {
        let (parameters, mut position) = (Function::ALL[index].parameters(), 0);
        while position < parameters.len() {
            if matches!(parameters[position].as_bytes(), b"comm") {
                words[index] = position as u8 + 1;
            }
            position += 1;
        }
        index += 1;
    }
    words
};

impl Rank<'_> {
    #[inline(always)]
    pub(crate) async fn serve(&self, function: Function) -> i32 {
        self.function.set(Some(function));
        // A call's first word is no handle.
        let comm = self.world.call.borrow()[usize::from(COMM_WORDS[function as usize])] as u32;
        if self.phase.get() != Phase::Initialized && !self.may_call_now(function) {
            let when = if self.phase.get() == Phase::Starting {
                "before MPI_Init"
            } else {
                "after MPI_Finalize"
            };
            return self
                .end_run(Failure::new(
                    1,
                    format!("rank {} called {} {when}", self.id, function.name()),
                ))
                .await;
        }
        if let Some(observer) = self.world.observer {
            observer.enter(
                self.id,
                function,
                &self.world.call.borrow()[1..=function.parameters().len()],
                self.now(),
            );
        }
        let code = match dispatch(self, function).await {
            Ok(()) => 0,
            Err(error) => Box::pin(self.raise(error, comm)).await,
        };
        if let Some(observer) = self.world.observer {
            observer.leave(self.id, function, self.now());
        }
        code
    }

    /// Outside `MPI_Init` and `MPI_Finalize`.
    #[cold]
    fn may_call_now(&self, function: Function) -> bool {
        use Function::*;
        match function {
            Init | Init_thread => self.phase.get() == Phase::Starting,
            Initialized | Finalized | Get_version | Get_library_version | Get_processor_name
            | Get_address | Error_class | Error_string | Errhandler_free | Pcontrol | Abort => true,
            _ => function.name().starts_with("MPI_Info_"),
        }
    }
}
