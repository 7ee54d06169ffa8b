//! Results as people read them: text and pictures.

pub mod graph;
pub mod machine;
mod table;
mod words;
