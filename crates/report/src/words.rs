//! Sizes, counts and lists in few words.

use raddle_topology::CpuSet;

/// The longest that a list of CPUs gets before its middle is left out.
const LONGEST_LIST: usize = 44;

pub(crate) fn size(bytes: u64) -> String {
    let units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
    let power = (bytes.checked_ilog(1024).unwrap_or(0) as usize).min(units.len() - 1);
    let number = bytes as f64 / 1024f64.powi(power as i32);
    let digits = format!("{number:.*}", if number < 10.0 { 2 } else { 1 });
    format!("{} {}", digits.trim_end_matches('0').trim_end_matches('.'), units[power])
}

pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Three digits, in the unit that suits.
pub(crate) fn duration(seconds: f64) -> String {
    if seconds == 0.0 {
        return "0".into();
    }
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (scale, unit) =
        units.into_iter().find(|&(scale, _)| seconds >= 0.9995 * scale).unwrap_or((1e-9, "ns"));
    format!("{} {unit}", three_digits(seconds / scale))
}

pub(crate) fn three_digits(number: f64) -> String {
    format!("{number:.*}", usize::from(number < 9.995) + usize::from(number < 99.95))
}

/// With commas between the thousands.
pub(crate) fn whole(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", whole(number / 1000), number % 1000),
    }
}

/// A list that `--pin` takes, with even steps as in `0-38:2`, unless it is too long.
pub(crate) fn cpus(set: &CpuSet) -> String {
    let mut items = Vec::new();
    let mut rest = set.runs();
    while let [first, ..] = rest {
        let step = rest.get(1).map_or(0, |second| second.start - first.start);
        let in_step = rest
            .iter()
            .zip(0..)
            .take_while(|&(run, nth)| run.len() == 1 && run.start == first.start + nth * step)
            .count();
        let taken = if in_step >= 4 { in_step } else { 1 };
        items.push(match taken {
            1 => CpuSet::from_runs([first.clone()]).to_string(),
            _ => format!("{}-{}:{step}", first.start, rest[taken - 1].start),
        });
        rest = &rest[taken..];
    }
    if items.is_empty() { "none".into() } else { abridged(&items, ",", LONGEST_LIST) }
}

/// The items, or as many from the start as fit in `width`, and the last.
pub(crate) fn abridged(items: &[String], separator: &str, width: usize) -> String {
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
pub(crate) fn printable(text: &str) -> String {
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
    fn even_steps_fold() {
        assert_eq!(cpus(&"0,4,8,12,20-23,30,32".parse().unwrap()), "0-12:4,20-23,30,32");
    }
}
