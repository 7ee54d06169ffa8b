//! From the tallies of a process's threads to its part of a profile.

mod timeline;

use std::collections::{BTreeMap, HashMap};

use raddle_launch::profiling::{self, Observed};
use raddle_mpi_table::Function;
use raddle_results::Source;
use raddle_results::profile::{
    Call, Process, Region, Roofline, Roofs, Serial, Thread, Wait, WaitKind,
};
use raddle_topology::{CpuSet, Kind as Object, Machine};
use raddle_trace::tally::{Head, Kind, NO_PATH, Record, State, Tally, counted_name};

use crate::Sources;
use crate::summary::grouped;

/// Other processes are kept only if they ran for this share of the run.
const LEAST_SHARE: f64 = 0.01;

/// What is known beside the tallies.
pub struct Setting<'a> {
    pub host: &'a str,
    /// As the launcher has it.
    pub rank: Option<u32>,
    pub ranks_on_node: u32,
    pub seconds: f64,
    pub rooflines: HashMap<String, Roofline>,
    /// It is asked for only if there are tallies.
    pub machine: &'a dyn Fn() -> Option<&'a Machine>,
}

pub struct Reader<'a> {
    observed: &'a Observed<'a>,
    sources: &'a Sources,
}

/// A record, with the tally that it is in.
#[derive(Clone, Copy)]
struct Entry<'a> {
    head: &'a Head,
    all: &'a [Record],
    record: &'a Record,
}

fn entries(tallies: &[Tally], kind: Kind) -> impl Iterator<Item = Entry<'_>> {
    let all = tallies
        .iter()
        .map(Tally::parts)
        .flat_map(|(head, all)| all.iter().map(move |record| Entry { head, all, record }));
    all.filter(move |entry| entry.record.is(kind))
}

impl Entry<'_> {
    fn linked(self) -> Option<Self> {
        Some(Self {
            record: self.all.get(self.record.link as usize).filter(|_| self.record.link != 0)?,
            ..self
        })
    }

    fn function(self) -> &'static str {
        Function::ALL.get(self.record.detail as usize).map_or("", |function| function.name())
    }
}

impl<'a> Reader<'a> {
    pub fn new(observed: &'a Observed<'a>, sources: &'a mut Sources) -> Self {
        let tallies =
            observed.processes.iter().flat_map(|process| &process.tallies).map(Tally::parts);
        sources.learn(tallies.flat_map(|(head, all)| {
            all.iter().map(move |record| (head.path(record), record.address))
        }));
        Self { observed, sources }
    }

    fn seconds(&self, ticks: u64) -> f64 {
        ticks as f64 * self.observed.seconds_per_tick
    }

    fn source(&self, entry: Entry) -> Source {
        self.sources.get(entry.head.path(entry.record), entry.record.address)
    }

    /// What tells a region from the others, in all threads.
    fn identity(&self, entry: Entry) -> (Source, u32, bool) {
        (self.source(entry), entry.record.detail, entry.record.link != 0)
    }

    fn waits(&self, tallies: &[Tally]) -> HashMap<(Source, u32, bool), Vec<Wait>> {
        let mut ticks = BTreeMap::<_, u64>::new();
        for (kind, its_kind) in [
            (Kind::Barrier, WaitKind::Barrier),
            (Kind::Single, WaitKind::Single),
            (Kind::Lock, WaitKind::Lock),
        ] {
            for (entry, region) in
                entries(tallies, kind).filter_map(|entry| Some((entry, entry.linked()?)))
            {
                // A call that ends a region's body may be a jump, which leaves the runtime as its caller.
                let source = self.source(
                    if entry.head.path(entry.record).ends_with(raddle_omp_table::LIBRARY) {
                        region
                    } else {
                        entry
                    },
                );
                *ticks.entry((self.identity(region), its_kind, source)).or_default() +=
                    entry.record.lost + entry.record.ticks();
            }
        }
        let mut waits = HashMap::<_, Vec<_>>::new();
        for ((region, kind, source), ticks) in ticks {
            let seconds = self.seconds(ticks) / f64::from(region.1.max(1));
            waits.entry(region).or_default().push(Wait { kind, source, seconds });
        }
        waits
    }

