//! How large a platform may be.

pub const MAX_HOSTS: u32 = 1 << 22;
pub const MAX_LINKS: u32 = 1 << 24;
pub const MAX_RANKS: u32 = 1 << 24;
/// Of zones in zones, and also the levels of a fat tree and the dimensions of a torus.
pub const MAX_NESTING: usize = 64;
/// Floyd's algorithm keeps a route for every pair.
pub const MAX_FLOYD_MEMBERS: u32 = 4096;
pub const MAX_NAME_BYTES: usize = 255;
pub const MAX_TOML_BYTES: usize = 1 << 20;
