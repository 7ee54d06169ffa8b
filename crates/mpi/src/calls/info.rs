//! Info objects. The standard's hints are kept with their objects, but change nothing.

use std::cell::RefCell;
use std::rc::Rc;

use raddle_mpi_table::constants::{MAX_INFO_KEY, MAX_INFO_VAL};
use raddle_mpi_table::handles::{INFO_ENV, INFO_NULL, Object};

use super::{Comm, Handle, Int, Text};
use crate::arguments::{Argument, natural};
use crate::errors::Result;
use crate::rank::Rank;

#[derive(Clone, Default)]
pub(crate) struct Info(RefCell<Vec<(Key, Vec<u8>)>>);

#[derive(Clone, PartialEq)]
pub(crate) struct Key(Vec<u8>);

/// With their defaults. One that has none is shown only once it is set.
fn known_hints(object: Object) -> &'static [(&'static str, &'static str)] {
    match object {
        Object::Comm => &[
            ("mpi_assert_no_any_tag", "false"),
            ("mpi_assert_no_any_source", "false"),
            ("mpi_assert_exact_length", "false"),
            ("mpi_assert_allow_overtaking", "false"),
            ("mpi_hw_resource_type", ""),
        ],
        Object::Win => &[
            ("no_locks", "false"),
            ("accumulate_ordering", "rar,raw,war,waw"),
            ("accumulate_ops", "same_op_no_op"),
            ("same_size", "false"),
            ("same_disp_unit", "false"),
            ("alloc_shared_noncontig", "false"),
        ],
        Object::File => &[
            ("access_style", ""),
            ("cb_block_size", ""),
            ("cb_buffer_size", "16777216"),
            ("cb_nodes", "1"),
            ("collective_buffering", ""),
            ("striping_factor", ""),
            ("striping_unit", ""),
        ],
        _ => &[("thread_level", "MPI_THREAD_MULTIPLE")],
    }
}

impl Rank {
    pub(crate) fn give_info<'a>(
        &self,
        entries: impl IntoIterator<Item = (&'a str, Vec<u8>)>,
        info: Handle,
    ) -> Result {
        info_dup(self, Info::of(entries), info)
    }

    /// `info` may be null.
    pub(crate) fn take_hints(&self, comm: &Comm, info: u32) -> Result {
        if info != INFO_NULL {
            let entries = Rc::<Info>::from_word(info.into(), self)?.0.borrow().clone();
            entries.into_iter().for_each(|(key, value)| comm.labels().hints.put(key, value));
        }
        Ok(())
    }
}

impl Info {
    fn of<'a>(entries: impl IntoIterator<Item = (&'a str, Vec<u8>)>) -> Rc<Self> {
        Rc::new(Self(RefCell::new(
            entries.into_iter().map(|(key, value)| (Key(key.into()), value)).collect(),
        )))
    }

    pub(crate) fn get(&self, key: &str) -> Option<Vec<u8>> {
        self.position(&Key(key.into())).map(|position| self.0.borrow()[position].1.clone())
    }

    fn put(&self, key: Key, value: Vec<u8>) {
        match self.position(&key) {
            Some(position) => self.0.borrow_mut()[position].1 = value,
            None => self.0.borrow_mut().push((key, value)),
        }
    }

    fn position(&self, key: &Key) -> Option<usize> {
        self.0.borrow().iter().position(|entry| entry.0 == *key)
    }

    /// Says through `flag` whether there is one.
    fn value(&self, rank: &Rank, key: &Key, flag: Int) -> Result<Option<Vec<u8>>> {
        let position = self.position(key);
        rank.set(flag, position.is_some().into())?;
        Ok(position.map(|position| self.0.borrow()[position].1.clone()))
    }
}

impl Argument for Rc<Info> {
    fn from_word(word: u64, rank: &Rank) -> Result<Self> {
        let info = if word as u32 == INFO_ENV {
            Some(Info::of([("maxprocs", rank.comm_world.size.to_string().into())]))
        } else {
            rank.objects().infos.get(word as u32).cloned()
        };
        info.ok_or_else(|| error!(ERR_INFO, "the info object is null, or has been freed"))
    }
}

