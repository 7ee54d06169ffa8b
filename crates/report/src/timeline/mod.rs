//! What each thread or rank did when.

mod perfetto;
mod picture;

pub use perfetto::perfetto;
pub(crate) use picture::picture;
