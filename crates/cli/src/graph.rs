//! `raddle graph`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{Write, stderr};
use std::path::PathBuf;

use raddle_binaries::positions;
use raddle_launch::{Ending, Error, Launch, OpenMp, Recording};
use raddle_report::graph::{Report, Run, Source};
use raddle_taskgraph::{Clock, Graph, Outline, Site, Summary};

use crate::common::{Json, Outcome, Placing, check_destination, complain, save};

#[derive(clap::Args)]
pub struct Options {
    /// The numbers of cores to predict the time on
    #[arg(long, value_name = "N,...", value_delimiter = ',', default_value = "1,2,4,8,16,64", value_parser = cores)]
    cores: Vec<u32>,
    /// Write the graph to this file for Graphviz
    #[arg(long, value_name = "FILE")]
    dot: Option<PathBuf>,
    /// Draw the graph in this file
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Write what each thread did to this file, for ui.perfetto.dev
    #[arg(long, value_name = "FILE")]
    perfetto: Option<PathBuf>,
    #[command(flatten)]
    json: Json,
    #[command(flatten)]
    placing: Placing,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn cores(text: &str) -> Result<u32, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|&cores| cores > 0)
        .ok_or("expected whole numbers from 1, such as 2,8,64")
}

impl Options {
    pub fn execute(self) -> Outcome {
        [&self.dot, &self.svg, &self.perfetto, &self.json.json]
            .into_iter()
            .flatten()
            .try_for_each(|path| check_destination(path))?;
        let placement = self.placing.here()?;
        let launch =
            Launch { command: &self.command, placement: &placement, openmp: OpenMp::Raddle };
        let recording = launch.record(|line| complain(line.into()))?;
        let ending = recording.ending;
        match self.report(recording) {
            Err(error) if ending == Ending::Status(0) => return Err(error),
            Err(error) => complain(error.to_string()),
            Ok(()) => {}
        }
        Ok(ending.imitate())
    }

    fn report(&self, recording: Recording) -> Result<(), Error> {
        let (mut graph, run) = self.largest_graph(recording)?;
        let sources = sources(&mut graph);
        let summary = Summary::of(&graph, &self.cores);
        let report = Report { graph: &graph, summary: &summary, sources: &sources, run };
        // There is nowhere left to report a failure to.
        let _ = stderr().write_all(report.text().as_bytes());

        let outline = std::cell::LazyCell::new(|| Outline::of(&graph, &summary));
        let write = |path: &Option<PathBuf>, text: &dyn Fn() -> String| {
            path.as_deref()
                .map_or(Ok(()), |path| save(path, |out| out.write_all(text().as_bytes())))
        };
        let outcomes = [
            self.json.save("raddle-graph", || report.json()),
            write(&self.dot, &|| report.dot(&outline)),
            write(&self.svg, &|| report.svg(&outline)),
            write(&self.perfetto, &|| report.perfetto()),
        ];
        outcomes.into_iter().collect()
    }

    /// Of the process with the most tasks, as a script may run several programs.
    fn largest_graph(&self, recording: Recording) -> Result<(Graph, Run), Error> {
        let Recording { processes, ending, seconds, seconds_per_tick, ticks_per_reading } =
            recording;
        let signal = match ending {
            Ending::Signal(signal) => Some(signal),
            Ending::Status(_) => None,
        };
        let mut run =
            Run { seconds, signal, process: None, processes_with_tasks: 0, recorded_bytes: 0 };
        let mut largest = (0, Graph::default());
        largest.1.is_complete = true;
        for process in processes {
            let graph = Graph::of(
                &process,
                Clock { seconds_per_tick, ticks_per_reading },
                self.perfetto.is_some(),
            );
            let graph = graph.map_err(|_| {
                Error::Input("the graph is too large: the limit is about 300 million tasks".into())
            })?;
            let tasks = graph.explicit_tasks();
            run.processes_with_tasks += usize::from(tasks > 0);
            if run.process.is_none() || tasks > largest.0 {
                (run.process, run.recorded_bytes) =
                    (Some(process.id), process.threads.iter().map(|thread| thread.bytes()).sum());
                largest = (tasks, graph);
            }
        }
        Ok((largest.1, run))
    }
}

/// Renumbers the graph's sites, so that those of one source line are one.
fn sources(graph: &mut Graph) -> Vec<Source> {
    let (mut files, mut numbers) = (BTreeMap::new(), BTreeMap::new());
    let addresses_in = |path: &PathBuf| {
        graph
            .sites
            .iter()
            .filter(|site| site.path == *path)
            .map(|site| site.address)
            .collect::<Vec<_>>()
    };
    let number = |Site { path, address }: &Site| {
        let file = files
            .entry(path.clone())
            .or_insert_with(|| positions(path, addresses_in(path).into_iter()));
        let position = file.remove(address).unwrap_or_default();
        let source = match (position.line, position.function) {
            (Some((file, line)), _) => Source::Line { file, line },
            (None, Some((name, offset))) => Source::Code { name, offset },
            (None, None) => Source::Code {
                name: path.file_name().unwrap_or_default().to_string_lossy().into(),
                offset: *address,
            },
        };
        let next = numbers.len() as u32;
        *numbers.entry(source).or_insert(next)
    };
    let renumbered: Vec<u32> = graph.sites.iter().map(number).collect();
    graph.renumber_sites(&renumbered);
    let mut sources: Vec<_> = numbers.into_iter().collect();
    sources.sort_by_key(|&(_, number)| number);
    sources.into_iter().map(|(source, _)| source).collect()
}
