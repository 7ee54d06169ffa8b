//! What OpenMP's threads lose, by place.

use raddle_results::profile::{Advice, Fault, Profile, Region, Serial, Wait, WaitKind};
use raddle_text::words::{count, duration, percent};

use super::one;
use crate::efficiency::Job;

/// Between barriers that are closer than this, what threads lose by arriving unevenly is jitter.
const FINE_SECONDS: f64 = 20e-6;

fn is_fine(region: &Region) -> bool {
    region.seconds < FINE_SECONDS * region.barriers as f64
}

/// A thread that has waited for a lock is late for the barrier, so the locks answer for that much of the wait there.
fn blame(region: &Region) -> impl Fn(&Wait) -> f64 {
    let [at_locks, at_barriers] = [WaitKind::Lock, WaitKind::Barrier].map(|kind| {
        region.waits.iter().filter(|wait| wait.kind == kind).map(|wait| wait.seconds).sum::<f64>()
    });
    let passed_on = at_locks.min(at_barriers);
    move |wait| {
        let share = |total: f64| passed_on * wait.seconds / total.max(f64::MIN_POSITIVE);
        match wait.kind {
            WaitKind::Lock if !is_fine(region) => wait.seconds + share(at_locks),
            WaitKind::Barrier => wait.seconds - share(at_barriers),
            _ => wait.seconds,
        }
    }
}

/// `saving` is for what each of so many threads loses.
fn of_region(region: &Region, saving: impl Fn(f64) -> f64) -> Vec<Advice> {
    let (source, share) = (Some(&region.source), |seconds: f64| percent(seconds / region.seconds));
    let (blame, mut faults) = (blame(region), Vec::new());
    for wait in region.waits.iter().filter(|wait| wait.kind == WaitKind::Lock || !is_fine(region)) {
        let (lost, place) = (
            share(wait.seconds),
            if wait.source == region.source {
                String::new()
            } else {
                format!(" at {}", region.source)
            },
        );
        let (fault, finding) = match wait.kind {
            WaitKind::Barrier if region.tasks > 0 => (
                Fault::TooFewTasks,
                format!("Threads have no task to run for {lost} of the region{place}."),
            ),
            WaitKind::Barrier => (
                Fault::Imbalance,
                format!(
                    "Threads spend {lost} of the region{place} waiting here for the one with most work."
                ),
            ),
            WaitKind::Single => (
                Fault::Serial,
                format!(
                    "One thread runs a `single` construct here, and the others wait for {lost} of the region{place}."
                ),
            ),
            WaitKind::Lock => (
                Fault::Locks,
                format!("Threads spend {lost} of the region{place} waiting to get in here."),
            ),
        };
        faults.push(one(fault, Some(&wait.source), saving(blame(wait)), finding));
    }
    let lost = region.overhead_s + if is_fine(region) { region.imbalance_s } else { 0.0 };
    faults.push(if region.tasks > 0 && !is_fine(region) {
        one(Fault::TooFewTasks, source, saving(lost), format!("Even the busiest thread has no task to run for {} of the region.", share(lost)))
    } else {
        let (calls, work) = (count(region.calls as usize, "call"), duration(region.work_s / region.barriers.max(1) as f64));
        let barriers = if region.barriers > region.calls { format!(" with {}", count(region.barriers as usize, "barrier")) } else { String::new() };
        let finding = format!("In {calls}{barriers}, a thread works for only {work} at a time, and {} goes to forks, joins and barriers.", share(lost));
        one(Fault::TooFine, source, saving(lost), finding)
    });
    faults
}

fn of_serial(serial: &Serial, profile: &Profile, saving: f64) -> Advice {
    let (time, idle) = (duration(serial.seconds), count(profile.team as usize - 1, "other"));
    let when = match (&serial.after, &serial.before) {
        (Some(after), Some(before)) if after != before => {
            format!("between the regions at {after} and {before}")
        }
        (Some(after), _) => format!("after the region at {after}"),
        (_, Some(before)) => format!("before the region at {before}"),
        _ => "outside regions".into(),
    };
    // The gaps between tiny regions go away with them.
    if serial.seconds < FINE_SECONDS * serial.times as f64
        && profile
            .regions
            .iter()
            .any(|region| is_fine(region) && Some(&region.source) == serial.after.as_ref())
    {
        return one(
            Fault::TooFine,
            serial.after.as_ref(),
            saving,
            format!("The threads stop and start {} {when}.", count(serial.times as usize, "time")),
        );
    }
    let hottest = serial.hottest.as_ref();
    let unlined = hottest
        .filter(|hottest| hottest.line.is_none())
        .map(|hottest| format!(", mostly in {hottest}"))
        .unwrap_or_default();
    let source = hottest
        .filter(|hottest| hottest.line.is_some())
        .or(serial.after.as_ref())
        .or(serial.before.as_ref());
    one(
        Fault::Serial,
        source,
        saving,
        format!("One thread runs for {time} {when}{unlined}, with {idle} idle."),
    )
}

pub(super) fn faults(job: &Job, profile: &Profile) -> Vec<Advice> {
    if profile.team < 2 {
        return Vec::new();
    }
    let saving = |threads: u32, seconds: f64| {
        job.saving(f64::from(job.ranks.max(1)) * f64::from(threads) * seconds)
    };
    let mut faults: Vec<_> = profile
        .serial
        .iter()
        .map(|serial| of_serial(serial, profile, saving(profile.team - 1, serial.seconds)))
        .collect();
    for region in profile.regions.iter().filter(|region| !region.aside && region.seconds > 0.0) {
        faults.extend(of_region(region, |seconds| saving(region.threads, seconds)));
        let finding =
            format!("This region has {} of the {} threads.", region.threads, profile.team);
        let mut small_team = one(
            Fault::Serial,
            Some(&region.source),
            saving(profile.team - region.threads.min(profile.team), region.seconds),
            finding,
        );
        small_team.remedy = "See to its `if` and `num_threads` clauses.".into();
        faults.push(small_team);
    }
    faults
}
