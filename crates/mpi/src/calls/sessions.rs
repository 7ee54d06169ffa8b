//! Sessions, and their two sets of processes.

use raddle_mpi_table::constants::THREAD_MULTIPLE;
use raddle_mpi_table::handles::{Object, SESSION_NULL};

use super::{Comm, Group, Handle, Int, Text, set_errhandler};
use crate::arguments::natural;
use crate::errors::Result;
use crate::rank::Rank;

const SETS: [&str; 2] = ["mpi://WORLD", "mpi://SELF"];
const LONGEST_NAME: usize = 1024;

impl Rank {
    pub(crate) fn session(&self, handle: u32) -> Result<Comm> {
        let session = self.objects().sessions.get(handle).cloned();
        session.ok_or_else(|| error!(ERR_SESSION, "the session is null, or has been finalized"))
    }

    fn process_set(&self, session: &Comm, name: Text) -> Result<Group> {
        let name = self.get_text(name, LONGEST_NAME)?;
        let position = SETS.iter().position(|set| set.as_bytes().eq_ignore_ascii_case(&name));
        let position = position.ok_or_else(|| {
            error!(ERR_ARG, "there is no process set {:?}", String::from_utf8_lossy(&name))
        })?;
        Ok([&self.comm_world, session][position].group())
    }
}

pub(crate) fn session_init(rank: &Rank, info: u32, handler: u32, new: Handle) -> Result {
    let session = rank.lone_comm(Object::Session, SESSION_NULL);
    set_errhandler(rank, session.clone(), handler)?;
    rank.take_hints(&session, info)?;
    rank.main().has_used_mpi.set(true);
    rank.set_thread_level(THREAD_MULTIPLE);
    session.handle.set(rank.register(Object::Session, |all| &mut all.sessions, session.clone())?);
    rank.set(new, session.handle.get())
}

pub(crate) async fn session_finalize(rank: &Rank, session: Handle) -> Result {
    let handle = rank.session(rank.get(session)?)?.handle.get();
    rank.unregister(|all| &mut all.sessions, handle);
    rank.objects().attached.remove(&handle);
    rank.set(session, SESSION_NULL)
}

pub(crate) fn session_get_num_psets(rank: &Rank, _: Comm, _: u32, count: Int) -> Result {
    rank.set(count, SETS.len() as i32)
}

pub(crate) fn session_get_nth_pset(
    rank: &Rank,
    _: Comm,
    _: u32,
    index: i32,
    length: Int,
    text: Text,
) -> Result {
    let name = SETS
        .get(index as usize)
        .ok_or_else(|| error!(ERR_ARG, "there is no process set {index}"))?;
    let room = natural(rank.get(length)?, "the length")?;
    if room > 0 {
        rank.set_text(text, name.as_bytes(), room)?;
    }
    rank.set(length, name.len() as i32 + 1)
}

pub(crate) fn session_get_pset_info(
    rank: &Rank,
    session: Comm,
    name: Text,
    info: Handle,
) -> Result {
    let size = rank.process_set(&session, name)?.members.len();
    rank.give_info([("mpi_size", size.to_string().into())], info)
}

pub(crate) fn group_from_session_pset(
    rank: &Rank,
    session: Comm,
    name: Text,
    group: Handle,
) -> Result {
    rank.give_group(rank.process_set(&session, name)?, group)
}
