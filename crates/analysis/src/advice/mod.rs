//! The faults that cost a run most. Each is judged by all its places together, and named by the worst.

mod messages;
mod threads;

use raddle_results::Source;
use raddle_results::profile::{Advice, Fault, Process, Profile};
use raddle_text::words::{count, duration};

use crate::crowds::{busy_threads, overlapping};
use crate::efficiency::Job;
use crate::summary::grouped;

const MOST: usize = 3;
/// Below these, a loss is within the noise of a shared machine.
const LEAST_SHARE: f64 = 0.1;
const LEAST_SECONDS: f64 = 0.02;

fn remedy(fault: Fault) -> &'static str {
    match fault {
        Fault::Oversubscription => {
            "Give each thread a CPU: lower OMP_NUM_THREADS, ask for more CPUs, or use --pin."
        }
        Fault::Serial => "Run that code in parallel, or less often.",
        Fault::Imbalance => {
            "Try schedule(dynamic) or schedule(guided), or split the work more evenly."
        }
        Fault::TooFine => {
            "Open the region around the outer loop, give it more work, or drop barriers with nowait."
        }
        Fault::Locks => "Use a reduction, an atomic or a private copy, or hold the lock for less.",
        Fault::TooFewTasks => "`raddle graph` shows the critical path that holds them back.",
        Fault::LateSender => {
            "Send earlier, even out the work before it, or compute between MPI_Irecv and MPI_Wait."
        }
        Fault::LateReceiver => "Post the receive earlier, or use MPI_Isend.",
        Fault::RankImbalance => "Split the work more evenly between the ranks.",
        Fault::Communication => {
            "Send fewer and larger messages, overlap them with computation, or use fewer ranks."
        }
    }
}

fn one(fault: Fault, source: Option<&Source>, saving_s: f64, finding: String) -> Advice {
    Advice { fault, source: source.cloned(), saving_s, finding, remedy: remedy(fault).into() }
}

/// How long the busy threads waited for a CPU on average, with advice if the program's own are too many.
fn queueing(
    profile: &Profile,
    processes: &[Process],
    seconds: f64,
) -> Option<(f64, Option<Advice>)> {
    let busy = || {
        processes.iter().flat_map(|process| {
            busy_threads(process, seconds)
                .map(move |thread| (&*process.host, &thread.allowed_cpus, thread))
        })
    };
    let queued =
        busy().map(|one| one.2.queued_s).sum::<Option<f64>>()? / busy().count().max(1) as f64;
    let crowds =
        overlapping(busy()).into_iter().filter(|(_, cpus, threads)| threads.len() > cpus.len());
    let advice = crowds.max_by_key(|(_, cpus, threads)| threads.len() - cpus.len()).map(
        |(host, cpus, threads)| {
            let widest = profile
                .regions
                .iter()
                .find(|region| region.threads == profile.team)
                .map(|region| &region.source);
            let (threads, cpus) = (count(threads.len(), "busy thread"), count(cpus.len(), "CPU"));
            let place = if profile.ranks > 1 { format!(" on {host}") } else { String::new() };
            let finding = format!(
                "{threads} share {cpus}{place}, and each waited {} for a CPU, on average.",
                duration(queued)
            );
            one(
                Fault::Oversubscription,
                widest.or(profile.calls.first().map(|call| &call.source)),
                queued,
                finding,
            )
        },
    );
    Some((queued, advice))
}

/// With the time that threads waited for CPUs that others had, if that counts.
pub(crate) fn advice(
    job: &Job,
    profile: &Profile,
    processes: &[Process],
    seconds: f64,
) -> (Vec<Advice>, Option<f64>) {
    let least = |share: f64| {
        LEAST_SECONDS.max(share * if job.processes.is_empty() { seconds } else { job.seconds })
    };
    let places = threads::faults(job, profile)
        .into_iter()
        .chain(messages::faults(job, profile))
        .filter(|advice| advice.saving_s > 0.0);
    let worst = |mut places: Vec<Advice>| {
        places.sort_by(|a, b| b.saving_s.total_cmp(&a.saving_s));
        let (total, mut worst) =
            (places.iter().map(|place| place.saving_s).sum(), places.remove(0));
        if worst.saving_s < 0.9 * total {
            worst.finding += &format!(
                " That is {} of the saving, and the rest is in {}.",
                duration(worst.saving_s),
                count(places.len(), "other place")
            );
        }
        Advice { saving_s: total, ..worst }
    };
    let mut all: Vec<_> = grouped(places, |advice| advice.fault).into_iter().map(worst).collect();
    let (queued, crowding) = queueing(profile, processes, seconds)
        .filter(|queueing| queueing.0 >= least(LEAST_SHARE))
        .unwrap_or_default();
    // A thread that waits for a CPU makes the others wait for it, which looks like any of the other faults.
    for advice in all.iter_mut().filter(|advice| advice.fault != Fault::Serial) {
        advice.saving_s = if crowding.is_some() { 0.0 } else { advice.saving_s - queued };
    }
    let disturbance = (crowding.is_none() && queued > 0.0).then_some(queued);
    all.extend(crowding);
    // Messages are part of the job, so they must cost more to be a fault.
    all.retain(|advice| {
        advice.saving_s
            >= least(if advice.fault == Fault::Communication {
                2.0 * LEAST_SHARE
            } else {
                LEAST_SHARE
            })
    });
    all.sort_by(|a, b| b.saving_s.total_cmp(&a.saving_s));
    all.truncate(MOST);
    (all, disturbance)
}
