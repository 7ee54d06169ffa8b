//! The functions for names and attributes.

use std::rc::Rc;

use raddle_mpi_table::constants::*;
use raddle_mpi_table::datatypes::PREDEFINED;

use super::{Comm, Handle, Int, Text};
use crate::arguments::Pointer;
use crate::attributes::{Bearer, Labels};
use crate::errors::Result;
use crate::rank::Rank;
use crate::types::Type;

impl Rank<'_> {
    pub(super) fn type_labels(&self, datatype: u32) -> Rc<Labels> {
        self.objects().type_labels.entry(datatype).or_default().clone()
    }

    fn set_name(&self, labels: &Labels, text: Text) -> Result {
        labels.name.replace(Some(self.get_text(text, MAX_OBJECT_NAME - 1)?));
        Ok(())
    }

    fn give_attribute(&self, found: Option<u64>, value: Pointer<u64>, flag: Int) -> Result {
        self.set(flag, found.is_some().into())?;
        found.map_or(Ok(()), |found| self.set(value, found))
    }

    /// A predefined attribute is a pointer to an integer, which must be in the program's memory.
    async fn predefined_attribute(&self, keyval: u32) -> Result<Option<u64>> {
        let values = [
            // `add_error_code` counts on this being first.
            (LASTUSEDCODE, self.objects().user_errors.last_code()),
            (TAG_UB, i32::MAX),
            (HOST, PROC_NULL),
            (IO, ANY_SOURCE),
            (WTIME_IS_GLOBAL, 1),
            (UNIVERSE_SIZE, self.comm_world.size as i32),
            (APPNUM, 0),
        ];
        let Some(index) = values.iter().position(|&(key, _)| key == keyval) else {
            return Ok(None);
        };
        if self.attribute_values.get() == 0 {
            self.attribute_values.set(
                self.scratch(values.map(|(_, value)| value.to_ne_bytes()).as_flattened()).await?,
            );
        }
        Ok(Some(self.attribute_values.get() + 4 * index as u64))
    }
}

pub(crate) fn comm_get_name(rank: &Rank, comm: Comm, text: Text, length: Int) -> Result {
    rank.set(length, rank.set_text(text, &comm.name(), MAX_OBJECT_NAME)?)
}

pub(crate) fn comm_set_name(rank: &Rank, comm: Comm, text: Text) -> Result {
    rank.set_name(&comm.labels, text)
}

pub(crate) fn type_get_name(rank: &Rank, datatype: Type, text: Text, length: Int) -> Result {
    let predefined = || {
        PREDEFINED
            .iter()
            .find(|entry| entry.0 == datatype.handle)
            .map(|entry| format!("MPI_{}", entry.1).into())
    };
    let name = rank.type_labels(datatype.handle).name.borrow().clone().or_else(predefined);
    rank.set(length, rank.set_text(text, &name.unwrap_or_default(), MAX_OBJECT_NAME)?)
}

pub(crate) fn type_set_name(rank: &Rank, datatype: Type, text: Text) -> Result {
    rank.set_name(&rank.type_labels(datatype.handle), text)
}

pub(crate) fn comm_create_keyval(
    rank: &Rank,
    copy: u64,
    delete: u64,
    keyval: Handle,
    extra: u64,
) -> Result {
    rank.set(keyval, rank.create_keyval(Bearer::Comm, [copy, delete, extra])?)
}

pub(crate) fn type_create_keyval(
    rank: &Rank,
    copy: u64,
    delete: u64,
    keyval: Handle,
    extra: u64,
) -> Result {
    rank.set(keyval, rank.create_keyval(Bearer::Type, [copy, delete, extra])?)
}

pub(crate) fn comm_free_keyval(rank: &Rank, keyval: Handle) -> Result {
    rank.free_keyval(Bearer::Comm, keyval)
}

pub(crate) fn type_free_keyval(rank: &Rank, keyval: Handle) -> Result {
    rank.free_keyval(Bearer::Type, keyval)
}

pub(crate) async fn comm_get_attr(
    rank: &Rank<'_>,
    comm: Comm,
    keyval: u32,
    value: Pointer<u64>,
    flag: Int,
) -> Result {
    let found = match rank.predefined_attribute(keyval).await? {
        None => comm.labels.attribute(rank.keyval(Bearer::Comm, keyval)?.handle),
        found => found,
    };
    rank.give_attribute(found, value, flag)
}

pub(crate) fn type_get_attr(
    rank: &Rank,
    datatype: Type,
    keyval: u32,
    value: Pointer<u64>,
    flag: Int,
) -> Result {
    let keyval = rank.keyval(Bearer::Type, keyval)?;
    rank.give_attribute(rank.type_labels(datatype.handle).attribute(keyval.handle), value, flag)
}

pub(crate) async fn comm_set_attr(rank: &Rank<'_>, comm: Comm, keyval: u32, value: u64) -> Result {
    rank.set_attribute(&comm.labels, comm.handle.get(), rank.keyval(Bearer::Comm, keyval)?, value)
        .await
}

pub(crate) async fn type_set_attr(
    rank: &Rank<'_>,
    Type { handle, .. }: Type,
    keyval: u32,
    value: u64,
) -> Result {
    rank.set_attribute(&rank.type_labels(handle), handle, rank.keyval(Bearer::Type, keyval)?, value)
        .await
}

pub(crate) async fn comm_delete_attr(rank: &Rank<'_>, comm: Comm, keyval: u32) -> Result {
    rank.delete_attribute(&comm.labels, comm.handle.get(), &*rank.keyval(Bearer::Comm, keyval)?)
        .await
}

pub(crate) async fn type_delete_attr(
    rank: &Rank<'_>,
    Type { handle, .. }: Type,
    keyval: u32,
) -> Result {
    rank.delete_attribute(&rank.type_labels(handle), handle, &*rank.keyval(Bearer::Type, keyval)?)
        .await
}
