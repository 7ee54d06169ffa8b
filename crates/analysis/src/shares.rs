//! Sharing work out among a few threads.

use std::thread::{self, Builder};

/// The results are in the order of the items. A share whose thread cannot start, as on a login node with a
/// limit on threads or memory, is done on this one.
pub(crate) fn map_on_threads<T: Sync, R: Send>(
    items: &[T],
    most_threads: usize,
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let workers = thread::available_parallelism().map_or(1, usize::from).min(most_threads);
    let of_share = &|share: &[T]| share.iter().map(&work).collect::<Vec<_>>();
    thread::scope(|scope| {
        let threads: Vec<_> = items
            .chunks(items.len().div_ceil(workers).max(1))
            .map(|share| (share, Builder::new().spawn_scoped(scope, move || of_share(share))))
            .collect();
        let results = threads.into_iter().flat_map(|(share, thread)| match thread {
            Ok(thread) => thread.join().expect("it does not panic"),
            Err(_) => of_share(share),
        });
        results.collect()
    })
}
