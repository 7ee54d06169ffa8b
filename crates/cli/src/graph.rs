//! `raddle graph`.

use std::ffi::OsString;
use std::path::PathBuf;

use raddle_analysis::graph::{Analysis, Run};
use raddle_launch::{Ending, Error, Launch, OpenMp, Recording};
use raddle_report::graph::{dot, svg};
use raddle_results::Timeline;
use raddle_taskgraph::{Clock, Graph};

use crate::common::{
    Json, Outcome, Placing, check_destination, complain, save, tell, unless_failed,
};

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
        unless_failed(ending != Ending::Status(0), self.report(recording))?;
        Ok(ending.imitate())
    }

    fn report(&self, recording: Recording) -> Result<(), Error> {
        let (graph, run) = self.largest_graph(recording)?;
        let mut analysis = Analysis::new(graph, &self.cores);
        let mut result = analysis
            .result(run, [&self.dot, &self.svg, &self.json.json].iter().any(|path| path.is_some()));
        let pictures = [(&self.dot, dot as fn(&_) -> _), (&self.svg, svg)];
        let mut outcomes = Vec::from(pictures.map(|(path, draw)| {
            path.iter()
                .try_for_each(|path| save(path, |out| out.write_all(draw(&result).as_bytes())))
        }));
        if let Some(path) = &self.perfetto {
            let timeline = analysis.timeline(usize::MAX);
            timeline.note.iter().cloned().for_each(complain);
            outcomes.push(save(path, |out| raddle_report::timeline::perfetto(&timeline, out)));
        }
        result.activity = self.json.json.is_some().then(|| analysis.timeline(Timeline::MOST_SAVED));
        let result = result.into();
        tell(&raddle_report::text(&result, false));
        outcomes.into_iter().chain([self.json.save_result(&result)]).collect()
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
        let most_slices = self.perfetto.as_ref().map(|_| usize::MAX).or(self
            .json
            .json
            .as_ref()
            .map(|_| Timeline::MOST_SAVED));
        let mut largest = (0, Graph::default());
        largest.1.is_complete = true;
        for process in processes {
            let graph =
                Graph::of(&process, Clock { seconds_per_tick, ticks_per_reading }, most_slices);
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