    fn regions(
        &self,
        process: &profiling::Process,
        rooflines: &HashMap<String, Roofline>,
    ) -> Vec<Region> {
        let mut all_waits = self.waits(&process.tallies);
        let region = |alike: Vec<Entry>| {
            let (source, threads, aside) = self.identity(alike[0]);
            let (records, size) =
                (|| alike.iter().map(|entry| entry.record), f64::from(threads.max(1)));
            let leaders = || records().filter(|record| record.lost > 0);
            let mean = |state: State| {
                self.seconds(records().map(|record| record.spent[state as usize]).sum()) / size
            };
            let [work_s, locks_s, mpi_s] = [State::Working, State::Locked, State::InMpi].map(mean);
            let seconds = self.seconds(leaders().map(Record::ticks).sum());
            let mut waits = all_waits.remove(&(source.clone(), threads, aside)).unwrap_or_default();
            let compared: f64 = waits
                .iter()
                .filter(|wait| wait.kind != WaitKind::Lock)
                .map(|wait| wait.seconds)
                .sum();
            // Totals show the imbalance of phases that were never compared, as after a kill.
            let (lost, most_busy) = (
                (seconds - work_s - locks_s - mpi_s).max(0.0),
                self.seconds(records().map(Record::busy).max().unwrap_or(0)),
            );
            let imbalance_s = compared.max(most_busy - work_s - locks_s - mpi_s).min(lost);
            waits.extend((imbalance_s > compared).then(|| Wait {
                kind: WaitKind::Barrier,
                source: source.clone(),
                seconds: imbalance_s - compared,
            }));
            let counted = |entry: &Entry| {
                rooflines.get(&counted_name(
                    process.id,
                    entry.head.path(entry.record),
                    entry.record.address,
                ))
            };
            Region {
                source,
                threads,
                calls: records().map(|record| record.lost).sum(),
                barriers: leaders().map(|record| record.count).sum(),
                tasks: records().map(|record| record.amount).sum(),
                seconds,
                work_s,
                imbalance_s,
                locks_s,
                mpi_s,
                overhead_s: lost - imbalance_s,
                aside,
                waits,
                roofline: alike.iter().find_map(counted).cloned(),
            }
        };
        grouped(entries(&process.tallies, Kind::Region), |&entry| self.identity(entry))
            .into_iter()
            .map(region)
            .collect()
    }

    fn serial(&self, tallies: &[Tally]) -> Vec<Serial> {
        let after = |entry: Entry| {
            (entry.record.path != NO_PATH || entry.record.address != 0).then(|| self.source(entry))
        };
        let mut samples = HashMap::<_, BTreeMap<_, u64>>::new();
        for (sample, serial) in
            entries(tallies, Kind::Sample).filter_map(|entry| Some((entry, entry.linked()?)))
        {
            let source = self.source(sample);
            if [raddle_omp_table::LIBRARY, raddle_launch::PROBE_LIBRARY]
                .iter()
                .any(|ours| source.object.ends_with(ours))
            {
                continue;
            }
            // Without lines, a function is the place.
            let source = if source.function.is_some() {
                Source { function_offset: None, offset: 0, ..source }
            } else {
                source
            };
            *samples.entry(after(serial)).or_default().entry(source).or_default() +=
                sample.record.count;
        }
        let serial = |alike: Vec<Entry>| Serial {
            after: after(alike[0]),
            before: alike[0].linked().map(|next| self.source(next)),
            times: alike.iter().map(|entry| entry.record.count).sum(),
            seconds: self.seconds(
                alike.iter().map(|entry| entry.record.spent[State::Working as usize]).sum(),
            ),
            hottest: samples
                .remove(&after(alike[0]))
                .and_then(|counts| counts.into_iter().max_by_key(|count| count.1))
                .map(|count| count.0),
        };
        grouped(entries(tallies, Kind::Serial), |&entry| after(entry))
            .into_iter()
            .map(serial)
            .collect()
    }

    fn calls(&self, tallies: &[Tally]) -> Vec<Call> {
        let call = |alike: Vec<Entry>| {
            let sum =
                |of: fn(&Record) -> u64| alike.iter().map(|entry| of(entry.record)).sum::<u64>();
            let longest =
                alike.iter().max_by_key(|entry| entry.record.longest).expect("no group is empty");
            Call {
                function: longest.function().into(),
                source: self.source(*longest),
                calls: sum(|record| record.count),
                seconds: self.seconds(sum(Record::ticks)),
                stalled_s: (1e-9 * sum(|record| record.lost) as f64)
                    .min(self.seconds(sum(Record::ticks))),
                sent_bytes: sum(|record| record.amount),
                peer: (longest.record.peer as u32).checked_sub(1),
                aside: longest.record.link != 0,
            }
        };
        grouped(entries(tallies, Kind::Call), |&entry| self.identity(entry))
            .into_iter()
            .map(call)
            .collect()
    }

