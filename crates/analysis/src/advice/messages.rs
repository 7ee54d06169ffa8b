//! What ranks lose in MPI, by place.
//!
//! Clocks differ between nodes, so no message is followed from one end to the other. A call is *stalled* for as
//! long as it takes beyond a generous time for its bytes. A slow network stalls both ends, so what counts as
//! lateness is only the part that the other end does not share.

use raddle_results::profile::{Advice, Call, Fault, Process, Profile};
use raddle_text::words::{count, duration, percent};

use super::one;
use crate::efficiency::{Job, in_mpi, outside_mpi, team};
use crate::summary::grouped;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Sending,
    Receiving,
    /// For requests, which may be of either kind.
    Waiting,
    Collective,
    Other,
}

fn role(call: &Call) -> Role {
    const COLLECTIVES: [&str; 10] = [
        "Barrier",
        "Bcast",
        "Gather",
        "Scatter",
        "All",
        "Reduce",
        "Scan",
        "Exscan",
        "Neighbor",
        "Win_fence",
    ];
    match call.function.trim_start_matches("MPI_") {
        "Send" | "Ssend" | "Rsend" => Role::Sending,
        "Recv" | "Mrecv" | "Probe" | "Mprobe" => Role::Receiving,
        "Alloc_mem" | "Reduce_local" => Role::Other,
        name if name.starts_with("Wait") || name.starts_with("Sendrecv") => Role::Waiting,
        name if COLLECTIVES.iter().any(|start| name.starts_with(start)) => Role::Collective,
        _ => Role::Other,
    }
}

fn stalled(process: &Process, wanted: Role) -> f64 {
    process.calls.iter().filter(|call| role(call) == wanted).map(|call| call.stalled_s).sum()
}

/// Who a rank waited for, and where that one makes its call.
fn other_end(job: &Job, rank: Option<u32>, call: &Call, is_sender: bool) -> String {
    let is_its = |call: &&Call| {
        call.peer == rank
            && (call.sent_bytes > 0 || call.function.to_lowercase().contains("send")) == is_sender
            && role(call) != Role::Waiting
    };
    let peer = job.processes.iter().find(|process| process.rank == call.peer);
    let place =
        peer.and_then(|peer| peer.calls.iter().filter(is_its).max_by_key(|call| call.calls));
    let place = place
        .map(|call| format!(", whose {} is at {}", call.function, call.source))
        .unwrap_or_default();
    call.peer.map_or(if is_sender { "its sender" } else { "its receiver" }.into(), |peer| {
        format!("rank {peer}{place}")
    })
}

pub(super) fn faults(job: &Job, profile: &Profile) -> Vec<Advice> {
    let Some(busiest) = job
        .processes
        .iter()
        .max_by(|a, b| outside_mpi(a).total_cmp(&outside_mpi(b)))
        .filter(|_| job.ranks > 1)
    else {
        return Vec::new();
    };
    let over_ranks = |role, pick: fn(f64, f64) -> f64| {
        job.processes.iter().map(|process| stalled(process, role)).reduce(pick).unwrap_or(0.0)
    };
    let [of_receives, of_sends, of_waits] = [
        over_ranks(Role::Sending, f64::max),
        over_ranks(Role::Receiving, f64::max),
        over_ranks(Role::Waiting, f64::min),
    ];
    let mut calls = Vec::new();
    for &process in &job.processes {
        // No rank is late by more than it computes.
        let late_share = |role, shared: f64| {
            (stalled(process, role) - shared).min(outside_mpi(busiest)).max(0.0)
                / stalled(process, role).max(f64::MIN_POSITIVE)
        };
        let shares = [
            late_share(Role::Sending, of_sends),
            late_share(Role::Receiving, of_receives),
            late_share(Role::Waiting, of_waits),
        ];
        calls.extend(process.calls.iter().map(|call| {
            (
                process,
                call,
                shares.get(role(call) as usize).map_or(0.0, |share| share * call.stalled_s),
            )
        }));
    }
    let weight = |process: &Process, call: &Call| if call.aside { 1.0 } else { team(process) };
    let blame = format!(
        "Rank {} computes most, for {}",
        busiest.rank.unwrap_or(0),
        duration(outside_mpi(busiest))
    );
    let mean = duration(job.sum(outside_mpi) / f64::from(job.ranks));
    let mut faults = Vec::new();
    for mut alike in grouped(calls, |(_, call, _)| (&call.function, &call.source)) {
        let kind = role(alike[0].1);
        if kind == Role::Collective {
            let least = alike.iter().map(|one| one.1.seconds).fold(f64::INFINITY, f64::min);
            alike.iter_mut().for_each(|(process, call, late)| {
                *late = (call.seconds - least).min(outside_mpi(busiest) - outside_mpi(process))
            });
        }
        let saving = job
            .saving(alike.iter().map(|&(process, call, late)| weight(process, call) * late).sum());
        let (process, call, late) =
            *alike.iter().max_by(|a, b| a.2.total_cmp(&b.2)).expect("no group is empty");
        let waits = format!(
            "Rank {} waits {} in {}",
            process.rank.unwrap_or(0),
            duration(late),
            call.function
        );
        let (fault, finding) = match kind {
            Role::Other => continue,
            Role::Collective => {
                (Fault::RankImbalance, format!("{waits}. {blame} against a mean of {mean}."))
            }
            Role::Sending => (
                Fault::LateReceiver,
                format!("{waits} for {}.", other_end(job, process.rank, call, false)),
            ),
            _ => (
                Fault::LateSender,
                format!("{waits} for {}.", other_end(job, process.rank, call, true)),
            ),
        };
        faults.push(one(fault, Some(&call.source), saving, finding));
    }
    let rest = job.saving(job.sum(|process| team(process) * in_mpi(process)))
        - faults.iter().map(|advice| advice.saving_s).sum::<f64>();
    faults.extend(profile.calls.first().map(|call| {
        let (share, calls) = (percent(rest / job.seconds), count(call.calls as usize, "call"));
        let finding = format!(
            "{share} of the time is in MPI with no rank late. {} takes most, in {calls}.",
            call.function
        );
        one(Fault::Communication, Some(&call.source), rest, finding)
    }));
    let early = job.saving(job.sum(|process| {
        if process.finalized { team(process) * (job.seconds - process.seconds) } else { 0.0 }
    }));
    let source = busiest
        .regions
        .iter()
        .max_by(|a, b| a.seconds.total_cmp(&b.seconds))
        .map(|region| &region.source);
    faults.push(one(
        Fault::RankImbalance,
        source,
        early,
        format!("Some ranks end early. {blame} against a mean of {mean}."),
    ));
    faults
}
