//! From readings to a table of counts and metrics, for each thread, each socket and all.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use crate::formula::{Formula, Value};
use crate::kernel::HEAD;
use crate::{Counter, Plan, Reach};

/// A counter that ran for this share of its time is taken as it is.
const NEARLY_ALL: f64 = 0.9995;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Total,
    Socket(u32),
    /// A thread of the program's, or a hardware thread, or both.
    Thread {
        id: Option<u32>,
        cpu: Option<u32>,
        socket: Option<u32>,
    },
}

#[derive(Clone, Copy)]
pub struct Column {
    pub place: Place,
    pub seconds: f64,
    /// Of a region.
    pub calls: Option<u64>,
    /// Whether nothing that is counted has run there.
    pub is_idle: bool,
}

impl Column {
    pub(crate) fn new(place: Place, seconds: f64, calls: Option<u64>) -> Self {
        Self { place, seconds, calls, is_idle: false }
    }
}

#[derive(Default)]
pub struct Row {
    pub name: String,
    /// None for a metric.
    pub counter: Option<String>,
    pub unit: String,
    /// By column.
    pub values: Vec<Option<f64>>,
    /// Whether the values of several programs that run together add up.
    pub is_additive: bool,
    /// Whether it includes other jobs on the socket.
    pub is_shared: bool,
    /// If it is scaled, the least share of the time that it rests on.
    pub counted_share: Option<f64>,
    /// The only core PMUs that have it, on a hybrid.
    pub only_on: Option<String>,
    pub estimate: Option<String>,
    pub problem: Option<String>,
}

impl Row {
    /// What its reader must know, each with a word for it.
    pub fn remarks(&self) -> Vec<(&'static str, String)> {
        let remarks = [
            ("unavailable", self.problem.clone()),
            ("estimate", self.estimate.clone()),
            (
                "scaled",
                self.counted_share.map(|_| {
                    "its counters took turns, and it is scaled up from the time that they had"
                        .into()
                }),
            ),
            (
                "partial",
                self.only_on.as_ref().map(|kinds| format!("it is counted only on {kinds}")),
            ),
            ("shared", self.is_shared.then(|| "it includes other jobs on the socket".into())),
        ];
        remarks.into_iter().filter_map(|(word, text)| Some((word, text?))).collect()
    }
}

/// The total is the first column, and then come sockets and threads.
pub struct Sheet {
    pub columns: Vec<Column>,
    /// By group: its events, and then its metrics.
    pub groups: Vec<Vec<Row>>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Reading {
    count: u64,
    /// The nanoseconds for which it was to count, and did.
    wanted: u64,
    running: u64,
    is_lost: bool,
}

/// What one thread has counted, or all shared units.
pub(crate) struct Part {
    pub(crate) column: Column,
    /// With their counters.
    pub(crate) readings: Vec<(usize, Reading)>,
}

impl Reading {
    pub(crate) fn all(
        plan: &Plan,
        bundle: usize,
        words: &[u64],
    ) -> impl Iterator<Item = (usize, Self)> {
        let never_waits = *plan.reach(bundle) == Reach::Thread;
        let reading = move |count| Self {
            count,
            wanted: words[1 + usize::from(never_waits)],
            running: words[2],
            is_lost: words[0] == 0,
        };
        plan.bundles[bundle]
            .counters
            .iter()
            .copied()
            .zip(words[HEAD..].iter().copied().map(reading))
    }

    fn share(self) -> f64 {
        if self.is_lost {
            0.0
        } else if self.wanted == 0 {
            1.0
        } else {
            self.running as f64 / self.wanted as f64
        }
    }

