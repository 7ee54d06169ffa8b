//! The examples of the README and the manual. A block of commands is run as it stands, in a folder with the files
//! that it names. A transcript must give its output. Any other block needs an entry in [`SAMPLES`].

mod pages;
mod tables;

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::{env, fs};

use pages::{Block, blocks, command_lines, variants};
use tables::*;

use crate::support::*;

/// A block of commands starts with one of these, or with a variable.
const COMMANDS: [&str; 4] = ["raddle", "make", "mpiexec", "srun"];

/// Each with its name.
fn pages() -> Vec<(String, String)> {
    let paths = entries(&checkout().join("docs")).into_iter().chain([checkout().join("README.md")]);
    let read = |path: PathBuf| {
        (path.file_name().unwrap().display().to_string(), fs::read_to_string(path).unwrap())
    };
    paths.filter(|path| path.extension().is_some_and(|it| it == "md")).map(read).collect()
}

fn replace_words(line: &str, words: &str, replacement: &str) -> String {
    format!(" {line} \n ").replace(&format!(" {words} "), &format!(" {replacement} ")).trim().into()
}

/// Without numbers, units of time and plurals.
fn wording(text: &str) -> String {
    let is_measured = |word: &&str| {
        ["s", "ms", "µs", "ns"].contains(word)
            || word.chars().all(|it| it.is_ascii_digit() || ".,%-".contains(it))
    };
    let words = text.split_whitespace().filter(|word| !is_measured(word));
    words.map(|word| format!("{} ", word.trim_end_matches(['s', ',']))).collect()
}

struct Desk {
    folder: tempfile::TempDir,
    /// The page's own folder in it, where an example may use what those before it have made.
    page: String,
    /// The entries of the tables that no example has needed so far.
    unused: BTreeSet<&'static str>,
}

impl Desk {
    fn furnished() -> Self {
        let samples = SAMPLES.iter().map(|sample| sample.0);
        let keys = STAND_INS.iter().map(|entry| entry[0]).chain(samples).chain(TIMED.to_vec());
        let desk = Self { folder: scratch(), page: "furniture".into(), unused: keys.collect() };
        let bin = desk.folder.path().join("bin");
        fs::create_dir(&bin).unwrap();
        fs::create_dir(desk.here()).unwrap();
        symlink(RADDLE, bin.join("raddle")).unwrap();
        write_script(&bin.join("mpiexec"), "#!/bin/sh\nexec mpiexec.mpich \"$@\"");
        let outcome = desk.run(&fs::read_to_string(source("examples/furnish.sh")).unwrap());
        assert_eq!(outcome.status, 0, "{outcome:?}");
        desk
    }

    fn here(&self) -> PathBuf {
        self.folder.path().join(&self.page)
    }

    fn turn_to(&mut self, page: &str) {
        command("cp").args(["-al", "furniture", page]).current_dir(&self.folder).succeeds();
        self.page = page.into();
    }

    /// Both streams come as one.
    fn run(&self, script: &str) -> Outcome {
        let (here, top) = (self.here(), self.folder.path());
        let script = format!("exec 2>&1\n{script}");
        let mut bash = command("bash");
        bash.args(["-eo", "pipefail", "-c", &script, "bash"]).arg(source("")).current_dir(&here);
        bash.env("PATH", format!("{}/bin:{}", top.display(), env::var("PATH").unwrap()));
        bash.env("PKG_CONFIG_PATH", here.join("prefix/lib/pkgconfig"));
        // `raddle bench` stores its figures there, which other tests must not find.
        bash.env("XDG_CACHE_HOME", top.join("cache")).env("UCX_TLS", "self,sm");
        bash.env("CHECKOUT", checkout()).env("MACHINES", machines()).outcome()
    }

    fn runnable(&mut self, line: &str) -> String {
        let fill = |line: String, [name, value]: &[&str; 2]| replace_words(&line, name, value);
        let mut line = PLACEHOLDERS.iter().fold(line.into(), fill);
        for [words, replacement, _reason] in STAND_INS {
            let adapted = replace_words(&line, words, replacement);
            if adapted != line {
                self.unused.remove(words);
            }
            line = adapted;
        }
        line.replace("DIR", "\"$PWD/prefix\"")
    }

