//! The names, hints and attributes of objects.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use raddle_mpi_table::handles::Object;
use raddle_mpi_table::{Meaning, Parameter};
use rustc_hash::FxHashMap;

use crate::arguments::{Argument, Pointer};
use crate::calls::Info;
use crate::comm::Comm;
use crate::errors::Result;
use crate::rank::Rank;
use crate::types::Type;

/// The standard ABI's `MPI_COMM_DUP_FN`.
const PLAIN_COPY: u64 = 1;

pub(crate) struct Keyval {
    pub(crate) handle: u32,
    pub(crate) object: Object,
    pub(crate) copy: u64,
    pub(crate) delete: u64,
    pub(crate) extra: u64,
    /// Another language's functions that call those two.
    pub(crate) proxies: Cell<Option<[u64; 2]>>,
}

/// Each key, and the program's hold on it. A freed key lives on in its attributes.
pub(crate) type Keyvals = FxHashMap<u32, (Weak<Keyval>, Option<Rc<Keyval>>)>;

#[derive(Clone)]
pub(crate) struct Attribute {
    pub(crate) keyval: Rc<Keyval>,
    pub(crate) value: u64,
    /// MPICH's number for the kind of Fortran integer that the value is, or 0 if it was set from C.
    pub(crate) fortran_type: i32,
    /// What C gets. For a Fortran integer, that is the address of a copy.
    pub(crate) in_c: u64,
}

#[derive(Default)]
pub(crate) struct Labels {
    pub(crate) name: RefCell<Option<Vec<u8>>>,
    pub(crate) hints: Info,
    /// In the order in which they were set. Callbacks may change them, so no borrow lasts over one.
    attributes: RefCell<Vec<Attribute>>,
}

/// An object with attributes.
pub(crate) struct Bearer {
    pub(crate) object: Object,
    pub(crate) handle: u32,
    pub(crate) labels: Rc<Labels>,
}

impl Bearer {
    pub(crate) fn attribute(&self, keyval: u32) -> Option<Attribute> {
        self.labels.attributes.borrow().iter().find(|entry| entry.keyval.handle == keyval).cloned()
    }
}

impl Comm {
    pub(crate) fn bearer(&self) -> Bearer {
        Bearer { object: self.object, handle: self.handle.get(), labels: self.labels().clone() }
    }
}

impl Argument for Bearer {
    fn from_word(word: u64, rank: &Rank) -> Result<Self> {
        Ok(rank.type_bearer(Type::from_word(word, rank)?.handle))
    }

    fn bind(word: u64, parameter: Parameter, rank: &Rank) -> Result<Self> {
        match parameter.meaning {
            Meaning::Handle(Object::Datatype) => Self::from_word(word, rank),
            _ => Ok(Rc::<Comm>::bind(word, parameter, rank)?.bearer()),
        }
    }
}

impl Rank {
    pub(crate) fn type_bearer(&self, handle: u32) -> Bearer {
        let labels = self.objects().type_labels.entry(handle).or_default().clone();
        Bearer { object: Object::Datatype, handle, labels }
    }

    pub(crate) fn keyval(&self, object: Option<Object>, handle: u32) -> Result<Rc<Keyval>> {
        let keyval = self.objects().keyvals.get(&handle).and_then(|(keyval, _)| keyval.upgrade());
        let keyval = keyval.filter(|keyval| object.is_none_or(|object| keyval.object == object));
        keyval.ok_or_else(|| {
            error!(ERR_KEYVAL, "the key is not one that was created for this kind of object")
        })
    }

    /// Forgets the key, unless the program or an attribute still has it.
    pub(crate) fn forget_if_last(&self, keyval: Rc<Keyval>) {
        if let Some(keyval) = Rc::into_inner(keyval) {
            self.objects().keyvals.remove(&keyval.handle);
        }
    }

    pub(crate) async fn set_attribute(
        &self,
        bearer: &Bearer,
        keyval: Rc<Keyval>,
        value: u64,
        fortran_type: i32,
    ) -> Result {
        self.delete_attribute(bearer, keyval.handle).await?;
        let in_c = if fortran_type == 0 { value } else { self.scratch_words([value]).await?[0] };
        bearer.labels.attributes.borrow_mut().push(Attribute { keyval, value, fortran_type, in_c });
        Ok(())
    }

    pub(crate) async fn delete_attribute(&self, bearer: &Bearer, keyval: u32) -> Result {
        let Some(Attribute { keyval, value, fortran_type, in_c }) = bearer.attribute(keyval) else {
            return Ok(());
        };
        let (object, key) =
            (self.handle_for_program(bearer.object, bearer.handle), keyval.handle.into());
        let code = match keyval.proxies.get() {
            _ if keyval.delete == 0 => 0,
            None => self.call_back(keyval.delete, &[object, key, in_c, keyval.extra]).await,
            Some([_, proxy]) => {
                self.call_back(
                    proxy,
                    &[keyval.delete, object, key, fortran_type as u64, value, keyval.extra],
                )
                .await
            }
        };
        self.check_callback(code, "an attribute's callback")?;
        bearer.labels.attributes.borrow_mut().retain(|entry| entry.keyval.handle != keyval.handle);
        self.forget_if_last(keyval);
        if fortran_type != 0 {
            self.free(in_c).await;
        }
        Ok(())
    }

    /// The latest goes first.
    pub(crate) async fn delete_attributes(&self, bearer: &Bearer) -> Result {
        let last = || bearer.labels.attributes.borrow().last().map(|entry| entry.keyval.handle);
        while let Some(keyval) = last() {
            self.delete_attribute(bearer, keyval).await?;
        }
        Ok(())
    }

    pub(crate) async fn copy_attributes(&self, from: &Bearer, to: &Bearer) -> Result {
        let attributes = from.labels.attributes.borrow().clone();
        for attribute in attributes.into_iter().filter(|attribute| attribute.keyval.copy != 0) {
            let Attribute { keyval, value, fortran_type, in_c } = attribute;
            let (object, key) =
                (self.handle_for_program(from.object, from.handle), keyval.handle.into());
            let [copy, flag] =
                self.scratch_words([value, (keyval.copy == PLAIN_COPY).into()]).await?;
            let code = match keyval.proxies.get() {
                _ if keyval.copy == PLAIN_COPY => 0,
                None => {
                    self.call_back(keyval.copy, &[object, key, keyval.extra, in_c, copy, flag])
                        .await
                }
                Some([proxy, _]) => {
                    let arguments = [
                        keyval.copy,
                        object,
                        key,
                        keyval.extra,
                        fortran_type as u64,
                        value,
                        copy,
                        flag,
                    ];
                    self.call_back(proxy, &arguments).await
                }
            };
            let [value, is_copied] = self.get(Pointer::<[u64; 2]>::new(copy))?;
            self.free(copy).await;
            self.check_callback(code, "an attribute's callback")?;
            if is_copied != 0 {
                self.set_attribute(to, keyval, value, fortran_type).await?;
            }
        }
        Ok(())
    }
}
