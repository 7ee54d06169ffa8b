//! What lies at an address of a rank's. A process's list is read again only for an address that it lacks.

use std::cell::RefCell;
use std::collections::HashMap;

use raddle_rank_link::Mapping;

use crate::maps;

#[derive(Default)]
pub(crate) struct Atlas(RefCell<HashMap<i32, Vec<Mapping>>>);

impl Atlas {
    pub(crate) fn find(&self, process: i32, address: u64) -> Option<Mapping> {
        let mut all = self.0.borrow_mut();
        let known = all.entry(process).or_default();
        let find = |known: &[Mapping]| {
            let next = known.get(known.partition_point(|mapping| mapping.range.end <= address));
            next.filter(|mapping| mapping.range.contains(&address)).cloned()
        };
        find(known).or_else(|| {
            *known = maps::of(process).ok()?.into_iter().map(convert).collect();
            find(known)
        })
    }
}

fn convert(maps::Mapping { range, access, offset, path }: maps::Mapping) -> Mapping {
    let rights = [('r', libc::PROT_READ), ('w', libc::PROT_WRITE), ('x', libc::PROT_EXEC)];
    Mapping {
        range: range.start as u64..range.end as u64,
        path: path.into(),
        offset,
        access: rights.iter().filter(|right| access.contains(right.0)).map(|right| right.1).sum(),
    }
}
