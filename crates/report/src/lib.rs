//! Results as people read them: text and pictures.

pub mod graph;
pub mod machine;
pub mod sim;
mod table;
mod words;
