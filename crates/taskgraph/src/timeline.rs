//! What each thread did when.

use raddle_trace::Wait;

/// More than this is too much for a viewer.
const MOST_SLICES: usize = 500_000;

#[derive(Clone, Copy)]
pub enum Activity {
    /// The index of a task of the graph.
    Task(u32),
    Wait(Wait),
}

/// The slices of a thread nest.
pub struct Slice {
    pub thread: u32,
    pub start_seconds: f64,
    pub seconds: f64,
    pub activity: Activity,
}

#[derive(Default)]
pub struct Timeline {
    pub slices: Vec<Slice>,
    /// How many of the shortest slices were left out, and the time that none of them exceeds.
    pub left_out: usize,
    pub longest_left_out: f64,
    most: usize,
}

impl Timeline {
    pub(crate) fn new(most: usize) -> Self {
        Self { most: most.min(MOST_SLICES), ..Self::default() }
    }

    pub(crate) fn add(&mut self, slice: Slice) {
        if self.left_out > 0 && slice.seconds <= self.longest_left_out {
            self.left_out += 1;
            return;
        }
        self.slices.push(slice);
        if self.slices.len() == 2 * self.most {
            self.thin_out(self.most);
        }
    }

    /// Keeps the longest `most` slices, in order of time.
    pub fn keep(&mut self, most: usize) {
        self.thin_out(most.min(self.most));
        self.slices.sort_by(|a, b| {
            a.start_seconds.total_cmp(&b.start_seconds).then(b.seconds.total_cmp(&a.seconds))
        });
    }

    fn thin_out(&mut self, most: usize) {
        if let Some(excess @ 1..) = self.slices.len().checked_sub(most) {
            let (_, first_out, _) =
                self.slices.select_nth_unstable_by(most, |a, b| b.seconds.total_cmp(&a.seconds));
            (self.longest_left_out, self.left_out) = (first_out.seconds, self.left_out + excess);
            self.slices.truncate(most);
        }
    }
}
