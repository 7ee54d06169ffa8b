//! The platforms that come with raddle. The first line of each file describes it.

use raddle_text::{Text, is_same_word};

const FILES: [(&str, &str); 6] = [
    ("default", include_str!("../platforms/default.toml")),
    ("ethernet", include_str!("../platforms/ethernet.toml")),
    ("fat-tree", include_str!("../platforms/fat-tree.toml")),
    ("torus", include_str!("../platforms/torus.toml")),
    ("dragonfly", include_str!("../platforms/dragonfly.toml")),
    ("workstation", include_str!("../platforms/workstation.toml")),
];

/// The name and a one-line description of each.
pub fn shipped() -> impl Iterator<Item = (&'static str, &'static str)> {
    let summary =
        |file: &'static str| file.lines().next().unwrap_or_default().trim_start_matches("# ");
    FILES.into_iter().map(move |(name, file)| (name, summary(file)))
}

pub fn text(name: &str) -> Option<Text> {
    let (name, file) = FILES.into_iter().find(|file| is_same_word(file.0, name))?;
    Some(Text { name: name.into(), content: file.into() })
}
