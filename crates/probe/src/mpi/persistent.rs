//! What persistent requests transfer each time that they are started.
//!
//! Any thread may start a request, so all share one table. A handle that is used again for another persistent request
//! replaces its entry, and no other request can be started, so nothing has to be removed.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use super::messages::{Messages, Word};

fn table() -> MutexGuard<'static, FxHashMap<Word, Messages>> {
    static TABLE: LazyLock<Mutex<FxHashMap<Word, Messages>>> = LazyLock::new(Mutex::default);
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn remember(request: Word, messages: Messages) {
    table().insert(request, messages);
}

pub(super) fn started(requests: impl Iterator<Item = Word>) -> Messages {
    let table = table();
    requests.filter_map(|request| table.get(&request)).fold(Messages::default(), Messages::and)
}
