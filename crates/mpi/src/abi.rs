//! Between a program's handles and MPICH's, which are the engine's.

use raddle_mpi_table::handles::{self, Handle, Object};
use raddle_mpi_table::{Abi, Function, Meaning};
use raddle_rank_link::{Call, ask, tell};
use rustc_hash::FxHashMap;

use crate::arguments::Pointer;
use crate::rank::Rank;

/// No object has it.
const NO_HANDLE: u32 = u32::MAX;

/// The predefined handles of an ABI. Any other has the same number in each.
pub(crate) struct Dictionary {
    inward: FxHashMap<u64, u32>,
    outward: FxHashMap<(Object, u32), u64>,
}

impl Dictionary {
    fn new(entries: impl Iterator<Item = (&'static Handle, u64)>) -> Self {
        let entries: Vec<_> = entries.filter(|entry| entry.1 != 0).collect();
        Self {
            inward: entries.iter().map(|&(handle, word)| (word, handle.mpich)).collect(),
            outward: entries
                .iter()
                .map(|&(handle, word)| ((handle.object, handle.mpich), word))
                .collect(),
        }
    }

    pub(crate) fn standard() -> Self {
        Self::new(handles::predefined().map(|handle| (handle, handle.standard.into())))
    }
}

impl Rank {
    /// Takes note of the bits above what a call asks for.
    pub(crate) async fn learn_abi(&self, first_word: u64) {
        let (abi, main) = (Abi::ALL[(first_word / ask::ABI) as usize], self.main());
        self.abi.set(abi);
        main.abi.set(abi);
        if abi == Abi::OpenMpi && main.variables.get().is_none() {
            let call = *self.world.call.borrow();
            let array = Pointer::<u64>::new(self.tell(tell::FIND_HANDLES, &[]).await);
            let addresses = self.get_all(array, handles::predefined().count()).unwrap_or_default();
            let _ =
                main.variables.set(Box::new(Dictionary::new(handles::predefined().zip(addresses))));
            self.world.call.replace(call);
        }
    }

    fn dictionary(&self) -> Option<&'static Dictionary> {
        match self.abi.get() {
            Abi::Mpich => None,
            Abi::Standard => Some(&self.world.standard),
            Abi::OpenMpi => self.main().variables.get().map(|dictionary| &**dictionary),
        }
    }

    pub(crate) fn inward(&self, meaning: Meaning, word: u64) -> u64 {
        match (meaning, self.dictionary()) {
            (Meaning::Named(family), Some(_)) => {
                family.translate(word as i64, self.abi.get(), Abi::Mpich) as u64
            }
            (Meaning::Handle(_), Some(dictionary)) => {
                let made = || u32::try_from(word).ok().filter(|&handle| (handle as i32) < 0);
                dictionary.inward.get(&word).copied().or_else(made).unwrap_or(NO_HANDLE).into()
            }
            _ => word,
        }
    }

    pub(crate) fn outward(&self, meaning: Meaning, word: u64) -> u64 {
        match (meaning, self.dictionary()) {
            (Meaning::Named(family), Some(_)) => {
                family.translate(word as i64, Abi::Mpich, self.abi.get()) as u64
            }
            (Meaning::Handle(object), Some(dictionary)) => {
                dictionary.outward.get(&(object, word as u32)).copied().unwrap_or(word)
            }
            _ => word,
        }
    }

    pub(crate) fn handle_for_program(&self, object: Object, handle: u32) -> u64 {
        self.outward(Meaning::Handle(object), handle.into())
    }

    pub(crate) fn translate_arguments(&self, function: Function, call: &mut Call) {
        for (parameter, word) in function.parameters().iter().zip(&mut call[1..]) {
            if parameter.is_value {
                *word = self.inward(parameter.meaning, *word);
            }
        }
    }

    /// `MPI_Comm_c2f` and its kin. The standard ABI's handles are integers already.
    pub(crate) fn convert(&self, way: u64, object: Object, word: u64) -> u64 {
        match (self.abi.get(), way) {
            (Abi::OpenMpi, ask::TO_INTEGER) => self.inward(Meaning::Handle(object), word),
            (Abi::OpenMpi, _) => self.handle_for_program(object, word as u32),
            _ => (word as u32).into(),
        }
    }
}
