//! Telling whether a task's payload is plain bytes. A copy of one that owns memory would free that
//! memory at each replay.
//!
//! clang says when a payload has destructors. gcc constructs every private array and structure with
//! code of its own, which only in C is sure to be a plain copy. flang keeps private variables on the
//! heap, and says nothing. So for those two the program's file has to show which language it is.

use raddle_binaries::{ElfFile, locate};

use crate::runtime::TABLES;
use crate::{Task, Traits};

pub(super) fn is_plain(task: &Task) -> bool {
    let (entry, is_constructed) = (task.entry() as usize, task.traits().has(Traits::CONSTRUCTED));
    if task.extra().is_some_and(|extra| extra.destructor.get().is_some()) {
        return false;
    } else if !is_constructed && !task.traits().has(Traits::TAKES_THREAD_ID) {
        return true;
    }
    TABLES.with(|tables| tables.plain_entries.get(&entry).copied()).unwrap_or_else(|| {
        let file =
            locate(entry).and_then(|(path, address)| Some((ElfFile::open(&path).ok()?, address)));
        let source = || file.as_ref().and_then(|(file, address)| file.source_file_of(*address));
        let is_plain = if is_constructed {
            source().is_some_and(|source| source.ends_with(".c"))
        } else {
            // flang gives every source file this one name.
            !file.as_ref().is_some_and(|(file, _)| file.has_code_from("flang"))
                || source().is_some_and(|source| !["", "FIRModule"].contains(&&*source))
        };
        TABLES.with(|tables| tables.plain_entries.insert(entry, is_plain));
        is_plain
    })
}
