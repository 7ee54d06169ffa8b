//! The keys of a platform file.

use std::num::NonZeroU32;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use crate::limits::MAX_TOML_BYTES;
use crate::units::{Quantity, factor, has_unit};
use raddle_text::{Text, choose};

const VERSION: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    #[serde(rename = "version")]
    _version: Option<Count>,
    pub own_speed: Option<Speed>,
    pub nodes: Spanned<Nodes>,
    pub network: Option<Spanned<Network>>,
    #[serde(default)]
    pub model: Model,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Nodes {
    pub count: Option<Spanned<Count>>,
    pub machine: Option<Spanned<String>>,
    pub ranks: Option<Count>,
    pub speed: Option<Speed>,
    pub latency: Option<Time>,
    pub bandwidth: Option<Bandwidth>,
    pub total_bandwidth: Option<Bandwidth>,
    pub model: Option<NodeModel>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct NodeModel {
    pub eager_limit: Option<Size>,
    #[serde(default)]
    pub in_order: bool,
    #[serde(default)]
    pub sizes: Vec<Spanned<Range>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Network {
    #[serde(default)]
    pub shape: Kind,
    pub bandwidth: Bandwidth,
    pub latency: Time,
    pub backbone: Option<Spanned<Bandwidth>>,
    pub ports: Option<Spanned<Count>>,
    pub oversubscription: Option<Spanned<Factor>>,
    pub down: Option<Spanned<Vec<Count>>>,
    pub up: Option<Spanned<Vec<Count>>>,
    pub cables: Option<Spanned<Vec<Count>>>,
    pub dimensions: Option<Spanned<Dimensions>>,
    pub nodes_per_router: Option<Spanned<Count>>,
    pub routers_per_group: Option<Spanned<Count>>,
    pub groups: Option<Spanned<Count>>,
    pub local_cables: Option<Spanned<Count>>,
    pub global_cables: Option<Spanned<Count>>,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub enum Kind {
    #[default]
    Flat,
    FatTree,
    Torus,
    Dragonfly,
}

impl Kind {
    pub const NAMED: [(&str, Self); 4] = [
        ("flat", Self::Flat),
        ("fat-tree", Self::FatTree),
        ("torus", Self::Torus),
        ("dragonfly", Self::Dragonfly),
    ];
}

impl TryFrom<String> for Kind {
    type Error = String;

    fn try_from(word: String) -> Result<Self, String> {
        choose("shape", &word, &Self::NAMED)
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a list of sizes from 1 up, or the number of dimensions")]
pub enum Dimensions {
    Sizes(Vec<Count>),
    Number(Count),
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Model {
    pub eager_limit: Option<Size>,
    #[serde(default)]
    pub in_order: bool,
    pub clock_step: Option<Time>,
    pub test_step: Option<Time>,
    pub probe_step: Option<Time>,
    #[serde(default)]
    pub sizes: Vec<Spanned<Range>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Range {
    pub from: Option<Size>,
    pub latency_factor: Option<Factor>,
    pub bandwidth_factor: Option<Factor>,
    pub send_overhead: Option<Time>,
    pub send_overhead_per_byte: Option<Time>,
    pub receive_overhead: Option<Time>,
    pub receive_overhead_per_byte: Option<Time>,
    pub exchange_overhead: Option<Time>,
    pub exchange_overhead_per_byte: Option<Time>,
}

pub type Count = NonZeroU32;

/// Declares a number that is read from a string or a bare number.
macro_rules! value {
    ($name:ident, $parse:expr) => {
        #[derive(Clone, Copy)]
        pub struct $name(pub f64);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                $parse(&Written::deserialize(input)?.into_text()).map(Self).map_err(Error::custom)
            }
        }
    };
}

value!(Time, |text| with_unit(Quantity::Time, text, Quantity::parse));
value!(Bandwidth, |text| with_unit(Quantity::Bandwidth, text, Quantity::parse_positive));
value!(Speed, |text| with_unit(Quantity::Speed, text, Quantity::parse_positive));
value!(Size, |text| Quantity::Size.parse(text));
value!(Factor, factor);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number, or a number and its unit in quotes")]
enum Written {
    Text(String),
    Number(f64),
}

impl Written {
    fn into_text(self) -> String {
        match self {
            Self::Text(text) => text,
            Self::Number(number) => number.to_string(),
        }
    }
}

/// A bare `latency = 1.5` is more likely microseconds than seconds, so it is not guessed at.
fn with_unit(
    quantity: Quantity,
    text: &str,
    parse: fn(Quantity, &str) -> Result<f64, String>,
) -> Result<f64, String> {
    match parse(quantity, text)? {
        value if value == 0.0 || has_unit(text) => Ok(value),
        _ => Err(format!("{} needs a unit: write {}", text.trim(), quantity.example())),
    }
}

/// Read first, since a newer file may have keys that this version does not know.
#[derive(Deserialize)]
struct Versioned {
    version: Option<Spanned<Count>>,
}

impl File {
    pub fn parse(text: &Text) -> Result<Self, String> {
        if text.content.len() > MAX_TOML_BYTES {
            let limit = MAX_TOML_BYTES >> 20;
            return Err(format!(
                "{}: it is not XML, and over the limit of {limit} MiB for TOML",
                text.name
            ));
        }
        let explain = |error: toml::de::Error| {
            let cause = error.message().replace("nonzero u32", "whole number from 1 up");
            text.mistake(
                error.span().map_or(0, |span| span.start),
                cause.replace(" field ", " key "),
            )
        };
        let Versioned { version } = toml::from_str(&text.content).map_err(explain)?;
        if let Some(newer) = version.filter(|version| version.get_ref().get() > VERSION) {
            let cause = format!(
                "the platform is of version {newer}, and this raddle reads version {VERSION}; upgrade raddle"
            );
            return Err(text.mistake(newer.span().start, cause));
        }
        toml::from_str(&text.content).map_err(explain)
    }
}
