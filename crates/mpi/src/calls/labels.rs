//! The functions for names and attributes.

use std::cell::Cell;
use std::rc::Rc;

use raddle_mpi_table::Meaning;
use raddle_mpi_table::constants::*;
use raddle_mpi_table::handles::{self, Object};

use super::{Handle, Int, Text};
use crate::arguments::{Argument, Pointer};
use crate::attributes::{Bearer, Keyval};
use crate::errors::Result;
use crate::handles::Kind;
use crate::rank::Rank;

impl Rank {
    /// Its value, and what C gets: the address of a copy in the program's memory.
    async fn predefined_attribute(&self, bearer: &Bearer, keyval: u32) -> Result<Option<[u64; 2]>> {
        let named = |family, value: i32| self.outward(Meaning::Named(family), value as u64);
        let window =
            (bearer.object == Object::Win).then(|| self.window(bearer.handle)).transpose()?;
        let values = match (&window, bearer.object) {
            (Some(window), _) if keyval == WIN_BASE => return Ok(Some([window.own.base; 2])),
            (Some(window), _) => vec![
                (WIN_SIZE, window.own.bytes),
                (WIN_DISP_UNIT, window.own.unit),
                (WIN_CREATE_FLAVOR, named(Family::Flavor, window.flavor)),
                (WIN_MODEL, named(Family::Model, WIN_UNIFIED)),
            ],
            (_, Object::Comm) => vec![
                // `publish_last_code` counts on this being first.
                (LASTUSEDCODE, self.objects().user_errors.last_code() as u64),
                (TAG_UB, i32::MAX as u64),
                (HOST, named(Family::Rank, PROC_NULL)),
                (IO, named(Family::Rank, ANY_SOURCE)),
                (WTIME_IS_GLOBAL, 1),
                (UNIVERSE_SIZE, self.comm_world.size.into()),
                (APPNUM, 0),
            ],
            _ => Vec::new(),
        };
        let Some(index) = values.iter().position(|&(key, _)| key == keyval) else {
            return Ok(None);
        };
        let mut address = window.as_ref().map_or_else(
            || self.objects().attribute_values,
            |window| window.attribute_values.get(),
        );
        if address == 0 {
            address = self
                .scratch(
                    &values.iter().flat_map(|(_, value)| value.to_le_bytes()).collect::<Vec<_>>(),
                )
                .await?;
            match window {
                Some(window) => window.attribute_values.set(address),
                None => self.objects().attribute_values = address,
            }
        }
        Ok(Some([values[index].1, address + 8 * index as u64]))
    }
}

/// Null handles have names too.
pub(crate) fn get_name(rank: &Rank, handle: u32, text: Text, length: Int) -> Result {
    let object = rank.subject();
    let predefined = handles::predefined()
        .find(|known| known.object == object && known.mpich == handle)
        .map(|known| known.name);
    let mut name = predefined.map_or(Vec::new(), |name| format!("MPI_{name}").into());
    if !predefined.is_some_and(|name| name.ends_with("_NULL")) {
        let bearer = Bearer::bind(handle.into(), rank.called().parameters()[0], rank)?;
        name = bearer.labels.name.borrow().clone().unwrap_or(name);
    }
    rank.set(length, rank.set_text(text, &name, rank.limit(MAX_OBJECT_NAME))?)
}

pub(crate) fn set_name(rank: &Rank, bearer: Bearer, text: Text) -> Result {
    bearer.labels.name.replace(Some(rank.get_text(text, rank.limit(MAX_OBJECT_NAME) - 1)?));
    Ok(())
}

/// A freed key lives on in its attributes, so handles are never reused.
pub(crate) fn create_keyval(
    rank: &Rank,
    copy: u64,
    delete: u64,
    new: Handle,
    extra: u64,
) -> Result {
    let mut objects = rank.objects();
    let handle = Kind::<KEYVAL_INVALID>::handle(objects.keyvals_made)?;
    objects.keyvals_made += 1;
    let keyval = Rc::new(Keyval {
        handle,
        object: rank.subject(),
        copy,
        delete,
        extra,
        proxies: Cell::new(None),
    });
    objects.keyvals.insert(handle, (Rc::downgrade(&keyval), Some(keyval)));
    rank.set(new, handle)
}

pub(crate) fn keyval_set_proxy(rank: &Rank, keyval: u32, copy: u64, delete: u64) -> Result {
    rank.keyval(None, keyval).map(|keyval| keyval.proxies.set(Some([copy, delete])))
}

pub(crate) fn free_keyval(rank: &Rank, keyval: Handle) -> Result {
    let key = rank.keyval(Some(rank.subject()), rank.get(keyval)?)?;
    rank.objects().keyvals.entry(key.handle).and_modify(|(_, held)| *held = None);
    rank.forget_if_last(key);
    rank.set(keyval, KEYVAL_INVALID)
}

pub(crate) async fn get_attr(
    rank: &Rank,
    bearer: Bearer,
    keyval: u32,
    value: Pointer<u64>,
    flag: Int,
) -> Result {
    get_typed_attr(rank, bearer, keyval, value, flag, 0).await
}

pub(crate) async fn get_typed_attr(
    rank: &Rank,
    bearer: Bearer,
    keyval: u32,
    value: Pointer<u64>,
    flag: Int,
    fortran_type: i32,
) -> Result {
    // Each of Fortran's predefined keys follows C's, which is odd.
    let in_c = if fortran_type == 0 { keyval } else { keyval.wrapping_sub(1) | 1 };
    let mut found = rank.predefined_attribute(&bearer, in_c).await?;
    if found.is_none() {
        let attribute = bearer.attribute(rank.keyval(Some(bearer.object), keyval)?.handle);
        found = attribute.map(|attribute| [attribute.value, attribute.in_c]);
    }
    rank.set(flag, found.is_some().into())?;
    found.map_or(Ok(()), |found| rank.set(value, found[usize::from(fortran_type == 0)]))
}

pub(crate) async fn set_attr(rank: &Rank, bearer: Bearer, keyval: u32, value: u64) -> Result {
    set_typed_attr(rank, bearer, keyval, value, 0).await
}

pub(crate) async fn set_typed_attr(
    rank: &Rank,
    bearer: Bearer,
    keyval: u32,
    value: u64,
    fortran_type: i32,
) -> Result {
    rank.set_attribute(&bearer, rank.keyval(Some(bearer.object), keyval)?, value, fortran_type)
        .await
}

pub(crate) async fn delete_attr(rank: &Rank, bearer: Bearer, keyval: u32) -> Result {
    rank.delete_attribute(&bearer, rank.keyval(Some(bearer.object), keyval)?.handle).await
}
