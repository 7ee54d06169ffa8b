//! Which place each member of a team gets (OpenMP 5.2, section 10.1.3).

/// A binding policy, numbered as `omp_proc_bind_t` is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bind {
    False = 0,
    /// Places threads as `Close` does.
    True = 1,
    Primary = 2,
    Close = 3,
    Spread = 4,
    /// The threads take the places in turn, as `KMP_AFFINITY` and `GOMP_CPU_AFFINITY` have it.
    InTurn,
}

impl Bind {
    /// The nearest policy that OpenMP has a name for.
    pub fn standard(self) -> Self {
        if self == Self::InTurn { Self::True } else { self }
    }

    /// The policy of a `proc_bind` clause, which both ABIs number as `omp_proc_bind_t`.
    #[inline]
    pub fn of_clause(number: u32) -> Option<Self> {
        [Self::Primary, Self::Close, Self::Spread].into_iter().find(|&bind| bind as u32 == number)
    }
}

/// A thread's place, and the run of places that its own teams may use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Seat {
    pub place: usize,
    pub(crate) partition_start: usize,
    pub(crate) partition_length: usize,
}

impl Seat {
    /// The seat of member `index` in a team of `size` that this seat's thread leads.
    pub(crate) fn of_member(self, bind: Bind, index: usize, size: usize) -> Self {
        let (start, length) = (self.partition_start, self.partition_length);
        let leader = self.place - start;
        match bind {
            Bind::False | Bind::Primary => self,
            Bind::InTurn => Self { place: start + (leader + index) % length, ..self },
            Bind::Spread if size <= length => {
                let part = (part_holding(leader, length, size) + index) % size;
                let first = part_start(part, length, size);
                Self {
                    place: if index == 0 { self.place } else { start + first },
                    partition_start: start + first,
                    partition_length: part_start(part + 1, length, size) - first,
                }
            }
            Bind::True | Bind::Close | Bind::Spread => {
                let place = start + (leader + part_holding(index, size, length)) % length;
                match bind {
                    Bind::Spread => Self { place, partition_start: place, partition_length: 1 },
                    _ => Self { place, ..self },
                }
            }
        }
    }
}

fn part_start(part: usize, items: usize, parts: usize) -> usize {
    crate::chunks::even_part_start(part as u64, items as u64, parts as u64) as usize
}

fn part_holding(item: usize, items: usize, parts: usize) -> usize {
    crate::chunks::even_part_holding(item as u64, items as u64, parts as u64) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each member's place and partition, for a leader at `place` within places 2 to 9.
    fn seats(bind: Bind, place: usize, size: usize) -> Vec<(usize, usize, usize)> {
        let leader = Seat { place, partition_start: 2, partition_length: 8 };
        let seats = (0..size).map(|index| leader.of_member(bind, index, size));
        seats.map(|seat| (seat.place, seat.partition_start, seat.partition_length)).collect()
    }

    #[test]
    fn close_wraps_around_and_keeps_the_partition() {
        assert_eq!(seats(Bind::Close, 8, 3), [(8, 2, 8), (9, 2, 8), (2, 2, 8)]);
        assert_eq!(seats(Bind::Primary, 8, 2), [(8, 2, 8), (8, 2, 8)]);
    }

    #[test]
    fn spread_divides_the_partition() {
        assert_eq!(seats(Bind::Spread, 6, 3), [(6, 5, 3), (8, 8, 2), (2, 2, 3)]);
    }

    #[test]
    fn surplus_threads_share_places_with_their_neighbours() {
        for bind in [Bind::Close, Bind::Spread] {
            let places: Vec<usize> = seats(bind, 9, 10).iter().map(|seat| seat.0).collect();
            assert_eq!(places, [9, 9, 2, 2, 3, 4, 5, 6, 7, 8]);
        }
        assert_eq!(seats(Bind::Spread, 9, 10)[2], (2, 2, 1));
    }
}
