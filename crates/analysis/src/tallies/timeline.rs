//! From the slices in tallies to a timeline.

use raddle_results::Timeline;
use raddle_results::timeline::{Activities, Category, Lane, Slice};
use raddle_trace::tally::Kind;

use super::{Entry, Reader, Setting};

impl Reader<'_> {
    /// The processes share `most_lanes`.
    pub fn timeline(&self, setting: &Setting, most_lanes: usize) -> Option<Timeline> {
        let mut processes: Vec<_> =
            self.observed.processes.iter().filter(|process| !process.tallies.is_empty()).collect();
        processes.sort_by_key(|process| Self::rank(process, setting));
        let (mut timeline, mut activities) = (Timeline::default(), Activities::default());
        let lanes = processes.iter().flat_map(|&process| {
            process
                .tallies
                .iter()
                .take((most_lanes / processes.len()).max(1))
                .map(move |tally| (process, tally.parts()))
        });
        for (lane, (process, (head, all))) in (0..).zip(lanes.take(most_lanes)) {
            let name = Self::rank(process, setting)
                .map_or(format!("process {}", process.id), |rank| {
                    format!("rank {rank} on {}", setting.host)
                });
            timeline.lanes.push(Lane { process: name, name: format!("thread {}", head.number) });
            for (slice, record) in head
                .slices()
                .iter()
                .filter_map(|slice| Some((slice, all.get(slice.record as usize)?)))
            {
                let entry = Entry { head, all, record };
                let activity = match () {
                    _ if record.is(Kind::Serial) => {
                        activities.number("serial".into(), Category::Serial)
                    }
                    _ if record.is(Kind::Region) => activities
                        .number(format!("parallel {}", self.source(entry)), Category::Parallel),
                    _ => activities.number(
                        format!("{} {}", entry.function(), self.source(entry)),
                        Category::Mpi,
                    ),
                };
                let [start, end] = [slice.start, slice.end]
                    .map(|tick| self.seconds(tick.saturating_sub(self.observed.first_tick)));
                let shares = [slice.working, slice.in_mpi].map(|ticks| {
                    (ticks as f32 / slice.end.saturating_sub(slice.start).max(1) as f32).min(1.0)
                });
                timeline.slices.push(Slice {
                    mix: (!slice.is_one_stretch()).then_some(shares),
                    ..Slice::new(lane, activity, start, end)
                });
            }
        }
        let is_cut = processes.iter().map(|process| process.tallies.len()).sum::<usize>()
            > timeline.lanes.len();
        timeline.note = is_cut.then(|| "the timeline has only the first threads".into());
        timeline.activities = activities.into_list();
        (!timeline.lanes.is_empty()).then_some(timeline)
    }
}
