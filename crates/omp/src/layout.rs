//! Where threads may run: the outcome of all the affinity settings.

use raddle_topology::places::{Fault, Place, Resolver};
use raddle_topology::{CpuSet, Machine};

use crate::placement::{Bind, Seat};
use crate::settings::{Environment, Parsed, Settings, shown};

pub struct Layout {
    /// The affinity mask at start, as `KMP_HW_SUBSET` leaves it.
    pub(crate) allowed: CpuSet,
    pub places: Vec<CpuSet>,
    /// For each level of nesting. Never empty.
    pub(crate) bind: Vec<Bind>,
}

impl Layout {
    /// `machine` is called only for settings that name its parts.
    pub(crate) fn new<'a>(
        env: &impl Environment,
        settings: &mut Settings,
        mask: &'a CpuSet,
        machine: &'a dyn Fn() -> &'a Machine,
    ) -> Self {
        let subset = env.read("KMP_HW_SUBSET", |text| {
            Resolver::lenient(mask, machine).resolve_intel_subset(text).map_err(one_line)
        });
        let allowed = subset.unwrap_or_else(|| mask.clone());
        let machine = || machine();
        let resolver = Resolver::lenient(&allowed, &machine);
        let usable = |name: &str, places: Vec<Place>| usable_places(env, name, places, &allowed);

        let intel = env.read("KMP_AFFINITY", |text| {
            let affinity = resolver.resolve_intel_affinity(text).map_err(one_line)?;
            settings.display_affinity |= affinity.is_verbose;
            let bind = if affinity.is_balanced { Bind::Spread } else { Bind::InTurn };
            affinity.places.map(|places| Ok((usable("KMP_AFFINITY", places)?, bind))).transpose()
        });
        if let Some((places, bind)) = intel.flatten() {
            for name in ["OMP_PLACES", "OMP_PROC_BIND", "GOMP_CPU_AFFINITY"] {
                env.read(name, |_| Parsed::<()>::Err("KMP_AFFINITY comes first".into()));
            }
            return Self { places, bind: vec![bind], allowed };
        }

        let read = |name: &str, resolve: fn(&Resolver, &str) -> Result<Vec<Place>, Fault>| {
            env.read(name, |text| usable(name, resolve(&resolver, text).map_err(one_line)?))
        };
        let listed = read("OMP_PLACES", |resolver, text| resolver.resolve_openmp(text))
            .map(|places| (places, Bind::True));
        let listed = listed.or_else(|| {
            Some((
                read("GOMP_CPU_AFFINITY", |resolver, text| resolver.resolve_cpu_list(text))?,
                Bind::InTurn,
            ))
        });
        let (mut places, implied) = listed.unwrap_or((Vec::new(), Bind::False));
        let mut bind = if settings.bind.is_empty() { vec![implied] } else { settings.bind.clone() };
        if places.is_empty() && bind[0] != Bind::False {
            places = resolver
                .resolve_openmp("cores")
                .into_iter()
                .flatten()
                .map(CpuSet::from_iter)
                .collect();
            bind = if places.is_empty() { vec![Bind::False] } else { bind };
        }
        Self { places, bind, allowed }
    }

    /// `None` when threads are not bound.
    pub(crate) fn initial_seat(&self) -> Option<Seat> {
        let seat = Seat { place: 0, partition_start: 0, partition_length: self.places.len() };
        (self.bind[0] != Bind::False).then_some(seat)
    }

    /// The policy for the teams that a task at nesting `level` starts.
    pub fn bind_at(&self, level: u32) -> Bind {
        self.bind[(level as usize).min(self.bind.len() - 1)]
    }

    /// None for a place that there is not.
    pub fn cpus_of(&self, place: i32) -> impl Iterator<Item = u32> {
        self.places.get(place as usize).into_iter().flat_map(|cpus| cpus.iter())
    }
}

/// The CPUs of each thread of a program's first team, if it started with the variables of `env`,
/// the affinity mask `mask`, and a CPU quota of `quota`.
pub fn first_team(
    env: &impl Environment,
    machine: &Machine,
    mask: &CpuSet,
    quota: usize,
) -> Vec<CpuSet> {
    let mut settings = Settings::read(env);
    let find_machine = || machine;
    let layout = Layout::new(env, &mut settings, mask, &find_machine);
    let cpus = layout.allowed.len().min(quota);
    let size = settings.threads.first().map_or(cpus, |&threads| threads as usize);
    let limits = [settings.dynamic.then_some(cpus), Some(settings.thread_limit as usize)];
    let size = limits.into_iter().flatten().fold(size, usize::min);
    let seat = |index| Some(layout.initial_seat()?.of_member(layout.bind_at(0), index, size));
    (0..size)
        .map(|index| seat(index).map_or(&layout.allowed, |seat| &layout.places[seat.place]).clone())
        .collect()
}

fn one_line(fault: Fault) -> String {
    match fault.part() {
        "" => format!("{} at the end", fault.message),
        part => format!("at `{}`, {}", shown(part), fault.message),
    }
}

/// A setting may be shared between machines, so the places that are left are worth having.
fn usable_places(
    env: &impl Environment,
    name: &str,
    listed: Vec<Place>,
    allowed: &CpuSet,
) -> Parsed<Vec<CpuSet>> {
    let count = listed.len();
    let usable: Vec<CpuSet> =
        listed.into_iter().filter(|place| !place.is_empty()).map(CpuSet::from_iter).collect();
    if usable.is_empty() {
        return Err(format!("it names none of the CPUs that this process may use ({allowed})"));
    } else if usable.len() < count {
        let value = shown(&env.get(name).unwrap_or_default());
        env.warn(format!("using {} of the {count} places in {name}={value}: this process may use only CPUs {allowed}", usable.len()));
    }
    Ok(usable)
}