    fn rank(process: &profiling::Process, setting: &Setting) -> Option<u32> {
        let own = process.tallies.iter().find_map(|tally| tally.parts().0.rank.checked_sub(1));
        own.or(setting.rank.filter(|_| !process.tallies.is_empty()))
    }

    fn process(&self, process: &profiling::Process, setting: &Setting) -> Process {
        let thread = |(thread, cpus): &&(raddle_trace::census::Thread, CpuSet)| Thread {
            id: thread.id,
            name: thread.name.clone(),
            allowed_cpus: thread.allowed_cpus.parse().unwrap_or_default(),
            cpus: cpus.clone(),
            migrations: thread.migrations,
            running_s: thread.running_seconds,
            queued_s: thread.queued_seconds.map(|queued| {
                queued + self.observed.stolen.of_thread(cpus, thread.running_seconds)
            }),
        };
        let threads: Vec<_> = process.threads.iter().map(thread).collect();
        let (regions, first) = (
            self.regions(process, &setting.rooflines),
            &process.tallies[..process.tallies.len().min(1)],
        );
        let total = |kind| {
            self.seconds(
                entries(first, kind)
                    .filter(|entry| kind != Kind::Region || entry.record.link == 0)
                    .map(|entry| entry.record.ticks())
                    .sum(),
            )
        };
        let team = regions
            .iter()
            .filter(|region| !region.aside)
            .map(|region| region.threads)
            .fold(1, u32::max);
        let machine = (setting.rank.is_some() || !first.is_empty()).then(setting.machine).flatten();
        let core_of = |cpu| {
            machine
                .and_then(|machine| {
                    machine.objects[machine.around(cpu, |kind| kind == Object::Core)?].cpus.first()
                })
                .unwrap_or(cpu)
        };
        let roofs = machine
            .and_then(|machine| machine.measured.as_ref())
            .filter(|_| !regions.is_empty())
            .and_then(|measured| {
                let (threads, ranks) =
                    (team.saturating_mul(setting.ranks_on_node), f64::from(setting.ranks_on_node));
                Some(Roofs {
                    gflop_per_s: measured.peak_gflop_per_s(threads)? / ranks,
                    gb_per_s: measured.memory_gb_per_s(threads)? / ranks,
                })
            });
        Process {
            rank: Self::rank(process, setting),
            host: setting.host.into(),
            id: process.id,
            program: threads
                .iter()
                .find(|thread| thread.id == process.id)
                .map(|main| main.name.clone())
                .unwrap_or_default(),
            seconds: total(Kind::Serial) + total(Kind::Region),
            setup_s: total(Kind::Setup),
            finalized: entries(&process.tallies, Kind::Setup)
                .any(|entry| entry.record.detail == Function::Finalize as u32),
            team,
            cores: CpuSet::union_of(threads.iter().map(|thread| &thread.allowed_cpus))
                .iter()
                .map(core_of)
                .collect(),
            threads,
            regions,
            serial: self.serial(first),
            calls: self.calls(&process.tallies),
            roofs,
        }
    }

    pub fn processes(&self, setting: &Setting) -> Vec<Process> {
        let running =
            |process: &Process| process.threads.iter().map(|thread| thread.running_s).sum::<f64>();
        let mut all: Vec<_> =
            self.observed.processes.iter().map(|process| self.process(process, setting)).collect();
        // A rank that has no tally is its busiest process.
        if all.iter().all(|process| process.rank.is_none()) {
            all.iter_mut()
                .max_by(|a, b| running(a).total_cmp(&running(b)))
                .into_iter()
                .for_each(|busiest| busiest.rank = setting.rank);
        }
        all.retain(|process| {
            process.rank.is_some()
                || process.seconds > 0.0
                || running(process) >= LEAST_SHARE * setting.seconds
        });
        all.sort_by_key(|process| (process.rank.is_none(), process.rank));
        all
    }
}
