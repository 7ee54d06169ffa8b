//! A file's text, and the wording of mistakes in it and of numbers.

pub mod units;
pub mod words;

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

const MAX_FILE_BYTES: u64 = 256 << 20;

pub struct Text {
    pub name: String,
    /// Its lines end in a line feed alone.
    pub content: String,
}

impl Text {
    pub fn read(path: &Path) -> Result<Self, String> {
        let text = Self::read_even_if_empty(path)?;
        if text.content.trim_ascii().is_empty() {
            Err(format!("{}: the file is empty", text.name))
        } else {
            Ok(text)
        }
    }

    pub fn read_even_if_empty(path: &Path) -> Result<Self, String> {
        let name = path.display().to_string();
        let content = decode(path).map_err(|cause| format!("{name}: {cause}"))?;
        Ok(Self { name, content })
    }

    /// Words a mistake at a byte offset.
    pub fn mistake(&self, offset: usize, cause: impl Display) -> String {
        let before = &self.content.as_bytes()[..offset.min(self.content.len())];
        let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
        format!("{}:{line}: {cause}", self.name)
    }
}

fn decode(path: &Path) -> Result<String, Box<dyn std::error::Error>> {
    let too_large = || format!("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
    let file = File::open(path)?;
    if file.metadata()?.len() > MAX_FILE_BYTES {
        return Err(too_large().into());
    }
    let mut bytes = Vec::new();
    let decoder = DecodeReaderBytesBuilder::new().strip_bom(true).build(file);
    decoder.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.contains(&0) {
        return Err("it is not text in UTF-8, or in UTF-16 with a byte order mark".into());
    }
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(too_large().into());
    }
    // Older files have Latin-1 in their comments.
    let text = String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}

/// Some errors say only what kind they are, and leave the detail to their source.
pub fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// Makes a piece of the input fit for one line of a message.
pub fn quote(text: &str) -> String {
    let mut shown: String = text.chars().take(80).flat_map(char::escape_debug).collect();
    if text.chars().nth(80).is_some() {
        shown.push_str("...");
    }
    format!("`{shown}`")
}

/// The known word that an unknown one may be a slip for.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = word.to_lowercase().chars().take(80).collect();
    known
        .into_iter()
        .map(|other| (strsim::osa_distance(&word, &other.to_lowercase()), other))
        .filter(|&(distance, _)| distance <= 2 && 2 * distance < word.len())
        .min()
        .map(|(_, other)| other)
}

pub fn unknown(what: &str, word: &str, known: &[&str]) -> String {
    let hint = match nearest(word, known.iter().copied()) {
        Some(other) => format!("did you mean `{other}`?"),
        None if known.is_empty() => "none belongs here".into(),
        None => format!("expected one of {}", known.join(", ")),
    };
    format!("unknown {what} {}; {hint}", quote(word))
}

/// Looks a word up, whatever its letter case and separators.
pub fn choose<T: Copy>(what: &str, word: &str, choices: &[(&str, T)]) -> Result<T, String> {
    match choices.iter().find(|(name, _)| is_same_word(name, word)) {
        Some(&(_, choice)) => Ok(choice),
        None => Err(unknown(what, word, &choices.iter().map(|c| c.0).collect::<Vec<_>>())),
    }
}

pub fn is_same_word(one: &str, other: &str) -> bool {
    fn letters(word: &str) -> impl Iterator<Item = u8> {
        word.bytes().filter(|byte| !b"-_ ".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    letters(one).eq(letters(other))
}
