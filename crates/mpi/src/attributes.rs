//! The names and attributes of communicators and datatypes.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use raddle_mpi_table::constants::KEYVAL_INVALID;
use rustc_hash::FxHashMap;

use crate::arguments::Pointer;
use crate::errors::{Error, Result};
use crate::handles::Kind;
use crate::rank::Rank;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Bearer {
    Comm,
    Type,
}

pub(crate) struct Keyval {
    pub(crate) handle: u32,
    pub(crate) bearer: Bearer,
    pub(crate) copy: u64,
    pub(crate) delete: u64,
    pub(crate) extra: u64,
}

/// Each key, and the program's hold on it.
pub(crate) type Keyvals = FxHashMap<u32, (Weak<Keyval>, Option<Rc<Keyval>>)>;

#[derive(Default)]
pub(crate) struct Labels {
    pub(crate) name: RefCell<Option<Vec<u8>>>,
    /// In the order in which they were set. Callbacks may change them, so no borrow lasts over one.
    attributes: RefCell<Vec<(Rc<Keyval>, u64)>>,
}

impl Labels {
    pub(crate) fn attribute(&self, keyval: u32) -> Option<u64> {
        self.attributes
            .borrow()
            .iter()
            .find(|(key, _)| key.handle == keyval)
            .map(|&(_, value)| value)
    }
}

impl Rank<'_> {
    /// A freed key lives on in its attributes, so handles are never reused.
    pub(crate) fn create_keyval(
        &self,
        bearer: Bearer,
        [copy, delete, extra]: [u64; 3],
    ) -> Result<u32> {
        let mut objects = self.objects();
        let handle = Kind::<KEYVAL_INVALID>::handle(objects.keyvals_made)?;
        objects.keyvals_made += 1;
        let keyval = Rc::new(Keyval { handle, bearer, copy, delete, extra });
        objects.keyvals.insert(handle, (Rc::downgrade(&keyval), Some(keyval)));
        Ok(handle)
    }

    pub(crate) fn free_keyval(&self, bearer: Bearer, keyval: Pointer<u32>) -> Result {
        let handle = self.keyval(bearer, self.get(keyval)?)?.handle;
        self.objects().keyvals.retain(|&other, (keyval, held)| {
            held.take_if(|_| other == handle);
            keyval.strong_count() > 0
        });
        self.set(keyval, KEYVAL_INVALID)
    }

    pub(crate) fn keyval(&self, bearer: Bearer, handle: u32) -> Result<Rc<Keyval>> {
        let keyval = self.objects().keyvals.get(&handle).and_then(|(keyval, _)| keyval.upgrade());
        let keyval = keyval.filter(|keyval| keyval.bearer == bearer);
        keyval.ok_or_else(|| {
            error!(ERR_KEYVAL, "the key is not one that was created for this kind of object")
        })
    }

    pub(crate) async fn set_attribute(
        &self,
        labels: &Labels,
        object: u32,
        keyval: Rc<Keyval>,
        value: u64,
    ) -> Result {
        self.delete_attribute(labels, object, &keyval).await?;
        labels.attributes.borrow_mut().push((keyval, value));
        Ok(())
    }

    pub(crate) async fn delete_attribute(
        &self,
        labels: &Labels,
        object: u32,
        keyval: &Keyval,
    ) -> Result {
        if let Some(value) = labels.attribute(keyval.handle).filter(|_| keyval.delete != 0) {
            check(
                self.call_back(
                    keyval.delete,
                    [object.into(), keyval.handle.into(), value, keyval.extra],
                )
                .await,
            )?;
        }
        labels.attributes.borrow_mut().retain(|(key, _)| key.handle != keyval.handle);
        Ok(())
    }

    /// The latest goes first.
    pub(crate) async fn delete_attributes(&self, labels: &Labels, object: u32) -> Result {
        let last = || labels.attributes.borrow().last().map(|(keyval, _)| keyval.clone());
        while let Some(keyval) = last() {
            self.delete_attribute(labels, object, &keyval).await?;
        }
        Ok(())
    }

    pub(crate) async fn copy_attributes(&self, from: &Labels, object: u32, to: &Labels) -> Result {
        let attributes = from.attributes.borrow().clone();
        for (keyval, value) in attributes.into_iter().filter(|(keyval, _)| keyval.copy != 0) {
            let outputs = self.scratch(&[0; 16]).await?;
            let arguments =
                [object.into(), keyval.handle.into(), keyval.extra, value, outputs, outputs + 8];
            let code = self.call_back(keyval.copy, arguments).await;
            let [copy, is_copied] = self.get(Pointer::<[u64; 2]>::new(outputs))?;
            self.free(outputs).await;
            check(code)?;
            if is_copied != 0 {
                to.attributes.borrow_mut().push((keyval, copy));
            }
        }
        Ok(())
    }
}

fn check(code: i32) -> Result {
    if code == 0 {
        Ok(())
    } else {
        Err(Error::new(code, format_args!("an attribute's callback failed")))
    }
}