    fn succeeds(&self, script: &str) -> Result<String, String> {
        let outcome = self.run(&format!("set -v\n{script}"));
        let last: Vec<_> = outcome.stdout.lines().rev().take(20).collect();
        let last = Vec::from_iter(last.into_iter().rev()).join("\n");
        (outcome.status == 0).then_some(outcome.stdout).ok_or(last)
    }

    fn shows(&mut self, block: &Block, expected: &str, output: &str) -> Result<(), String> {
        let timed = TIMED.iter().find(|part| block.text.contains(**part));
        timed.inspect(|part| _ = self.unused.remove(*part));
        let missing = match timed {
            Some(_) => expected.lines().find(|line| !wording(output).contains(&wording(line))),
            None => (!output.contains(expected)).then_some(expected),
        };
        missing.map_or(Ok(()), |missing| Err(format!("expected\n{missing}\nin\n{output}")))
    }

    fn try_out(&mut self, block: &Block) -> Result<(), String> {
        let first_word = block.text.split_whitespace().next().unwrap();
        if let Some((part, how, script)) = SAMPLES.iter().find(|it| block.text.contains(it.0)) {
            self.unused.remove(part);
            if script.contains("/julia") && !checkout().join(".tools/julia").exists() {
                skip("Julia is missing");
                return Ok(());
            }
            fs::write(self.here().join("sample"), format!("{}\n", block.text)).unwrap();
            let output = self.succeeds(script)?;
            match how {
                Use::Input => Ok(()),
                Use::Output => self.shows(block, &block.text, &output),
                Use::OutputBefore(end) => {
                    self.shows(block, block.text.split(end).next().unwrap(), &output)
                }
            }
        } else if first_word == "$" {
            let (typed, shown): (Vec<_>, Vec<_>) =
                block.text.lines().partition(|line| line.starts_with("$ "));
            let lines: Vec<_> = typed.iter().map(|line| self.runnable(&line[2..])).collect();
            // It may show a mistake, so its output alone counts.
            let output = self.run(&lines.join("\n")).stdout;
            self.shows(block, &shown.join("\n"), &output)
        } else if !block.is_fenced && (COMMANDS.contains(&first_word) || first_word.contains('=')) {
            let forms = command_lines(&block.text).into_iter().flat_map(|line| variants(&line));
            // `-e` alone would pass over a failure before `&&`.
            let lines = forms.map(|line| format!("{} || false\n", self.runnable(&line)));
            let script: String = lines.collect();
            self.succeeds(&script).map(drop)
        } else {
            Err("nothing tests this block; add it to SAMPLES".into())
        }
    }
}

#[test]
fn every_example_works() {
    require!(GCC, "gfortran", "mpicc.mpich", "cmake", "make", "pkg-config", "modulecmd", "bzip2");
    require!("/usr/bin/python3", machines());
    let (mut desk, mut failures) = (Desk::furnished(), Vec::new());
    for (name, page) in pages() {
        desk.turn_to(&name);
        for block in blocks(&page) {
            let failure = desk.try_out(&block).err();
            failures.extend(failure.map(|cause| format!("{name}:{}: {cause}", block.line_number)));
        }
    }
    failures.extend(desk.unused.iter().map(|entry| format!("no example has {entry:?} any more")));
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

/// These are parts of sentences, and seldom whole commands.
#[test]
fn every_command_in_the_text_exists_with_its_options() {
    let mut mentions = BTreeSet::new();
    for (_, page) in pages() {
        let spans = page.lines().flat_map(|line| line.split('`').skip(1).step_by(2));
        let commands = spans.filter_map(|span| span.split_once("raddle "));
        let commands =
            commands.filter(|(before, _)| before.is_empty() || before.contains("mpiexec"));
        mentions.extend(commands.map(|(_, rest)| rest.split(" -- ").next().unwrap().to_owned()));
    }
    assert!(mentions.len() > 15, "{mentions:?}");
    for mention in mentions {
        let words = mention.split_whitespace();
        let path = words.clone().take_while(|word| word.chars().all(|it| it.is_ascii_lowercase()));
        let help = raddle(&Vec::from_iter(path)).arg("--help").prints();
        for option in words.filter(|word| word.starts_with('-')) {
            assert!(help.split([' ', ',', '\n']).any(|word| word == option), "raddle {mention}");
        }
    }
}
