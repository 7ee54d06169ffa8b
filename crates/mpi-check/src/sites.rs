//! From an address in one rank to a place in a file, which is the same in all.

use std::ops::Range;
use std::rc::Rc;

use raddle_mpi::Caller;
use raddle_rank_link::{Host, Place};

use crate::Location;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Site {
    object: u32,
    offset: u64,
}

impl Site {
    pub(crate) fn offset(self) -> u64 {
        self.offset
    }
}

#[derive(Clone, Default)]
struct Code {
    range: Range<u64>,
    object: u32,
    offset: u64,
}

pub(crate) struct Sites {
    host: &'static dyn Host,
    /// The first stands for no file.
    objects: Vec<Rc<str>>,
    /// For each rank, the code that it last called from, and all that it has.
    last: Vec<Code>,
    known: Vec<Vec<Code>>,
}

impl Sites {
    pub(crate) fn new(host: &'static dyn Host, ranks: usize) -> Self {
        Self {
            host,
            objects: vec!["".into()],
            last: vec![Code::default(); ranks],
            known: vec![Vec::new(); ranks],
        }
    }

    /// An address must be asked about while its rank lives, and can then be asked about later.
    #[inline]
    pub(crate) fn of(&mut self, Caller { rank, address, .. }: Caller) -> Site {
        let within_call = address.wrapping_sub(1);
        if !self.last[rank as usize].range.contains(&within_call) {
            self.last[rank as usize] = self.find(Place { rank, address: within_call });
        }
        let code = &self.last[rank as usize];
        Site {
            object: code.object,
            offset: within_call.wrapping_sub(code.range.start).wrapping_add(code.offset),
        }
    }

    #[cold]
    fn find(&mut self, place: Place) -> Code {
        let known = &mut self.known[place.rank as usize];
        if let Some(code) = known.iter().find(|code| code.range.contains(&place.address)) {
            return code.clone();
        }
        let Some(mapping) = self.host.mapping(place) else { return Code::default() };
        let object =
            self.objects.iter().position(|path| *path == mapping.path).unwrap_or_else(|| {
                self.objects.push(mapping.path);
                self.objects.len() - 1
            });
        known
            .push_mut(Code { range: mapping.range, object: object as u32, offset: mapping.offset })
            .clone()
    }

    pub(crate) fn location(&self, site: Site, label: String) -> Location {
        Location {
            object: self.objects[site.object as usize].to_string(),
            offset: site.offset,
            label,
            ..Location::default()
        }
    }
}
