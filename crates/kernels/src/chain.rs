//! The latency kernel: a cycle through all cache lines, in an order that prefetchers cannot follow.

use std::iter::successors;

use crate::crew::Work;
use crate::pages::Pages;

pub(crate) const LINE_BYTES: usize = 64;
const LINE_WORDS: usize = LINE_BYTES / size_of::<u64>();
/// A pass is this many loads whatever the size, since a lap through memory takes seconds.
pub(crate) const LOADS_OF_A_PASS: u64 = 1021;

pub(crate) struct Chain {
    /// The first word of each line has the address of the next.
    pages: Pages,
    lines: usize,
    position: *const u64,
    loads: u64,
}

/// A congruential generator of full period, which skips what is out of range. Unlike a shuffle, it
/// lets the lines be written in order, at the speed of memory.
fn successor(line: usize, lines: usize) -> usize {
    let mask = lines.next_power_of_two() - 1;
    let step =
        |line: usize| line.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(0x9e37_79b9) & mask;
    let mut next = step(line);
    while next >= lines {
        next = step(next);
    }
    next
}

impl Chain {
    pub(crate) fn new(words: usize) -> Result<Self, String> {
        let lines = words / LINE_WORDS;
        let mut pages = Pages::new(lines * LINE_WORDS)?;
        let words = pages.words();
        let start = words.as_ptr().addr();
        for (line, words) in words.chunks_mut(LINE_WORDS).enumerate() {
            words[0] = (start + successor(line, lines) * LINE_BYTES) as u64;
        }
        Ok(Self { position: words.as_ptr(), pages, lines, loads: 0 })
    }
}

impl Work for Chain {
    fn run(&mut self, passes: u64) {
        let mut position = self.pages.words().as_ptr().with_addr(self.position.addr());
        for _ in 0..passes * LOADS_OF_A_PASS {
            // SAFETY: it is the start of one of our lines, each of which has the address of another.
            position = position.with_addr(unsafe { position.read_volatile() } as usize);
        }
        self.position = position;
        self.loads += passes * LOADS_OF_A_PASS;
    }

    fn is_right(&mut self) -> bool {
        let mut visited = successors(Some(0), |&line| Some(successor(line, self.lines)));
        let line = visited.nth((self.loads % self.lines as u64) as usize).unwrap_or(0);
        self.position == &raw const self.pages.words()[line * LINE_WORDS]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lap_visits_every_line() {
        for lines in [8, 375, 512, 513, 100_000] {
            let lap = successors(Some(successor(0, lines)), |&line| Some(successor(line, lines)));
            assert_eq!(lap.take(lines).position(|line| line == 0), Some(lines - 1));
        }
    }

    #[test]
    fn a_lost_load_is_noticed() {
        let mut chain = Chain::new(376 * LINE_WORDS).unwrap();
        chain.run(2);
        chain.run(1);
        assert!(chain.is_right());
        chain.loads += 1;
        assert!(!chain.is_right());
    }
}
