//! The elements of a file, one after another, checked against the grammar. No DTD is read and no
//! entity of the file's own is expanded.

use std::borrow::Cow;

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::grammar::{Rule, Tag, rule_for};
use raddle_text::{Text, choose, quote, root_cause};

pub struct Element<'a> {
    pub rule: &'static Rule,
    pub parent: Option<Tag>,
    pub offset: usize,
    attributes: Vec<(&'static str, Cow<'a, str>)>,
}

impl Element<'_> {
    /// An empty value counts as none.
    pub fn optional(&self, name: &str) -> Option<&str> {
        let (_, value) = self.attributes.iter().find(|attribute| attribute.0 == name)?;
        Some(value.trim()).filter(|value| !value.is_empty())
    }

    pub fn text(&self, name: &str) -> Result<&str, String> {
        self.optional(name)
            .ok_or_else(|| format!("<{}> needs the attribute `{name}`", self.rule.name))
    }

    pub fn parse<T>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<T, String> {
        parse(self.text(name)?).map_err(|cause| format!("{name}: {cause}"))
    }

    pub fn parse_or<T>(
        &self,
        name: &str,
        default: T,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<T, String> {
        self.optional(name).map_or(Ok(default), |_| self.parse(name, parse))
    }

    /// The first choice is the default.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T, String> {
        self.optional(name).map_or(Ok(choices[0].1), |word| choose(name, word, choices))
    }
}

pub enum Step<'a> {
    Open(Element<'a>),
    /// With the offset of the element's start.
    Close(Tag, usize),
}

/// Gives each step to `visit`, whose errors are complete messages.
pub fn walk(text: &Text, mut visit: impl FnMut(Step) -> Result<(), String>) -> Result<(), String> {
    let mut reader = Reader::from_str(&text.content);
    reader.config_mut().expand_empty_elements = true;
    let mut open: Vec<(&Rule, usize)> = Vec::new();
    loop {
        let offset = reader.buffer_position() as usize;
        let broken = |reader: &Reader<_>, error: quick_xml::Error| {
            text.mistake(reader.error_position() as usize, root_cause(&error))
        };
        match reader.read_event().map_err(|error| broken(&reader, error))? {
            Event::Start(start) => {
                let element = element(&start, open.last().map(|parent| parent.0), offset);
                let element = element.map_err(|cause| text.mistake(offset, cause))?;
                match element.rule.tag {
                    Tag::Unmodelled(_) => {
                        reader
                            .read_to_end(start.name())
                            .map_err(|error| text.mistake(offset, root_cause(&error)))?;
                    }
                    _ => open.push((element.rule, offset)),
                }
                visit(Step::Open(element))?;
            }
            Event::End(_) => {
                if let Some((rule, offset)) = open.pop() {
                    visit(Step::Close(rule.tag, offset))?;
                }
            }
            Event::Text(words) if !words.trim_ascii().is_empty() => {
                let offset = offset + words.len() - words.trim_ascii_start().len();
                let words = quote(words.trim());
                return Err(text.mistake(offset, format!("stray text {words}")));
            }
            Event::GeneralRef(_) => return Err(text.mistake(offset, "entities are not expanded")),
            Event::Eof => {
                return open.last().map_or(Ok(()), |(rule, offset)| {
                    Err(text.mistake(*offset, format!("the file ends inside this <{}>", rule.name)))
                });
            }
            _ => {}
        }
    }
}

fn element<'a>(
    start: &'a BytesStart,
    parent: Option<&Rule>,
    offset: usize,
) -> Result<Element<'a>, String> {
    let rule = rule_for(start.name().0);
    let rule = match (rule, parent) {
        (Ok(rule), None) if rule.tag == Tag::Platform => rule,
        (_, None) => {
            let name = quote(start.name().0);
            return Err(format!("a SimGrid platform starts with <platform>, and not with {name}"));
        }
        (Ok(rule), Some(parent)) if !rule.parents.contains(&parent.tag) => {
            return Err(format!("<{}> does not belong in <{}>", rule.name, parent.name));
        }
        (rule, _) => rule?,
    };
    let mut attributes = Vec::new();
    for attribute in start.attributes().take_while(|_| !rule.attributes.is_empty()) {
        let attribute = attribute.map_err(|error| format!("in <{}>, {error}", rule.name))?;
        let name = rule.attribute(attribute.key.0)?;
        let value = attribute
            .normalized_value(XmlVersion::Implicit1_0)
            .map_err(|error| format!("{name}: {}", root_cause(&error)))?;
        if attributes.iter().any(|(earlier, _)| *earlier == name) {
            return Err(format!("the attribute `{name}` is given twice"));
        }
        attributes.push((name, value));
    }
    Ok(Element { rule, parent: parent.map(|parent| parent.tag), offset, attributes })
}
