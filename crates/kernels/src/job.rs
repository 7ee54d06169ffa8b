//! One kernel at one size: sharing it out, timing it, and counting its bytes and FLOPs.

use raddle_results::bench::Timing;
use raddle_topology::memory::Policy;
use raddle_topology::{CpuSet, Machine};

use crate::arrays::{Arrays, Shape};
use crate::chain::{Chain, LINE_BYTES, LOADS_OF_A_PASS};
use crate::crew::Crew;
use crate::loops::BLOCK;
use crate::pages::Pages;
use crate::{Error, InstructionSet, Kernel, room};

/// If a thread had its CPU for less of the median sample, something else was running.
const UNDISTURBED: f64 = 0.9;
/// Of a job's time, for choosing an instruction set.
const TRIAL_SHARE: f64 = 0.25;

/// Where and how kernels run.
#[derive(Clone, Copy)]
pub struct Bed<'a> {
    pub machine: &'a Machine,
    /// One for each thread.
    pub places: &'a [CpuSet],
    pub memory: Option<&'a Policy>,
    /// Without one, each job takes the one that is fastest for it.
    pub set: Option<InstructionSet>,
}

impl Bed<'_> {
    pub(crate) fn first_set(&self) -> InstructionSet {
        self.set.unwrap_or_else(InstructionSet::widest)
    }
}

pub struct Job<'a> {
    bed: Bed<'a>,
    kernel: Kernel,
    /// Of each of a thread's arrays.
    shape: Shape,
}

impl<'a> Job<'a> {
    /// `bytes` is for all arrays and threads together, and is rounded down to whole rounds of a loop.
    pub fn new(bed: Bed<'a>, kernel: Kernel, bytes: u64) -> Result<Self, Error> {
        let threads = bed.places.len() as u64;
        let least = (BLOCK * size_of::<f64>() * kernel.arrays()) as u64 * threads;
        if bytes < least {
            let threads = raddle_text::words::count(threads as usize, "thread");
            return Err(format!("{kernel} on {threads} needs at least {least} bytes").into());
        }
        room::check(bed.machine, bed.memory, Pages::footprint(bytes / threads) * threads)?;
        Ok(Self { bed, kernel, shape: Shape::within((bytes / least) as usize * BLOCK) })
    }

    pub(crate) fn with_crew<T>(&self, lead: impl FnOnce(&Crew) -> T) -> Result<T, Error> {
        let (Bed { places, memory, .. }, &Self { kernel, shape, .. }) = (self.bed, self);
        let set = self.bed.first_set();
        match kernel {
            Kernel::Latency => Crew::with(places, memory, |_| Chain::new(shape.length()), lead),
            _ => Crew::with(places, memory, |_| Arrays::new(kernel, set, shape), lead),
        }
    }

    pub(crate) fn working_set(&self) -> u64 {
        (self.shape.length() * size_of::<f64>() * self.kernel.arrays() * self.bed.places.len())
            as u64
    }

    /// What the loop names, without the reads that come before cached stores.
    pub(crate) fn bytes_of_a_pass(&self) -> f64 {
        match self.kernel {
            Kernel::Latency => LOADS_OF_A_PASS as f64 * (LINE_BYTES * self.bed.places.len()) as f64,
            _ => self.working_set() as f64 / self.shape.slices as f64,
        }
    }

    pub(crate) fn flops_of_a_pass(&self) -> f64 {
        (self.shape.slice * self.kernel.flops() * self.bed.places.len()) as f64
    }

    fn candidates(&self) -> Vec<InstructionSet> {
        let sets = match self.bed.set {
            _ if self.kernel == Kernel::Latency => Vec::new(),
            Some(set) => vec![set],
            None => InstructionSet::available().collect(),
        };
        sets.into_iter().flat_map(|set| set.forms(self.kernel)).collect()
    }

    /// Samples it for about `seconds`, after its memory is set up.
    pub fn time(&self, seconds: f64) -> Result<Timing, Error> {
        let is_latency = self.kernel == Kernel::Latency;
        let (set, samples) = self.with_crew(|crew| match self.candidates()[..] {
            [] | [_] => (self.bed.first_set(), crew.sample(seconds)),
            ref candidates => {
                let set = fastest(crew, candidates, TRIAL_SHARE * seconds);
                crew.switch_to(set);
                (set, crew.sample((1.0 - TRIAL_SHARE) * seconds))
            }
        })?;
        let [fast, median, slow] = samples.quartiles();
        let pass_s = samples.seconds_of_a_pass();
        Ok(Timing {
            kernel: self.kernel.to_string(),
            instruction_set: (!is_latency).then(|| set.name().into()),
            fused: set.is_fused && self.kernel.flops() > 0,
            bytes: self.working_set(),
            threads: self.bed.places.len() as u32,
            cpus: CpuSet::union_of(self.bed.places),
            memory_policy: self.bed.memory.map(Policy::to_string),
            gb_per_s: 1e-9 * self.bytes_of_a_pass() / pass_s,
            gflop_per_s: 1e-9 * self.flops_of_a_pass() / pass_s,
            latency_ns: is_latency.then(|| 1e9 * pass_s / LOADS_OF_A_PASS as f64),
            samples: samples.count() as u64,
            sample_s: median.seconds,
            spread: (slow.seconds - fast.seconds) / median.seconds,
            disturbed: median.cpu_share < UNDISTURBED,
        })
    }
}

/// It cannot be told in advance. On Zen 3, stores to memory are a fifth faster with SSE2 than with
/// AVX2, and `stream` in L1 is half as fast again if it is not fused.
fn fastest(crew: &Crew, candidates: &[InstructionSet], seconds: f64) -> InstructionSet {
    let trials = candidates.iter().map(|&set| {
        crew.switch_to(set);
        (set, crew.sample(seconds / candidates.len() as f64).seconds_of_a_pass())
    });
    trials.min_by(|one, other| one.1.total_cmp(&other.1)).expect("there are several").0
}
