//! Error handlers, classes and codes.

use raddle_mpi_table::classes::{ERR_UNKNOWN, describe};
use raddle_mpi_table::constants::{ERR_LASTCODE, MAX_ERROR_STRING};
use raddle_mpi_table::handles::*;

use super::{Comm, Handle, Int, Text};
use crate::arguments::Pointer;
use crate::errors::{Convention, Error, Handler, Result};
use crate::observer::Blame;
use crate::rank::Rank;

/// The codes of refused functions count from here.
const FIRST_REFUSAL: i32 = 0x100;

#[derive(Default)]
pub(crate) struct UserErrors {
    /// The class and the text of each code that the program has added, and not removed.
    added: Vec<Option<(i32, Vec<u8>)>>,
    refusals: Vec<(i32, String)>,
}

impl UserErrors {
    pub(super) fn last_code(&self) -> i32 {
        ERR_LASTCODE + self.added.len() as i32
    }

    fn entry(&mut self, code: i32) -> Result<&mut Option<(i32, Vec<u8>)>> {
        let entry = self
            .added
            .get_mut(code.wrapping_sub(ERR_LASTCODE + 1) as usize)
            .filter(|entry| entry.is_some());
        entry.ok_or_else(|| error!(ERR_ARG, "the code {code} was not added"))
    }

    /// A code of `class` whose text names a function.
    pub(crate) fn naming(&mut self, class: i32, function: &str) -> i32 {
        let known = self.refusals.iter().position(|refusal| refusal.1 == function);
        self.refusals.extend(known.is_none().then(|| (class, function.into())));
        FIRST_REFUSAL + known.unwrap_or(self.refusals.len() - 1) as i32
    }

    /// A code's class and text.
    fn explain(&mut self, code: i32) -> (i32, Vec<u8>) {
        if let Some((class, function)) =
            self.refusals.get(code.wrapping_sub(FIRST_REFUSAL) as usize)
        {
            return (*class, format!("raddle does not simulate {function}").into());
        }
        let own = describe(code).map(|(name, meaning)| (code, format!("{name}: {meaning}").into()));
        own.or_else(|| self.entry(code).ok()?.clone())
            .unwrap_or((ERR_UNKNOWN, "an unknown error code".into()))
    }
}

impl Rank {
    fn handler(&self, handle: u32) -> Result<Option<Handler>> {
        let handler = self.objects().handlers.get(handle).copied();
        ensure!(
            handler.is_some() || (ERRORS_ARE_FATAL..=ERRORS_ABORT).contains(&handle),
            ERR_ARG,
            "the error handler is not one"
        );
        Ok(handler)
    }

    fn give_handler(&self, handler: Handler, new: Handle) -> Result {
        ensure!(handler.function != 0, ERR_ARG, "the function is a null pointer");
        let handle = self.objects().handlers.insert(handler)?;
        self.set(new, handle)
    }

    fn publish_last_code(&self) -> Result<i32> {
        let (last, address) = {
            let objects = self.objects();
            (objects.user_errors.last_code(), objects.attribute_values)
        };
        if address != 0 {
            self.set(Pointer::new(address), last)?;
        }
        Ok(last)
    }
}

pub(crate) fn create_errhandler(rank: &Rank, function: u64, new: Handle) -> Result {
    rank.give_handler(
        Handler { object: Some(rank.subject()), function, convention: Convention::C },
        new,
    )
}

pub(crate) fn create_errhandler_x(
    rank: &Rank,
    function: u64,
    _: u64,
    extra: u64,
    new: Handle,
) -> Result {
    rank.give_handler(
        Handler { object: None, function, convention: Convention::ByValue(extra) },
        new,
    )
}

pub(crate) fn errhandler_set_cxx(rank: &Rank, handle: u32, proxy: u64) -> Result {
    rank.objects()
        .handlers
        .get_mut(handle)
        .into_iter()
        .for_each(|handler| handler.convention = Convention::Through(proxy));
    Ok(())
}

pub(crate) fn set_errhandler(rank: &Rank, comm: Comm, handle: u32) -> Result {
    let object = rank.handler(handle)?.and_then(|handler| handler.object);
    ensure!(
        object.is_none_or(|object| object == comm.object),
        ERR_ARG,
        "the error handler is for another kind of object"
    );
    comm.handler.set(handle);
    Ok(())
}

pub(crate) fn get_errhandler(rank: &Rank, comm: Comm, handler: Handle) -> Result {
    rank.set(handler, comm.handler.get())
}

pub(crate) fn errhandler_free(rank: &Rank, handler: Handle) -> Result {
    rank.handler(rank.get(handler)?)?;
    rank.set(handler, ERRHANDLER_NULL)
}

pub(crate) async fn call_errhandler(rank: &Rank, comm: Comm, code: i32) -> Result {
    let error = Error::new(code, format_args!("the program raised an error"));
    rank.raise(error.blaming(Blame::Nobody), Some(comm)).await;
    Ok(())
}

pub(crate) fn error_class(rank: &Rank, code: i32, found: Int) -> Result {
    let (class, _) = rank.objects().user_errors.explain(code);
    rank.set(found, class)
}

pub(crate) fn error_string(rank: &Rank, code: i32, text: Text, length: Int) -> Result {
    let (_, meaning) = rank.objects().user_errors.explain(code);
    rank.set(length, rank.set_text(text, &meaning, rank.limit(MAX_ERROR_STRING))?)
}

pub(crate) fn add_error_class(rank: &Rank, class: Int) -> Result {
    let next = rank.objects().user_errors.last_code() + 1;
    add_error_code(rank, next, class)
}

pub(crate) fn add_error_code(rank: &Rank, class: i32, code: Int) -> Result {
    rank.objects().user_errors.added.push(Some((class, Vec::new())));
    rank.set(code, rank.publish_last_code()?)
}

pub(crate) fn add_error_string(rank: &Rank, code: i32, text: Text) -> Result {
    let text = rank.get_text(text, rank.limit(MAX_ERROR_STRING))?;
    rank.objects().user_errors.entry(code)?.iter_mut().for_each(|entry| entry.1.clone_from(&text));
    Ok(())
}

pub(crate) fn remove_error_string(rank: &Rank, code: i32) -> Result {
    rank.objects().user_errors.entry(code)?.iter_mut().for_each(|entry| entry.1.clear());
    Ok(())
}

pub(crate) fn remove_error(rank: &Rank, code: i32) -> Result {
    {
        let errors = &mut rank.objects().user_errors;
        let has_text = errors.entry(code)?.as_ref().is_some_and(|entry| !entry.1.is_empty());
        let members = errors.added.iter().flatten().filter(|entry| entry.0 == code).count();
        ensure!(
            !has_text && members <= 1,
            ERR_OTHER,
            "its text or its codes must be removed first"
        );
        *errors.entry(code)? = None;
        while errors.added.pop_if(|entry| entry.is_none()).is_some() {}
    }
    rank.publish_last_code().map(drop)
}
