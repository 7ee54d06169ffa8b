//! Runs in which nothing can happen, for good or without buffering.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use raddle_mpi::{Caller, Outlook, Standstill, Wait};
use raddle_mpi_table::constants::THREAD_SERIALIZED;

use crate::calls::level_name;
use crate::checker::State;
use crate::ledger::Note;
use crate::{Finding, Rule};

const MOST_PLACES: usize = 6;
const MOST_HINTS: usize = 2;
const LONGEST_CYCLE: usize = 8;
/// For a thread that would make a call in spite of its level.
const PATIENCE: Duration = Duration::from_millis(100);

fn headline(standstill: &Standstill) -> String {
    let (cycle, first) =
        (&standstill.order[..standstill.cycle], &standstill.waits[standstill.order[0] as usize]);
    let mut steps: Vec<String> = cycle.iter().chain(cycle.first()).map(u32::to_string).collect();
    if cycle.len() > LONGEST_CYCLE {
        steps.splice(3..cycle.len() - 1, ["…".into()]);
    }
    let state = match cycle {
        [] => format!("{first}, and no rank will answer"),
        [rank] => format!("rank {rank} waits for itself"),
        _ => {
            format!("{} ranks wait for each other in the cycle {}", cycle.len(), steps.join(" → "))
        }
    };
    match standstill.outlook {
        Outlook::NeedsBuffering => {
            format!("deadlock unless MPI buffers, which it need not: {state}")
        }
        Outlook::EndlessPolling => format!("endless polling: {state}"),
        _ => format!("deadlock: {state}"),
    }
}

impl State {
    pub(crate) fn on_standstill(&mut self, standstill: &Standstill) {
        let is_final = matches!(standstill.outlook, Outlook::Deadlock | Outlook::EndlessPolling);
        if self.wildcards.is_starved(&self.messages) {
            return self.wildcards.is_astray |= is_final;
        }
        if standstill.outlook != Outlook::Unknown && !(is_final && self.blame_threads(standstill)) {
            self.report_standstill(
                standstill,
                if is_final { Rule::Deadlock } else { Rule::BufferingDeadlock },
            );
        }
        // From now on these get buffering, or a loop would stop at every step.
        for wait in standstill.waits.iter().filter(|wait| !wait.has_exited) {
            let starts = wait.requests.iter().filter_map(|&request| self.objects.start_of(request));
            self.buffered_sites
                .extend(starts.chain([wait.caller]).map(|caller| self.ledger.sites.of(caller)));
        }
    }

    /// A rank waits in a call, and its thread level keeps out another thread's.
    fn blame_threads(&mut self, standstill: &Standstill) -> bool {
        let (host, start) = (self.ledger.host, Instant::now());
        let is_kept_out = |rank: u32| {
            while !host.is_knocking(rank)
                && host.has_live_threads(rank)
                && start.elapsed() < PATIENCE
            {
                std::thread::sleep(PATIENCE / 100);
            }
            host.is_knocking(rank)
        };
        let mut is_found = false;
        for Wait { caller, .. } in standstill.waits.iter().filter(|wait| !wait.has_exited) {
            if let Some((level, call)) = self
                .calls
                .level_of(caller.rank)
                .filter(|level| level.0 < THREAD_SERIALIZED && is_kept_out(caller.rank))
            {
                let message = format_args!(
                    "a second thread of rank {} calls MPI while one is in {}, but the rank has only {}",
                    caller.rank,
                    caller.name(),
                    level_name(level)
                );
                self.ledger.report(
                    Rule::ThreadLevel,
                    message,
                    *caller,
                    &[(call, &"the level is set here")],
                );
                is_found = true;
            }
        }
        is_found
    }

    fn report_standstill(&mut self, standstill: &Standstill, rule: Rule) {
        let is_in_cycle = |position| position < standstill.cycle;
        let (mut groups, mut positions) = (Vec::<Vec<&Wait>>::new(), BTreeMap::new());
        for (position, wait) in
            standstill.order.iter().map(|&rank| &standstill.waits[rank as usize]).enumerate()
        {
            let site = self.ledger.sites.of(wait.caller);
            // Without buffering, ranks beyond the cycle wait only because of it.
            let is_involved = rule == Rule::Deadlock && !wait.is_finalizing()
                || standstill.cycle == 0
                || is_in_cycle(position);
            if !wait.has_exited && (is_involved || positions.contains_key(&site)) {
                let group = *positions.entry(site).or_insert(groups.len());
                crate::ledger::entry(&mut groups, group as u32).push(wait);
            }
        }
        let mut places: Vec<(Caller, String)> = Vec::new();
        for group in groups.iter().take(MOST_PLACES) {
            let others = match group[1..] {
                [] => String::new(),
                [other] => format!("; here too, {other}"),
                _ => format!("; so do {} more ranks", group.len() - 1),
            };
            places.push((group[0].caller, format!("{}{others}", group[0])));
        }
        let telling = 0..places.len();
        for wait in groups.iter().take(MOST_PLACES).map(|group| group[0]) {
            let start = wait.requests.first().and_then(|&request| self.objects.start_of(request));
            places.extend(start.map(|start| {
                (start, format!("rank {} starts what it waits for here", start.rank))
            }));
        }
        let is_awaited =
            |rank: u32| groups.iter().take(MOST_PLACES).any(|group| group[0].caller.rank == rank);
        let strays = self
            .messages
            .unmatched()
            .filter(|message| rule == Rule::Deadlock && is_awaited(message.destination));
        places.extend(strays.take(MOST_HINTS).map(|message| {
            let (rank, tag) = (message.caller.rank, message.envelope.tag);
            (message.caller, format!("rank {rank} sends rank {} a message here, with tag {tag}, which no receive fits", message.destination))
        }));
        let headline = headline(standstill);
        let notes: Vec<Note> = places.iter().map(|place| (place.0, &place.1 as _)).collect();
        if let Some(finding) =
            self.ledger.report_at(rule, format_args!("{headline}"), &notes, telling)
        {
            finding.ranks.extend(groups.iter().flatten().map(|wait| wait.caller.rank));
        }
    }
}

/// A send that nobody receives is held too, and so is what leads to a real deadlock. Those say more.
pub(crate) fn drop_echoes(findings: &mut Vec<Finding>) {
    let is_stuck = findings
        .iter()
        .any(|finding| matches!(finding.rule, Rule::Deadlock | Rule::CollectiveMismatch));
    let places = |finding: &Finding| {
        finding
            .locations
            .iter()
            .map(|location| (location.object.clone(), location.offset))
            .collect::<Vec<_>>()
    };
    let unreceived: Vec<_> = findings
        .iter()
        .filter(|finding| finding.rule == Rule::UnreceivedMessage)
        .flat_map(places)
        .collect();
    findings.retain(|finding| {
        finding.rule != Rule::BufferingDeadlock
            || !is_stuck && !places(finding).iter().any(|place| unreceived.contains(place))
    });
}
