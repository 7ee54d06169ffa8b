//! A place in a program.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Source {
    /// With `line`, if there is debugging information.
    pub file: Option<String>,
    pub line: Option<u32>,
    /// With how far into it the place is, if there are symbols.
    pub function: Option<String>,
    pub function_offset: Option<u64>,
    /// The executable or the library. Empty if the code is in neither.
    pub object: String,
    pub offset: u64,
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Source {
    /// The same for all the code of one line.
    pub fn of_whole_line(self) -> Self {
        match self.line {
            Some(_) => Self { file: self.file, line: self.line, ..Self::default() },
            None => self,
        }
    }

    pub fn file_name(&self) -> Option<&str> {
        self.file.as_deref().map(base_name)
    }

    pub fn object_name(&self) -> &str {
        Some(base_name(&self.object)).filter(|name| !name.is_empty()).unwrap_or("unknown code")
    }
}

/// As short as it can be. `{:#}` keeps a source file's folder.
impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let file = if out.alternate() { self.file.as_deref() } else { self.file_name() };
        let (name, offset) = match (file.zip(self.line), &self.function) {
            (Some((file, line)), _) => return write!(out, "{file}:{line}"),
            (None, Some(function)) => (&**function, self.function_offset.unwrap_or(0)),
            (None, None) => (self.object_name(), self.offset),
        };
        if offset == 0 { write!(out, "{name}") } else { write!(out, "{name}+{offset:#x}") }
    }
}
