//! Lists of CPUs in few words, and text for markup.

pub(crate) use raddle_text::words::*;
use raddle_topology::CpuSet;

/// The longest that a list of CPUs gets before its middle is left out.
const LONGEST_LIST: usize = 44;

/// A list that `--pin` takes, with even steps as in `0-38:2`, unless it is too long.
pub(crate) fn cpus(set: &CpuSet) -> String {
    let mut items = Vec::new();
    let mut rest = set.runs();
    while let [first, ..] = rest {
        let step = rest.get(1).map_or(0, |second| second.start - first.start);
        let in_step = rest
            .iter()
            .zip(0..)
            .take_while(|&(run, nth)| {
                run.len() == 1 && step.checked_mul(nth) == Some(run.start - first.start)
            })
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

pub(crate) fn ranks(ranks: &[u32]) -> String {
    // A saved result may have any number, and a run must end after its last.
    cpus(&ranks.iter().map(|&rank| rank.min(u32::MAX - 1)).collect())
}

/// For HTML and SVG, in an element or an attribute.
pub(crate) fn escaped(text: &str) -> String {
    quick_xml::escape::escape(printable(text)).into_owned()
}

#[test]
fn even_steps_fold() {
    assert_eq!(cpus(&"0,4,8,12,20-23,30,32".parse().unwrap()), "0-12:4,20-23,30,32");
    assert_eq!(ranks(&[0, 3_000_000_000, 4_000_000_000]), "0,3000000000,4000000000");
}