    /// NaN if it never had its turn.
    fn scaled(self) -> f64 {
        match self.share() {
            0.0 => f64::NAN,
            share @ ..NEARLY_ALL => self.count as f64 / share,
            _ => self.count as f64,
        }
    }
}

impl Part {
    fn apply_clocks(&mut self, plan: &Plan) {
        for clock in
            plan.bundles.iter().filter(|bundle| bundle.is_clock).map(|bundle| bundle.counters[0])
        {
            let Some(&(_, Reading { running, .. })) =
                self.readings.iter().find(|reading| reading.0 == clock)
            else {
                continue;
            };
            let Counter { pmu, reach, .. } = &plan.counters[clock];
            let obeys = |counter: &Counter| {
                matches!(counter.reach, Reach::Core(_))
                    && (*reach == Reach::Thread || counter.pmu == *pmu)
            };
            for (_, reading) in
                self.readings.iter_mut().filter(|reading| obeys(&plan.counters[reading.0]))
            {
                reading.wanted = running;
            }
        }
    }
}

/// A column with its readings, summed by counter before they are scaled.
struct Tally {
    column: Column,
    shared_seconds: f64,
    readings: BTreeMap<usize, Reading>,
}

impl Tally {
    fn new<'a>(
        plan: &Plan,
        place: Place,
        parts: impl Iterator<Item = &'a Part> + Clone,
        shared: &Part,
    ) -> Self {
        let is_here = |reading: &&(usize, Reading)| match (place, &plan.counters[reading.0].reach) {
            (Place::Socket(ours), Reach::Shared { socket, .. }) => ours == *socket,
            _ => place == Place::Total,
        };
        let mut readings = BTreeMap::<_, Reading>::new();
        for (counter, reading) in parts
            .clone()
            .flat_map(|part| &part.readings)
            .chain(shared.readings.iter().filter(is_here))
        {
            let sum = readings.entry(*counter).or_default();
            *sum = Reading {
                count: sum.count + reading.count,
                wanted: sum.wanted + reading.wanted,
                running: sum.running + reading.running,
                is_lost: sum.is_lost || reading.is_lost,
            };
        }
        let seconds = parts
            .clone()
            .map(|part| part.column.seconds)
            .reduce(f64::max)
            .unwrap_or(shared.column.seconds);
        let calls = parts.filter_map(|part| part.column.calls).reduce(|one, other| one + other);
        let is_idle = readings.values().all(|reading| reading.running == 0 && !reading.is_lost);
        Self {
            column: Column { place, seconds, calls, is_idle },
            shared_seconds: shared.column.seconds,
            readings,
        }
    }

    fn event(&self, plan: &Plan, event: usize) -> Value {
        let event = &plan.events[event];
        let counts = event.counters.iter().filter_map(|number| {
            Some(self.readings.get(number)?.scaled() * plan.counters[*number].scale)
        });
        // It may be of another kind of core, or of a unit that this socket does not have.
        let has_its_kind = |&number: &usize| {
            self.readings
                .keys()
                .any(|&other| is_shared(&plan.counters[other]) == is_shared(&plan.counters[number]))
        };
        counts.reduce(|one, other| one + other).or_else(|| {
            (event.problem.is_some() || !event.counters.iter().all(has_its_kind))
                .then_some(f64::NAN)
        })
    }
}

fn is_shared(counter: &Counter) -> bool {
    matches!(counter.reach, Reach::Shared { .. })
}

/// Of the time stamp counter, which ticks at the nominal rate.
fn seconds_a_cycle() -> f64 {
    static MEASURED: OnceLock<f64> = OnceLock::new();
    *MEASURED.get_or_init(|| {
        let now = || Some((std::time::Instant::now(), crate::regions::time_stamp()?));
        let trial = |_| {
            let (start, first) = now()?;
            std::thread::sleep(std::time::Duration::from_millis(2));
            now().map(|(end, last)| (end - start).as_secs_f64() / last.wrapping_sub(first) as f64)
        };
        let mut trials: Vec<f64> = (0..3).filter_map(trial).collect();
        trials.sort_by(f64::total_cmp);
        trials.get(1).copied().unwrap_or(f64::NAN)
    })
}

