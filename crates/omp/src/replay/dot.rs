//! The file that LLVM's runtime writes for a recording when `KMP_TDG_DOT` is true.

use std::fmt::Write;

use super::recorder::{Edges, Recorder};
use crate::runtime::Process;
use crate::settings::boolean;
use crate::{Environment, message};

/// The variable is read only now, since programs set it for themselves.
pub(super) fn write_if_asked(id: i32, recorder: &Recorder) {
    let name = format!("tdg_{id}.dot");
    if Process.read("KMP_TDG_DOT", boolean) == Some(true)
        && let Err(error) = std::fs::write(&name, text(id, &recorder.edges))
    {
        message::warn(format!("cannot write {name}: {error}"));
    }
}

/// It has the edges of dependences only, and those of a join go straight from task to task.
fn text(id: i32, edges: &Edges) -> String {
    let is_join = |step: u32| edges.snapshots[step as usize].is_join;
    let tasks: Vec<u32> =
        (0..edges.snapshots.len() as u32).filter(|&step| !is_join(step)).collect();
    let mut pairs = edges.pairs.clone();
    pairs.sort_unstable();
    let successors = |step: u32| {
        let own = pairs[pairs.partition_point(|pair| pair.0 < step)..].iter();
        own.take_while(move |pair| pair.0 == step).map(|pair| pair.1)
    };

    let mut text =
        format!("digraph TDG {{\n   compound=true\n   subgraph cluster {{\n      label=TDG_{id}\n");
    (0..tasks.len()).for_each(|number| _ = writeln!(text, "      {number}[style=bold]"));
    text += "   }\n";
    for (number, &task) in tasks.iter().enumerate() {
        let (joins, mut later): (Vec<u32>, Vec<u32>) =
            successors(task).partition(|&step| is_join(step));
        later.extend(joins.into_iter().flat_map(successors));
        later.sort_unstable();
        later.dedup();
        for step in later {
            _ = writeln!(text, "   {number} -> {} ", tasks.partition_point(|&task| task < step));
        }
    }
    text + "}"
}
