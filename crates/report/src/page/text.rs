//! A page for a terminal.

use super::{Block, Cell, Page, Table};
use crate::table::aligned;
use crate::words::{printable, whole};

const WIDTH: usize = 100;

fn table(table: &Table) -> String {
    let heading = table.headings.iter().map(|heading| printable(heading)).collect();
    let shown =
        table.rows.iter().take(table.most_rows).map(|row| row.iter().map(Cell::shown).collect());
    let rows: Vec<Vec<String>> =
        [heading].into_iter().filter(|_| !table.headings.is_empty()).chain(shown).collect();
    let rest = table.rows.len().checked_sub(table.most_rows).filter(|&rest| rest > 0);
    aligned(&rows, |column| table.is_numeric(column))
        + &rest.map(|rest| format!("and {} more\n", whole(rest as u64))).unwrap_or_default()
}

fn wrapped(text: &str) -> String {
    let options = textwrap::Options::new(WIDTH).initial_indent("   ").subsequent_indent("   ");
    textwrap::fill(
        &printable(text),
        options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation),
    ) + "\n"
}

impl Page {
    pub fn text(&self) -> String {
        let is_shown = |block: &&Block| !matches!(block, Block::Table(Table { most_rows: 0, .. }));
        let block = |block: &Block| {
            let text: String = match block {
                Block::Table(its) => table(its),
                Block::Notes(notes) => notes.iter().map(|note| printable(note) + "\n").collect(),
                Block::Findings(_, findings) => {
                    let numbered = findings.iter().zip(1..).map(|(finding, number)| {
                        format!(
                            "{number}. {}\n{}",
                            finding.heading(),
                            wrapped(&finding.lines.join(" "))
                        )
                    });
                    numbered.collect()
                }
            };
            text.lines().fold("\n".to_owned(), |text, line| text + "  " + line + "\n")
        };
        format!(
            "raddle: {}\n{}",
            printable(&self.title),
            self.blocks.iter().filter(is_shown).map(block).collect::<String>()
        )
    }
}
