//! Taking the examples out of a page.

pub struct Block {
    pub line_number: usize,
    pub text: String,
    pub is_fenced: bool,
}

/// Those in fences, and those that are indented by four spaces or more after an empty line.
pub fn blocks(page: &str) -> Vec<Block> {
    let (lines, mut blocks, mut at) = (Vec::from_iter(page.lines()), Vec::new(), 0);
    while let Some(line) = lines.get(at) {
        let (is_fenced, indent) = (line.starts_with("```"), line.len() - line.trim_start().len());
        let is_indented = indent >= 4 && at > 0 && lines[at - 1].is_empty();
        let start = at + usize::from(is_fenced);
        let inside = lines[start..].iter().take_while(|line| match is_fenced {
            true => **line != "```",
            false => is_indented && (line.is_empty() || line.starts_with(&" ".repeat(indent))),
        });
        let inside: Vec<_> = inside.map(|line| line.get(indent..).unwrap_or("")).collect();
        if !inside.is_empty() {
            let text = inside.join("\n").trim_end().into();
            blocks.push(Block { line_number: start + 1, text, is_fenced });
        }
        at = (start + inside.len() + usize::from(is_fenced)).max(at + 1);
    }
    blocks
}

/// Without comments. An indented line continues the one before it.
pub fn command_lines(block: &str) -> Vec<String> {
    let bare = block.lines().map(|line| line.split(" # ").next().unwrap());
    let joined = Vec::from_iter(bare).join("\n").replace("\n ", " ");
    joined.lines().map(squeezed).filter(|line| !line.is_empty()).collect()
}

fn squeezed(line: &str) -> String {
    Vec::from_iter(line.split_whitespace()).join(" ")
}

/// Of a synopsis: the line without its [optional parts], and with each of them and each of|its|alternatives in turn.
pub fn variants(line: &str) -> Vec<String> {
    let (mut parts, mut depth) = (vec![String::new()], 0);
    for character in line.chars() {
        depth += i32::from(character == '[') - i32::from(character == ']');
        match (character, depth) {
            ('[', 1) | (']', 0) => parts.push(String::new()),
            _ => parts.last_mut().unwrap().push(character),
        }
    }
    if parts.len() > 1 {
        let with = |chosen| {
            let kept = (0..parts.len()).filter(|index| index % 2 == 0 || *index == chosen);
            variants(&squeezed(&kept.map(|index| &*parts[index]).collect::<String>()))
        };
        return [0].into_iter().chain((1..parts.len()).step_by(2)).flat_map(with).collect();
    }
    match line.split(' ').find(|word| word.trim_matches('|').contains('|')) {
        Some(word) => {
            word.split('|').flat_map(|one| variants(&line.replacen(word, one, 1))).collect()
        }
        None => vec![line.into()],
    }
}

#[test]
fn a_page_gives_all_its_blocks_and_a_synopsis_all_its_forms() {
    let page = "Text\n\n    a [-b [C]] # note\n      [-d e|f]\n\n    g\n\n1. Step\n\n       h\n```c\n\n    i\n```\n";
    let found = blocks(page);
    let texts: Vec<_> = found.iter().map(|block| (block.line_number, &*block.text)).collect();
    assert_eq!(texts[1..], [(10, "h"), (12, "\n    i")]);
    let lines = command_lines(&found[0].text);
    let forms: Vec<_> = lines.iter().flat_map(|line| variants(line)).collect();
    assert_eq!(forms, ["a", "a -b", "a -b C", "a -d e", "a -d f", "g"]);
}
