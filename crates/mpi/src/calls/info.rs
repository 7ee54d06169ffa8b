//! Info objects. Nothing takes hints from them.

use std::cell::RefCell;
use std::rc::Rc;

use raddle_mpi_table::constants::{INFO_ENV, INFO_NULL, MAX_INFO_KEY, MAX_INFO_VAL};

use super::{Comm, Handle, Int, Text};
use crate::arguments::{Argument, natural};
use crate::errors::Result;
use crate::rank::Rank;

#[derive(Clone, Default)]
pub(crate) struct Info(RefCell<Vec<(Key, Vec<u8>)>>);

#[derive(Clone, PartialEq)]
pub(crate) struct Key(Vec<u8>);

impl Info {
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
            Some(Rc::default())
        } else {
            rank.objects().infos.get(word as u32).cloned()
        };
        info.ok_or_else(|| error!(ERR_INFO, "the info object is null, or has been freed"))
    }
}

impl Argument for Key {
    fn from_word(word: u64, rank: &Rank) -> Result<Self> {
        ensure!(word != 0, ERR_INFO_KEY, "the key is a null pointer");
        let key = rank.get_text(Text::new(word), MAX_INFO_KEY + 1)?;
        ensure!(
            (1..=MAX_INFO_KEY).contains(&key.len()),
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
    let handle = rank.objects().infos.insert(Rc::new(Info::clone(&info)))?;
    rank.set(copy, handle)
}

pub(crate) fn info_free(rank: &Rank, info: Handle) -> Result {
    let handle = rank.get(info)?;
    ensure!(
        rank.objects().infos.remove(handle).is_some(),
        ERR_INFO,
        "the info object is null, or has been freed"
    );
    rank.set(info, INFO_NULL)
}

pub(crate) fn info_set(rank: &Rank, info: Rc<Info>, key: Key, value: Text) -> Result {
    let value = rank.get_text(value, MAX_INFO_VAL + 1)?;
    ensure!(value.len() <= MAX_INFO_VAL, ERR_INFO_VALUE, "the value is too long");
    match info.position(&key) {
        Some(position) => info.0.borrow_mut()[position].1 = value,
        None => info.0.borrow_mut().push((key, value)),
    }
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
    rank.set_text(key, found, MAX_INFO_KEY + 1).map(drop)
}

pub(crate) fn comm_get_info(rank: &Rank, _: Comm, info: Handle) -> Result {
    info_create(rank, info)
}

pub(crate) fn comm_set_info(_: &Rank, _: Comm, _: u32) -> Result {
    Ok(())
}