impl Argument for Key {
    fn from_word(word: u64, rank: &Rank) -> Result<Self> {
        ensure!(word != 0, ERR_INFO_KEY, "the key is a null pointer");
        let key = rank.get_text(Text::new(word), rank.limit(MAX_INFO_KEY) + 1)?;
        ensure!(
            (1..=rank.limit(MAX_INFO_KEY)).contains(&key.len()),
            ERR_INFO_KEY,
            "the key is empty or too long"
        );
        Ok(Self(key))
    }
}

pub(crate) fn info_create(rank: &Rank, info: Handle) -> Result {
    info_dup(rank, Rc::default(), info)
}

pub(crate) fn info_dup(rank: &Rank, info: Rc<Info>, copy: Handle) -> Result {
    let handle = rank.register(Object::Info, |all| &mut all.infos, Rc::new(Info::clone(&info)))?;
    rank.set(copy, handle)
}

pub(crate) fn info_free(rank: &Rank, info: Handle) -> Result {
    let handle = rank.get(info)?;
    ensure!(
        rank.unregister(|all| &mut all.infos, handle).is_some(),
        ERR_INFO,
        "the info object is null, or has been freed"
    );
    rank.set(info, INFO_NULL)
}

pub(crate) fn info_set(rank: &Rank, info: Rc<Info>, key: Key, value: Text) -> Result {
    let value = rank.get_text(value, rank.limit(MAX_INFO_VAL) + 1)?;
    ensure!(value.len() <= rank.limit(MAX_INFO_VAL), ERR_INFO_VALUE, "the value is too long");
    info.put(key, value);
    Ok(())
}

pub(crate) fn info_delete(_: &Rank, info: Rc<Info>, key: Key) -> Result {
    let position =
        info.position(&key).ok_or_else(|| error!(ERR_INFO_NOKEY, "the key is not set"))?;
    info.0.borrow_mut().remove(position);
    Ok(())
}

pub(crate) fn info_get(
    rank: &Rank,
    info: Rc<Info>,
    key: Key,
    length: i32,
    text: Text,
    flag: Int,
) -> Result {
    let room = natural(length, "the length")? + 1;
    info.value(rank, &key, flag)?
        .map_or(Ok(()), |value| rank.set_text(text, &value, room).map(drop))
}

pub(crate) fn info_get_string(
    rank: &Rank,
    info: Rc<Info>,
    key: Key,
    length: Int,
    text: Text,
    flag: Int,
) -> Result {
    let room = natural(rank.get(length)?, "the length")?;
    let Some(value) = info.value(rank, &key, flag)? else { return Ok(()) };
    if room > 0 {
        rank.set_text(text, &value, room)?;
    }
    rank.set(length, value.len() as i32 + 1)
}

pub(crate) fn info_get_valuelen(
    rank: &Rank,
    info: Rc<Info>,
    key: Key,
    length: Int,
    flag: Int,
) -> Result {
    info.value(rank, &key, flag)?.map_or(Ok(()), |value| rank.set(length, value.len() as i32))
}

pub(crate) fn info_get_nkeys(rank: &Rank, info: Rc<Info>, count: Int) -> Result {
    rank.set(count, info.0.borrow().len() as i32)
}

pub(crate) fn info_get_nthkey(rank: &Rank, info: Rc<Info>, index: i32, key: Text) -> Result {
    let entries = info.0.borrow();
    let (Key(found), _) =
        entries.get(index as usize).ok_or_else(|| error!(ERR_ARG, "there is no key {index}"))?;
    rank.set_text(key, found, rank.limit(MAX_INFO_KEY) + 1).map(drop)
}

pub(crate) fn info_create_env(rank: &Rank, _: i32, _: u64, info: Handle) -> Result {
    info_dup(rank, Argument::from_word(INFO_ENV.into(), rank)?, info)
}

pub(crate) fn get_info(rank: &Rank, comm: Comm, info: Handle) -> Result {
    let hints = known_hints(comm.object).iter().chain(&[("mpi_memory_alloc_kinds", "mpi,system")]);
    let hints =
        hints.map(|&(key, default)| (key, comm.labels().hints.get(key).unwrap_or(default.into())));
    rank.give_info(hints.filter(|(_, value)| !value.is_empty()), info)
}

pub(crate) fn set_info(rank: &Rank, comm: Comm, info: u32) -> Result {
    rank.take_hints(&comm, info)
}
