//! Results as people read them: text and pictures.

pub mod check;
pub mod graph;
pub mod machine;
pub mod sim;
pub mod stat;
mod table;
mod words;
