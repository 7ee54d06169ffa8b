//! Sizes, counts and lists in few words.

pub fn size(bytes: u64) -> String {
    let units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
    let power = (bytes.checked_ilog(1024).unwrap_or(0) as usize).min(units.len() - 1);
    let number = bytes as f64 / 1024f64.powi(power as i32);
    let digits = format!("{number:.*}", if number < 10.0 { 2 } else { 1 });
    format!("{} {}", digits.trim_end_matches('0').trim_end_matches('.'), units[power])
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", whole(number as u64), if number == 1 { "" } else { "s" })
}

/// Three digits, in the unit that suits.
pub fn duration(seconds: f64) -> String {
    if seconds == 0.0 {
        return "0".into();
    } else if seconds < 0.0 {
        return format!("-{}", duration(-seconds));
    }
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (scale, unit) =
        units.into_iter().find(|&(scale, _)| seconds >= 0.9995 * scale).unwrap_or((1e-9, "ns"));
    format!("{} {unit}", three_digits(seconds / scale))
}

pub fn three_digits(number: f64) -> String {
    format!("{number:.*}", usize::from(number < 9.995) + usize::from(number < 99.95))
}

/// With three digits at least.
pub fn number(value: f64) -> String {
    let sign = if value < 0.0 { "-" } else { "" };
    match value.abs() {
        1e19.. => format!("{value:.2e}"),
        size if size >= 1000.0 || value.fract() == 0.0 => {
            format!("{sign}{}", whole(size.round() as u64))
        }
        size @ 1.0.. => format!("{sign}{}", three_digits(size)),
        size @ 0.001.. => format!("{value:.*}", (2.0 - size.log10().floor()) as usize),
        _ => format!("{value:.2e}"),
    }
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// With commas between the thousands.
pub fn whole(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", whole(number / 1000), number % 1000),
    }
}

/// The items, or as many from the start as fit in `width`, and the last.
pub fn abridged(items: &[String], separator: &str, width: usize) -> String {
    let whole = items.join(separator);
    let [_, .., _, last] = items else { return whole };
    if whole.len() <= width {
        return whole;
    }
    let mut used = last.len() + "...".len() + separator.len();
    let fitting = items.iter().take_while(|item| {
        used += item.len() + separator.len();
        used <= width
    });
    [&items[..fitting.count().max(1)], &["...".into(), last.clone()]].concat().join(separator)
}

/// Text from a user's file, without the characters that a terminal would obey.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "?")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_keep_three_or_four_digits() {
        assert_eq!(
            [0, 1000, 49_152, 1_310_720, 100 << 30].map(size),
            ["0 B", "1000 B", "48 KiB", "1.25 MiB", "100 GiB"]
        );
    }

    #[test]
    fn huge_and_negative_values_stay_what_they_are() {
        assert_eq!(
            [number(3e20), number(-1234.0), duration(-0.5)],
            ["3.00e20", "-1,234", "-500 ms"]
        );
    }
}
