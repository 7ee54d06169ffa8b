//! The datatypes that a rank has handles of.

use std::cell::Cell;
use std::rc::Rc;

use raddle_datatypes::Datatype;
use raddle_mpi_table::classes::ERR_TYPE;
use raddle_mpi_table::datatypes::{PREDEFINED, slot};
use raddle_mpi_table::handles::DATATYPE_NULL;

use crate::arguments::Argument;
use crate::errors::Result;
use crate::handles::Table;
use crate::rank::Rank;

pub(crate) type Types = Table<Rc<Derived>, DATATYPE_NULL>;

pub(crate) struct PredefinedTypes(Vec<Option<(u32, Rc<Datatype>)>>);

impl PredefinedTypes {
    pub(crate) fn new() -> Self {
        let mut slots = vec![None; 256];
        for (position, &(handle, kind)) in PREDEFINED.iter().enumerate() {
            slots[slot(handle.mpich)] =
                Some((handle.mpich, Rc::new(Datatype::predefined(kind).named(position))));
        }
        Self(slots)
    }

    #[inline]
    pub(crate) fn get(&self, handle: u32) -> Option<&Rc<Datatype>> {
        self.0[slot(handle)].as_ref().filter(|entry| entry.0 == handle).map(|entry| &entry.1)
    }
}

pub(crate) struct Derived {
    pub(crate) layout: Rc<Datatype>,
    pub(crate) recipe: Recipe,
    pub(crate) is_committed: Cell<bool>,
}

/// The arguments that a datatype was made with.
pub(crate) struct Recipe {
    pub(crate) combiner: i32,
    pub(crate) integers: Vec<i64>,
    pub(crate) addresses: Vec<i64>,
    /// Only if it was made by a function for large counts.
    pub(crate) counts: Vec<i64>,
    pub(crate) types: Vec<Type>,
}

#[derive(Clone)]
pub(crate) struct Type {
    pub(crate) handle: u32,
    pub(crate) layout: Rc<Datatype>,
    pub(crate) derived: Option<Rc<Derived>>,
}

impl Argument for Type {
    fn from_word(word: u64, rank: &Rank) -> Result<Self> {
        let handle = word as u32;
        if let Some(layout) = rank.world.predefined.get(handle) {
            return Ok(Self { handle, layout: layout.clone(), derived: None });
        }
        let derived = rank.objects().types.get(handle).cloned();
        let derived = derived.ok_or_else(|| Types::fault(ERR_TYPE, "datatype", handle))?;
        Ok(Self { handle, layout: derived.layout.clone(), derived: Some(derived) })
    }
}

impl Rank {
    pub(crate) fn committed(&self, handle: u32) -> Result<Rc<Datatype>> {
        let Type { layout, derived, .. } = Type::from_word(handle.into(), self)?;
        ensure!(
            derived.is_none_or(|derived| derived.is_committed.get()),
            ERR_TYPE,
            "the datatype is not committed"
        );
        Ok(layout)
    }
}
