//! A machine, the differences between two, and a placement on one.

mod diff;
mod labels;
mod placement;
mod shapes;
mod svg;
mod text;

pub use diff::differences;
pub use placement::placement;
pub use svg::svg;
pub use text::text;
