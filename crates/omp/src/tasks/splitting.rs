//! `taskloop`: dividing its iterations among tasks (OpenMP 5.2, section 12.6).

use std::ops::Range;

use crate::{Dialect, Member, tool};

#[derive(Clone, Copy)]
pub enum Grain {
    Default,
    Tasks(u64),
    /// At least this many iterations each, and fewer than twice as many.
    AtLeast(u64),
    /// This many, but for the last task.
    Exactly(u64),
}

impl Grain {
    fn split(self, iterations: u64, default_tasks: u64) -> impl Iterator<Item = Range<u64>> {
        let tasks = match self {
            Self::Default | Self::Tasks(0) => default_tasks,
            Self::Tasks(tasks) => tasks,
            Self::AtLeast(size) => iterations / size.max(1),
            Self::Exactly(size) => iterations.div_ceil(size.max(1)),
        };
        let tasks = tasks.clamp(1, iterations.max(1));
        let (size, longer) = match self {
            Self::Exactly(size) => (size.max(1), 0),
            _ => (iterations / tasks, iterations % tasks),
        };
        let start = move |task: u64| {
            task.saturating_mul(size).saturating_add(task.min(longer)).min(iterations)
        };
        (0..tasks.min(iterations)).map(move |task| start(task)..start(task + 1))
    }
}

impl Member {
    /// Has `submit` make a task of each part.
    pub fn split_loop(
        &self,
        iterations: u64,
        grain: Grain,
        dialect: Dialect,
        submit: impl FnMut(Range<u64>),
    ) {
        let for_each_thread = match dialect {
            Dialect::Gnu => 1,
            Dialect::Llvm => 10,
        };
        let parts = grain.split(iterations, for_each_thread * u64::from(self.team_size()));
        tool::taskloop(self, iterations, || parts.for_each(submit));
    }
}

#[test]
fn the_parts_cover_the_loop_and_keep_to_the_grain() {
    for (iterations, number) in
        (0..60).flat_map(|iterations| (1..20).map(move |number| (iterations, number)))
    {
        let sizes = |grain: Grain| {
            let parts: Vec<_> = grain.split(iterations, 1).collect();
            assert!(parts.iter().cloned().flatten().eq(0..iterations));
            parts.iter().map(|part| part.end - part.start).collect::<Vec<_>>()
        };
        assert_eq!(sizes(Grain::Tasks(number)).len() as u64, number.min(iterations));
        assert!(
            sizes(Grain::AtLeast(number))
                .iter()
                .all(|size| (number.min(iterations)..2 * number).contains(size))
        );
        assert!(sizes(Grain::Exactly(number)).iter().rev().skip(1).all(|&size| size == number));
    }
}
