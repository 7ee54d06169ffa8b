//! Sizes and times as people spell them.

use crate::quote;

/// The number and the unit after it, either of which may be empty.
pub fn split(text: &str) -> (&str, &str) {
    let end = text.rfind(|c: char| c.is_ascii_digit() || c == '.').map_or(0, |last| last + 1);
    (text[..end].trim(), text[end..].trim())
}

pub fn seconds_in(unit: &str) -> Option<f64> {
    Some(match &*unit.to_lowercase() {
        "w" => 604_800.0,
        "d" => 86_400.0,
        "h" => 3600.0,
        "m" | "min" => 60.0,
        "s" | "sec" => 1.0,
        "ms" | "msec" => 1e-3,
        "us" | "usec" | "µs" | "μs" => 1e-6,
        "ns" | "nsec" => 1e-9,
        "ps" => 1e-12,
        _ => return None,
    })
}

/// A number with its unit.
pub fn parse_seconds(text: &str) -> Option<f64> {
    let (number, unit) = split(text);
    Some(number.parse::<f64>().ok()? * seconds_in(unit)?)
}

/// In any letter case, `kB`, `MB`, `GB` and `TB` are powers of 1000, and `KiB` and so on of 1024.
fn bytes_in(unit: &str) -> Option<f64> {
    let lower = unit.to_ascii_lowercase();
    match lower.strip_suffix('b').unwrap_or(&lower).as_bytes() {
        [] => Some(1.0),
        [prefix, rest @ ..] if matches!(rest, [] | [b'i']) => {
            let base: u64 = if rest.is_empty() { 1000 } else { 1024 };
            let (power, _) = (1..).zip(b"kmgt").find(|named| named.1 == prefix)?;
            Some(base.pow(power) as f64)
        }
        _ => None,
    }
}

/// An amount of memory, from one byte up.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let (number, unit) = split(text);
    match number.parse::<f64>().ok().zip(bytes_in(unit)).map(|(number, bytes)| number * bytes) {
        Some(bytes @ 1.0..1e18) => Ok(bytes.round() as u64),
        Some(1e18..) => Err(format!("{} is more than any machine has", quote(text))),
        _ => Err(format!("{} is not a size such as 24kB, 32KiB or 2GB", quote(text))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_decimal_unless_they_say_otherwise() {
        let sizes = ["24kB", "24KB", "32KiB", "1.5 MB", "2GB", "1gib", "4096", "64B", "1e6", "2M"];
        let bytes = [24_000, 24_000, 32_768, 1_500_000, 2_000_000_000, 1 << 30, 4096, 64];
        assert_eq!(sizes.map(|size| parse_size(size).unwrap())[..8], bytes);
        assert_eq!([parse_size(sizes[8]), parse_size(sizes[9])], [Ok(1_000_000), Ok(2_000_000)]);
        for wrong in ["", "kB", "0", "-1kB", "1xB", "1iB", "nan", "inf", "1e30", "1,5GB", "1µB"] {
            assert!(parse_size(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_time_needs_a_unit() {
        for text in ["2s", "2 SEC", "2000ms", "2e6 µs"] {
            assert_eq!(parse_seconds(text), Some(2.0), "{text}");
        }
        assert_eq!(["2", "s", "2 kg"].map(parse_seconds), [None; 3]);
    }
}
