//! Numbers with units, in SimGrid's spellings and the everyday ones.

use raddle_text::units::{seconds_in, split};
use raddle_text::{choose, quote};

#[derive(Clone, Copy)]
pub enum Quantity {
    /// In seconds.
    Time,
    /// In bytes.
    Size,
    /// In bytes a second.
    Bandwidth,
    /// In flop/s.
    Speed,
}

impl Quantity {
    /// A bare number is in the base unit.
    pub fn parse(self, text: &str) -> Result<f64, String> {
        let (digits, unit) = split(text);
        let scale = if unit.is_empty() { Some(1.0) } else { self.scale(unit) };
        match (digits.parse::<f64>(), scale) {
            (Ok(value), Some(scale)) if value >= 0.0 && (value * scale).is_finite() => {
                Ok(value * scale)
            }
            _ => Err(format!("{} is not {}", quote(text), self.example())),
        }
    }

    pub fn parse_positive(self, text: &str) -> Result<f64, String> {
        above_zero(self.parse(text)?, text)
    }

    pub fn example(self) -> &'static str {
        match self {
            Self::Time => "a time, such as \"1.5 us\"",
            Self::Size => "a size, such as \"16 KiB\"",
            Self::Bandwidth => "a bandwidth, such as \"100 Gb/s\" (bits) or \"12.5 GB/s\" (bytes)",
            Self::Speed => "a speed, such as \"40 Gflop/s\"",
        }
    }

    fn scale(self, unit: &str) -> Option<f64> {
        let lower = unit.to_lowercase();
        match self {
            Self::Time => seconds_in(unit),
            Self::Size => bytes(unit),
            // Without small letters, nothing tells bits from bytes.
            Self::Bandwidth if unit.ends_with("BPS") || unit.ends_with("B/S") => None,
            Self::Bandwidth => {
                let each = ["ps", "/s", "/sec"].iter().find(|each| lower.ends_with(*each))?;
                bytes(unit.get(..unit.len().checked_sub(each.len())?)?)
            }
            Self::Speed => {
                let names = ["flop/s", "flops/s", "flops", "flop", "f"];
                multiple(names.iter().find_map(|name| lower.strip_suffix(name))?)
            }
        }
    }
}

pub fn has_unit(text: &str) -> bool {
    !split(text).1.is_empty()
}

fn bytes(unit: &str) -> Option<f64> {
    let lower = unit.to_lowercase();
    let names = [("bytes", 1.0), ("byte", 1.0), ("bits", 0.125), ("bit", 0.125)];
    let letter = ("b", if unit.ends_with('B') { 1.0 } else { 0.125 });
    let mut names = names.into_iter().chain([letter]);
    names.find_map(|(name, size)| Some(multiple(lower.strip_suffix(name)?)? * size))
}

fn multiple(prefix: &str) -> Option<f64> {
    const PREFIXES: [&str; 8] = ["kilo", "mega", "giga", "tera", "peta", "exa", "zeta", "yotta"];
    if prefix.is_empty() {
        return Some(1.0);
    }
    let (stem, base) = prefix.strip_suffix('i').map_or((prefix, 1000f64), |stem| (stem, 1024.0));
    let index = PREFIXES.iter().position(|name| stem == *name || stem == &name[..1])?;
    Some((0..=index).map(|_| base).product())
}

fn above_zero(value: f64, text: &str) -> Result<f64, String> {
    if value > 0.0 { Ok(value) } else { Err(format!("{} must be more than zero", quote(text))) }
}

/// The speed of a core in flop/s, from text such as `40Gf` or `40 Gflop/s`.
pub fn parse_speed(text: &str) -> Result<f64, String> {
    Quantity::Speed.parse_positive(text)
}

pub fn number(text: &str) -> Result<f64, String> {
    let value = text.trim().parse().ok().filter(|value: &f64| value.is_finite() && *value >= 0.0);
    value.ok_or_else(|| format!("{} is not a number from 0 up", quote(text)))
}

pub fn factor(text: &str) -> Result<f64, String> {
    above_zero(number(text)?, text)
}

pub fn whole(text: &str) -> Result<u32, String> {
    let value = number(text).ok().filter(|value| value.fract() == 0.0 && *value <= u32::MAX.into());
    let cause = || format!("{} is not a whole number from 0 to {}", quote(text), u32::MAX);
    value.map(|value| value as u32).ok_or_else(cause)
}

pub fn count(text: &str) -> Result<u32, String> {
    Ok(above_zero(whole(text)?.into(), text)? as u32)
}

pub fn boolean(text: &str) -> Result<bool, String> {
    let yes = ["yes", "on", "true", "1"].map(|word| (word, true));
    let no = ["no", "off", "false", "0"].map(|word| (word, false));
    choose("answer", text, &[yes, no].concat())
}

pub fn describe_bandwidth(bytes_a_second: f64) -> String {
    let bits = bytes_a_second * 8.0;
    let prefixes = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (scale, prefix) = prefixes.into_iter().find(|p| bits >= p.0).unwrap_or((1.0, ""));
    format!("{} {prefix}b/s", (bits / scale * 100.0).round() / 100.0)
}

#[cfg(test)]
mod tests {
    use super::Quantity::{Bandwidth, Size, Speed, Time};

    #[test]
    fn spellings_of_one_value_agree() {
        for text in ["125MBps", "1Gbps", "1 Gb/s", " 1 gbit/s", "1.25e8", "125000 KB/s"] {
            assert_eq!(Bandwidth.parse(text), Ok(1.25e8), "{text}");
        }
        for text in ["2Gf", "2gigaflops", "2 GFLOP/s", "2E9f", "2e-9Ef", "2000. Mflops"] {
            assert!((Speed.parse(text).unwrap() - 2e9).abs() < 1e-3, "{text}");
        }
        for text in ["1us", "1 µs", "1US", "1e-6"] {
            assert_eq!(Time.parse(text), Ok(1e-6), "{text}");
        }
        assert_eq!(Size.parse("16 KiB"), Ok(16384.0));
        assert_eq!(Bandwidth.parse("8Mibps"), Ok(1048576.0));
    }

    #[test]
    fn doubtful_values_are_refused() {
        for text in
            ["", "GBps", "1GBPS", "1,5GBps", "-1GBps", "1e999", "inf", "nan", "1 GB", "1İps"]
        {
            assert!(Bandwidth.parse(text).is_err(), "{text}");
        }
    }
}
