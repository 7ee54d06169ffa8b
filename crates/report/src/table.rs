//! Columns of text.

/// The rows, with each column as wide as its widest cell.
pub(crate) fn table(rows: &[Vec<String>]) -> String {
    aligned(rows, |_| false)
}

pub(crate) fn aligned(rows: &[Vec<String>], is_on_the_right: impl Fn(usize) -> bool) -> String {
    let width =
        |column: usize| rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max();
    let columns: Vec<_> =
        (0..).map_while(|column| Some((width(column)?, is_on_the_right(column)))).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&columns).filter(|(_, column)| column.0 > 0).map(
            |(cell, &(width, is_on_the_right))| {
                let padding = " ".repeat(width - cell.chars().count());
                if is_on_the_right {
                    format!("{padding}{cell}  ")
                } else {
                    format!("{cell}{padding}  ")
                }
            },
        );
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}
