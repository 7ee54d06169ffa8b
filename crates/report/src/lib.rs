//! Results as people read them: text and pictures.

pub mod machine;
mod table;
mod words;
