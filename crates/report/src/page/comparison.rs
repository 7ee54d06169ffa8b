//! Two pages side by side.

use std::collections::HashMap;

use super::{Block, Cell, Finding, Page, Table};

fn change(before: &Cell, after: &Cell) -> Cell {
    match (before, before.value().zip(after.value())) {
        (Cell::Share(_), Some((before, after))) => {
            format!("{:+.0} points", 100.0 * (after - before)).into()
        }
        (_, Some((before, after))) if before != 0.0 => {
            format!("{:+.1}%", 100.0 * (after / before - 1.0)).into()
        }
        _ => "".into(),
    }
}

/// The column that has the heading of one of `model`'s, as two runs need not have the same ones.
fn same_column(table: &Table, model: &Table, column: usize) -> Option<usize> {
    let heading = model.headings.get(column);
    if table.headings.get(column) == heading {
        return Some(column);
    }
    table.headings.iter().position(|other| Some(other) == heading)
}

/// Rows are matched by their names, and namesakes by their order.
fn table(names: [&str; 2], pair: [Option<&Table>; 2]) -> Option<Table> {
    let model = pair[0].or(pair[1])?;
    let is_measure = |table: &Table, column| {
        same_column(table, model, column).and_then(|own| table.sample(own)).is_some()
    };
    let column = (1..model.width())
        .find(|&column| pair.iter().flatten().any(|table| is_measure(table, column)))?;
    let (mut rows, mut positions) = (Vec::<Vec<Cell>>::new(), HashMap::new());
    for (side, table) in pair.into_iter().enumerate() {
        let mut namesakes = HashMap::<String, u32>::new();
        let Some(table) = table else { continue };
        let Some(own) = same_column(table, model, column) else { continue };
        for row in &table.rows {
            let Some(cell) = row.get(own).filter(|cell| cell.value().is_some()) else {
                continue;
            };
            let nth = namesakes.entry(row[0].shown()).and_modify(|nth| *nth += 1).or_default();
            let position = *positions.entry((row[0].shown(), *nth)).or_insert_with(|| {
                rows.push(vec![row[0].clone(), Cell::Unknown, Cell::Unknown]);
                rows.len() - 1
            });
            rows[position][1 + side] = cell.clone();
        }
    }
    rows.iter_mut().for_each(|row| row.push(change(&row[1], &row[2])));
    if rows.len() > model.most_rows {
        let difference =
            |row: &Vec<Cell>| (row[1].value().unwrap_or(0.0) - row[2].value().unwrap_or(0.0)).abs();
        rows.sort_by(|a, b| difference(b).total_cmp(&difference(a)));
    }
    let first = match (
        model.headings.first(),
        model.headings.get(column).filter(|measure| !measure.is_empty()),
    ) {
        (Some(rows), Some(measure)) => format!("{rows}: {measure}"),
        (rows, _) => rows.cloned().unwrap_or_default(),
    };
    Some(
        Table::new(&model.title, &[&first, names[0], names[1], "Change"], rows)
            .showing(model.most_rows),
    )
}

impl Page {
    fn tables(&self) -> impl Iterator<Item = &Table> {
        self.blocks
            .iter()
            .filter_map(|block| if let Block::Table(table) = block { Some(table) } else { None })
    }

    fn all_findings(&self) -> impl Iterator<Item = &Finding> {
        self.blocks.iter().flat_map(|block| {
            if let Block::Findings(_, findings) = block { &findings[..] } else { &[] }
        })
    }

    pub(crate) fn comparison(pages: [(&str, Self); 2]) -> Self {
        let names = [pages[0].0, pages[1].0];
        let pages = [&pages[0].1, &pages[1].1];
        let mut both = Self::new(format!("{} against {}", names[1], names[0]), None);
        both.notes([0, 1].map(|side| format!("{}: {}", names[side], pages[side].title)).into());
        let times = pages.map(|page| {
            page.seconds.map(|seconds| {
                Table::new("Time", &[], [vec!["Time".into(), Cell::Seconds(seconds)]])
            })
        });
        both.blocks.extend(table(names, [times[0].as_ref(), times[1].as_ref()]).map(Block::Table));
        let by_title = pages.map(|page| {
            page.tables().map(|table| (&table.title, table)).collect::<HashMap<_, _>>()
        });
        let later = pages[1].tables().filter(|table| !by_title[0].contains_key(&table.title));
        for title in pages[0].tables().chain(later).map(|table| &table.title) {
            table(names, [0, 1].map(|side| by_title[side].get(title).copied()))
                .into_iter()
                .for_each(|table| both.table(table));
        }
        let mut findings = Vec::new();
        for (side, finding) in [1, 0]
            .into_iter()
            .flat_map(|side| pages[side].all_findings().map(move |finding| (side, finding)))
        {
            let is_in_both = pages[1 - side]
                .all_findings()
                .any(|other| (&other.kind, &other.place) == (&finding.kind, &finding.place));
            let (word, severity) = match (side, is_in_both) {
                (1, false) => ("New", &*finding.severity),
                (1, true) => ("Still there", &*finding.severity),
                (_, false) => ("Gone", "gone"),
                (_, true) => continue,
            };
            findings.push(Finding {
                severity: severity.into(),
                kind: format!("{word}: {}", finding.kind),
                place: finding.place.clone(),
                saving: finding.saving,
                lines: finding.lines.iter().take(1).cloned().collect(),
            });
        }
        both.findings("Findings", findings);
        both
    }
}

#[test]
fn only_columns_of_one_heading_are_compared() {
    let with = |headings: &[&str], shares: &[f64]| {
        let row = ["2 x 1".into()].into_iter().chain(shares.iter().copied().map(Cell::Share));
        Table::new("Parts", headings, [row.collect()])
    };
    let off = with(&["Ranks", "Transfer"], &[1.0]);
    let measured = with(&["Ranks", "One thread", "Transfer"], &[0.75, 0.25]);
    let compared = |pair: [&Table; 2]| {
        let row = table(["a", "b"], pair.map(Some)).unwrap().rows.remove(0);
        [row[1].value(), row[2].value()]
    };
    assert_eq!(compared([&off, &measured]), [Some(1.0), Some(0.25)]);
    assert_eq!(compared([&measured, &off]), [Some(0.75), None]);
}
