//! Error handlers, classes and codes.

use raddle_mpi_table::classes::{ERR_UNKNOWN, describe};
use raddle_mpi_table::constants::{
    ERR_LASTCODE, ERRHANDLER_NULL, ERRORS_ABORT, ERRORS_ARE_FATAL, ERRORS_RETURN, MAX_ERROR_STRING,
};

use super::{Comm, Handle, Int, Text};
use crate::arguments::{Argument, Pointer};
use crate::errors::{Error, Handler, Result};
use crate::rank::Rank;

/// The class and the text of each code that a program has added.
#[derive(Default)]
pub(crate) struct UserErrors(Vec<(i32, Vec<u8>)>);

impl UserErrors {
    pub(super) fn last_code(&self) -> i32 {
        ERR_LASTCODE + self.0.len() as i32
    }

    fn get(&mut self, code: i32) -> Option<&mut (i32, Vec<u8>)> {
        self.0.get_mut(usize::try_from(code.checked_sub(ERR_LASTCODE + 1)?).ok()?)
    }
}

impl Argument for Handler {
    fn from_word(word: u64, rank: &Rank) -> Result<Self> {
        let function = match word as u32 {
            ERRORS_ARE_FATAL | ERRORS_RETURN | ERRORS_ABORT => Some(0),
            handle => rank.objects().handlers.get(handle).copied(),
        };
        Ok(Self {
            handle: word as u32,
            function: function.ok_or_else(|| error!(ERR_ARG, "the error handler is not one"))?,
        })
    }
}

pub(crate) fn comm_create_errhandler(rank: &Rank, function: u64, handler: Handle) -> Result {
    ensure!(function != 0, ERR_ARG, "the function is a null pointer");
    let handle = rank.objects().handlers.insert(function)?;
    rank.set(handler, handle)
}

pub(crate) fn comm_set_errhandler(_: &Rank, comm: Comm, handler: Handler) -> Result {
    comm.handler.set(handler);
    Ok(())
}

pub(crate) fn comm_get_errhandler(rank: &Rank, comm: Comm, handler: Handle) -> Result {
    rank.set(handler, comm.handler.get().handle)
}

pub(crate) fn errhandler_free(rank: &Rank, handler: Handle) -> Result {
    Handler::from_word(rank.get(handler)?.into(), rank)?;
    rank.set(handler, ERRHANDLER_NULL)
}

pub(crate) async fn comm_call_errhandler(rank: &Rank<'_>, comm: Comm, code: i32) -> Result {
    rank.raise(Error::new(code, format_args!("the program raised an error")), comm.handle.get())
        .await;
    Ok(())
}

pub(crate) fn error_class(rank: &Rank, code: i32, class: Int) -> Result {
    let added = rank.objects().user_errors.get(code).map(|error| error.0);
    rank.set(class, added.or(describe(code).map(|_| code)).unwrap_or(ERR_UNKNOWN))
}

pub(crate) fn error_string(rank: &Rank, code: i32, text: Text, length: Int) -> Result {
    let added = rank.objects().user_errors.get(code).map(|error| error.1.clone());
    let own = || {
        describe(code)
            .map_or("an unknown error code".into(), |(name, meaning)| format!("{name}: {meaning}"))
    };
    rank.set(length, rank.set_text(text, &added.unwrap_or_else(|| own().into()), MAX_ERROR_STRING)?)
}

pub(crate) fn add_error_class(rank: &Rank, class: Int) -> Result {
    let next = rank.objects().user_errors.last_code() + 1;
    add_error_code(rank, next, class)
}

pub(crate) fn add_error_code(rank: &Rank, class: i32, code: Int) -> Result {
    rank.objects().user_errors.0.push((class, Vec::new()));
    let last = rank.objects().user_errors.last_code();
    if rank.attribute_values.get() != 0 {
        rank.set(Pointer::new(rank.attribute_values.get()), last)?;
    }
    rank.set(code, last)
}

pub(crate) fn add_error_string(rank: &Rank, code: i32, text: Text) -> Result {
    let text = rank.get_text(text, MAX_ERROR_STRING)?;
    rank.objects()
        .user_errors
        .get(code)
        .ok_or_else(|| error!(ERR_ARG, "the code {code} was not added"))?
        .1 = text;
    Ok(())
}
