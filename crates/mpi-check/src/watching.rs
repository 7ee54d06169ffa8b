//! Choosing the memory that a rank watches between two calls. Each fault takes microseconds, so only the
//! first few operations of each place in the program are watched, and a window after its first few calls.

use std::ops::Range;

use raddle_mpi::Caller;
use raddle_rank_link::Place;
use raddle_rank_link::watch::{MOST_SPANS, Span};
use rustc_hash::FxHashMap;

use crate::buffers::{Buffers, ClaimId};
use crate::ledger::Ledger;
use crate::sites::Site;

const TIMES_A_RANK: usize = 4;
const TIMES_A_SITE: usize = 32;
const FAULTS_A_SITE: u64 = 2000;
/// An operation is watched after so many calls.
const CALLS_AN_OPERATION: u8 = 32;

/// With whether it is for windows.
type Account = (Site, bool);

#[derive(Default)]
struct Spending {
    /// The rank of each time.
    ranks: Vec<u32>,
    faults: u64,
}

#[derive(Default)]
struct Own {
    /// With the calls that each has left.
    claims: Vec<(ClaimId, Account, u8)>,
    /// Who pays for the present watch.
    payers: Vec<Account>,
}

pub(crate) struct Watching {
    accounts: FxHashMap<Account, Spending>,
    /// Some calls that get no more, which saves looking them up.
    spent: [(u64, u32); 256],
    by_rank: FxHashMap<u32, Own>,
    /// How many ranks have claims to watch.
    busy: usize,
    /// Why some memory was not watched.
    pub(crate) obstacle: Option<&'static str>,
    pub(crate) is_possible: bool,
}

impl Watching {
    pub(crate) fn new() -> Self {
        Self {
            accounts: FxHashMap::default(),
            spent: [(0, 0); _],
            by_rank: FxHashMap::default(),
            busy: 0,
            obstacle: None,
            is_possible: true,
        }
    }

    #[inline]
    fn take_turn(
        &mut self,
        ledger: &mut Ledger,
        caller: Caller,
        is_for_windows: bool,
    ) -> Option<Account> {
        let key = (caller.address, 2 * caller.rank + u32::from(is_for_windows));
        let slot = &mut self.spent
            [(key.0.wrapping_add(key.1.into()).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as usize];
        if *slot == key {
            return None;
        }
        let account = (ledger.sites.of(caller), is_for_windows);
        let Spending { ranks, faults } = self.accounts.entry(account).or_default();
        if !self.is_possible
            || ranks.len() >= TIMES_A_SITE
            || *faults >= FAULTS_A_SITE
            || ranks.iter().filter(|&&rank| rank == caller.rank).count() >= TIMES_A_RANK
        {
            *slot = key;
            return None;
        }
        ranks.push(caller.rank);
        Some(account)
    }

    #[inline]
    pub(crate) fn consider(&mut self, ledger: &mut Ledger, id: ClaimId, caller: Caller) {
        if let Some(account) = self.take_turn(ledger, caller, false) {
            let claims = &mut self.by_rank.entry(caller.rank).or_default().claims;
            self.busy += usize::from(claims.is_empty());
            claims.push((id, account, CALLS_AN_OPERATION));
        }
    }

    #[inline]
    pub(crate) fn spans(
        &mut self,
        ledger: &mut Ledger,
        buffers: &Buffers,
        caller: Caller,
        windows: Option<impl Iterator<Item = Range<u64>>>,
    ) -> Vec<Span> {
        let windows =
            windows.and_then(|windows| Some((self.take_turn(ledger, caller, true)?, windows)));
        if windows.is_none()
            && (self.busy == 0
                || self.by_rank.get(&caller.rank).is_none_or(|own| own.claims.is_empty()))
        {
            return Vec::new();
        }
        let own = self.by_rank.entry(caller.rank).or_default();
        self.busy -= usize::from(!own.claims.is_empty());
        own.claims.retain_mut(|(id, account, calls)| {
            *calls = calls.saturating_sub(1);
            *calls > 0
                && buffers.get(*id).is_some()
                && self.accounts[account].faults < FAULTS_A_SITE
        });
        self.busy += usize::from(!own.claims.is_empty());
        own.payers = own
            .claims
            .iter()
            .map(|claim| claim.1)
            .chain(windows.as_ref().map(|windows| windows.0))
            .collect();
        own.payers.dedup();
        let claims = own
            .claims
            .iter()
            .filter_map(|claim| buffers.get(claim.0))
            .map(|claim| (claim.buffer.hull(), claim.writes));
        let wanted = claims
            .chain(windows.into_iter().flat_map(|windows| windows.1).map(|range| (range, true)));
        let spans: Vec<Span> = wanted
            .flat_map(|(range, minds_reads)| in_mappings(ledger, caller.rank, range, minds_reads))
            .take(MOST_SPANS)
            .collect();
        if spans.is_empty() || ledger.host.is_undisturbed(caller.rank) {
            return spans;
        }
        self.obstacle =
            Some("a rank had threads awake, a signal handler, shared memory or a debugger");
        self.charge(caller.rank, FAULTS_A_SITE / 8);
        Vec::new()
    }

    pub(crate) fn charge(&mut self, rank: u32, faults: u64) {
        for account in self.by_rank.get(&rank).iter().flat_map(|own| &own.payers) {
            self.accounts.entry(*account).or_default().faults += faults;
        }
    }
}

/// The parts of a range that can be written, each with its protection.
fn in_mappings(
    ledger: &Ledger,
    rank: u32,
    mut range: Range<u64>,
    minds_reads: bool,
) -> impl Iterator<Item = Span> {
    let parts = std::iter::from_fn(move || {
        let mapping = (!range.is_empty())
            .then(|| ledger.host.mapping(Place { rank, address: range.start }))??;
        let (start, end) = (range.start, range.end.min(mapping.range.end));
        range.start = end;
        Some(Span { start, end, access: mapping.access as u32, minds_reads: minds_reads.into() })
    });
    parts.filter(|span| span.access as i32 & libc::PROT_WRITE != 0)
}
