//! A page for a browser. It has no script, and its policy lets it load nothing.

use std::fmt::Write;

use super::{Block, Cell, Finding, Page, Picture, Table};
use crate::words::{escaped, whole};

const STYLE: &str = include_str!("style.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
/// CSV has them all.
const MOST_ROWS: usize = 500;

fn table(table: &Table) -> String {
    let classes: Vec<_> = (0..table.width())
        .map(|column| if table.is_numeric(column) { " class=\"number\"" } else { "" })
        .collect();
    let headings: String = table
        .headings
        .iter()
        .zip(&classes)
        // A terminal shows no title, so a list has it as its heading.
        .filter(|_| table.headings != [table.title.as_str()])
        .map(|(heading, class)| format!("<th{class}>{}</th>", escaped(heading)))
        .collect();
    let mut html = format!(
        "<section><h2>{}</h2><div class=\"scroll\"><table><thead><tr>{headings}</tr></thead>\n",
        escaped(&table.title)
    );
    for row in table.rows.iter().take(MOST_ROWS) {
        let cell = |(cell, class): (&Cell, _)| {
            let bar = if let Cell::Share(share) = cell {
                format!(" style=\"--share:{:.0}%\"", 100.0 * share)
            } else {
                String::new()
            };
            format!("<td{class}{bar}>{}</td>", escaped(&cell.shown()))
        };
        let _ =
            writeln!(html, "<tr>{}</tr>", row.iter().zip(&classes).map(cell).collect::<String>());
    }
    let rest = table.rows.len().checked_sub(MOST_ROWS).filter(|&rest| rest > 0);
    let rest =
        rest.map(|rest| format!("<p class=\"note\">The CSV has {} more.</p>", whole(rest as u64)));
    format!("{html}</table></div>{}</section>\n", rest.unwrap_or_default())
}

fn finding(finding: &Finding) -> String {
    let lines: String =
        finding.lines.iter().map(|line| format!("<p>{}</p>", escaped(line))).collect();
    format!(
        "<li class=\"{}\"><h3>{}</h3>{lines}</li>\n",
        escaped(&finding.severity),
        escaped(&finding.heading())
    )
}

impl Page {
    pub(crate) fn html(&self, pictures: &[Picture]) -> String {
        let (mut findings, mut tables, mut notes) = (String::new(), String::new(), String::new());
        for block in &self.blocks {
            match block {
                Block::Table(its) => tables += &table(its),
                Block::Notes(its) => notes.extend(
                    its.iter().map(|note| format!("<p class=\"note\">{}</p>\n", escaped(note))),
                ),
                Block::Findings(title, its) => {
                    let _ = writeln!(
                        findings,
                        "<section><h2>{title}</h2><ol>\n{}</ol></section>",
                        its.iter().map(finding).collect::<String>()
                    );
                }
            }
        }
        let picture = |Picture { title, svg }: &Picture| {
            format!(
                "<section><h2>{}</h2><figure tabindex=\"0\">{svg}</figure></section>\n",
                escaped(title)
            )
        };
        let (title, pictures) =
            (escaped(&self.title), pictures.iter().map(picture).collect::<String>());
        format!(
            "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>raddle: {title}</title>\n<style>\n{STYLE}</style></head>\n\
             <body><h1>{title}</h1>\n{findings}{notes}<div class=\"tables\">\n{tables}</div>\n{pictures}</body></html>\n"
        )
    }

    pub fn html_without_pictures(&self) -> String {
        self.html(&[])
    }
}

#[test]
fn a_list_has_its_title_once() {
    let html = table(&Table::new("Assumptions", &["Assumptions"], [vec!["One".into()]]));
    assert_eq!(html.matches("Assumptions").count(), 1, "{html}");
}