fn row(plan: &Plan, tallies: &[Tally], formula: &Formula) -> Row {
    let numbers: Vec<usize> =
        formula.events().iter().flat_map(|&event| plan.events[event].counters.clone()).collect();
    let counters = || numbers.iter().map(|&number| &plan.counters[number]);
    let is_shared = counters().any(is_shared);
    let value = |tally: &Tally| {
        let leaf = |leaf: &Formula| match leaf {
            Formula::Event(event) => tally.event(plan, *event),
            Formula::Seconds => {
                Some(if is_shared { tally.shared_seconds } else { tally.column.seconds })
            }
            _ => Some(seconds_a_cycle()),
        };
        formula.value(&leaf).filter(|value| value.is_finite())
    };
    let least = numbers
        .iter()
        .filter_map(|number| Some(tallies[0].readings.get(number)?.share()))
        .fold(1.0, f64::min);
    let kinds: BTreeSet<_> = counters()
        .filter(|counter| matches!(counter.reach, Reach::Core(_)))
        .map(|counter| counter.pmu.as_str())
        .collect();
    let with_counts_times = |factor: f64| {
        formula.value(&|leaf| {
            Some(if let Formula::Event(event) = leaf {
                factor * (*event as f64 + 2.0).sqrt()
            } else {
                1.0
            })
        })
    };
    Row {
        values: tallies.iter().map(value).collect(),
        is_additive: with_counts_times(2.0) == with_counts_times(1.0).map(|value| 2.0 * value),
        is_shared,
        counted_share: (0.0 < least && least < NEARLY_ALL).then_some(least),
        only_on: (!kinds.is_empty() && kinds.len() < plan.kinds_of_core).then(|| Vec::from_iter(kinds).join(" and ")),
        problem: (least == 0.0).then(|| "it never had its turn on a counter; run for longer, count less, or stop other profilers".into()),
        ..Row::default()
    }
}

impl Sheet {
    pub(crate) fn new(plan: &Plan, mut parts: Vec<Part>, shared: Part) -> Self {
        parts.iter_mut().for_each(|part| part.apply_clocks(plan));
        let socket_of = |part: &Part| {
            if let Place::Thread { socket, .. } = part.column.place { socket } else { None }
        };
        let of_units = shared.readings.iter().filter_map(|reading| {
            if let Reach::Shared { socket, .. } = plan.counters[reading.0].reach {
                Some(socket)
            } else {
                None
            }
        });
        let sockets: BTreeSet<u32> = parts.iter().filter_map(socket_of).chain(of_units).collect();
        let are_all_placed = parts.iter().all(|part| socket_of(part).is_some());
        let mut tallies = vec![Tally::new(plan, Place::Total, parts.iter(), &shared)];
        for socket in sockets {
            tallies.push(Tally::new(
                plan,
                Place::Socket(socket),
                parts.iter().filter(|part| are_all_placed && socket_of(part) == Some(socket)),
                &shared,
            ));
        }
        for part in parts.iter().filter(|part| part.column.place != Place::Total) {
            tallies.push(Tally::new(plan, part.column.place, [part].into_iter(), &shared));
        }
        let rows = |group: &crate::Group| {
            let events = group.events.iter().map(|&number| {
                let (event, plain) =
                    (&plan.events[number], row(plan, &tallies, &Formula::Event(number)));
                let first = event.counters.first().map(|&counter| &plan.counters[counter]);
                Row {
                    name: event.name.clone(),
                    counter: Some(
                        event
                            .label
                            .clone()
                            .or(first.map(|first| first.family().into()))
                            .unwrap_or_default(),
                    ),
                    unit: first.map(|first| first.unit.clone()).unwrap_or_default(),
                    problem: event.problem.clone().or(plain.problem.clone()),
                    ..plain
                }
            });
            let metrics = group.metrics.iter().map(|metric| {
                let mut plain = row(plan, &tallies, &metric.formula);
                if metric.problem.is_some() {
                    plain = Row {
                        values: vec![None; tallies.len()],
                        problem: metric.problem.clone(),
                        ..Row::default()
                    };
                }
                Row { name: metric.name.clone(), estimate: metric.estimate.clone(), ..plain }
            });
            events.chain(metrics).collect()
        };
        Self {
            groups: plan.groups.iter().map(rows).collect(),
            columns: tallies.iter().map(|tally| tally.column).collect(),
        }
    }
}

#[cfg(test)]
mod tests;
