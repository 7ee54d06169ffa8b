//! The memory that operations own, from their start until the program learns of their end.
//!
//! An operation's *claim* is checked against the others of its rank. Whenever the program is to run while
//! it lasts, its data is *sealed* with a hash, which must hold when the engine next needs the data.

use std::ops::Range;

use raddle_mpi::{Buffer, Caller};
use raddle_rank_link::watch::Touch;
use slab::Slab;
use twox_hash::XxHash3_64;

use crate::Rule;
use crate::clocks::End;
use crate::footprints::Footprints;
use crate::ledger::Ledger;
use crate::spans::Spans;
use crate::watching::Watching;

/// It stays in the cache between being read and being hashed.
const PIECE: u64 = 32 << 10;
/// A receive may offer far more room than its message needs. Sealing that room draws on a credit, to which
/// each operation adds a little, and each message a multiple of its size.
const FIRST_CREDIT: u64 = 256 << 20;
const CREDIT_AN_OPERATION: u64 = 1024;
const CREDIT_A_BYTE: u64 = 4;

#[derive(Clone, Copy)]
pub(crate) struct ClaimId {
    index: u32,
    serial: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Seal {
    Wanted,
    Made { hash: u64, bytes: u64 },
    Needless,
}

pub(crate) struct Claim {
    pub(crate) buffer: Buffer,
    pub(crate) caller: Caller,
    pub(crate) writes: bool,
    seal: Seal,
    serial: u32,
    /// If it lies in a window.
    end: Option<End>,
}

#[derive(Default)]
struct Own {
    /// The group says whether it writes.
    spans: Spans,
    unsealed: Vec<ClaimId>,
}

pub(crate) struct Buffers {
    claims: Slab<Claim>,
    serial: u32,
    by_rank: Vec<Own>,
    pub(crate) footprints: Footprints,
    scratch: Vec<u8>,
    credit: u64,
}

unsafe extern "C" fn digest(data: *const u8, bytes: usize, result: &mut u64) {
    // SAFETY: the host abandons this call if the memory is not there, and only plain bytes are read.
    *result = XxHash3_64::oneshot(unsafe { std::slice::from_raw_parts(data, bytes) });
}

impl Claim {
    fn role(&self) -> &'static str {
        if self.writes { "receives into" } else { "sends from" }
    }
}

impl Buffers {
    pub(crate) fn new(ranks: usize) -> Self {
        Self {
            claims: Slab::new(),
            serial: 0,
            by_rank: (0..ranks).map(|_| Own::default()).collect(),
            footprints: Footprints::default(),
            scratch: Vec::new(),
            credit: FIRST_CREDIT,
        }
    }

    #[inline]
    pub(crate) fn get(&self, id: ClaimId) -> Option<&Claim> {
        self.claims.get(id.index as usize).filter(|claim| claim.serial == id.serial)
    }

    /// The claims that an access to `buffer` would conflict with.
    #[inline]
    fn in_the_way(&mut self, rank: u32, buffer: &Buffer, writes: bool) -> Vec<u32> {
        let mut found = self.by_rank[rank as usize]
            .spans
            .find(buffer.hull(), |it_writes| writes || it_writes != 0);
        if !found.is_empty() {
            found.retain(|&index| {
                self.footprints.overlap(buffer, &self.claims[index as usize].buffer)
            });
        }
        found
    }

    /// Unless it `outlasts` the call, the program cannot touch it.
    #[inline]
    pub(crate) fn claim(
        &mut self,
        ledger: &mut Ledger,
        caller: Caller,
        buffer: &Buffer,
        writes: bool,
        outlasts: bool,
        end: Option<End>,
    ) -> ClaimId {
        self.serial = self.serial.wrapping_add(1);
        let seal = if outlasts { Seal::Wanted } else { Seal::Needless };
        let mut claim =
            Claim { buffer: buffer.clone(), caller, writes, seal, serial: self.serial, end };
        let rivals = self.in_the_way(caller.rank, buffer, writes);
        let is_in_conflict = !rivals.is_empty();
        if is_in_conflict || writes && self.footprints.overlaps_itself(buffer) {
            self.report_overlap(ledger, &mut claim, rivals);
        }
        let id = ClaimId { index: self.claims.vacant_key() as u32, serial: self.serial };
        let own = &mut self.by_rank[caller.rank as usize];
        // One that is in conflict is left out, or each of many alike would be compared with all.
        if !is_in_conflict {
            own.spans.insert(buffer.hull(), writes.into(), id.index);
        }
        if claim.seal == Seal::Wanted {
            own.unsealed.push(id);
        }
        self.claims.insert(claim);
        id
    }

    #[cold]
    fn report_overlap(&mut self, ledger: &mut Ledger, claim: &mut Claim, rivals: Vec<u32>) {
        let (caller, role, name) = (claim.caller, claim.role(), claim.caller.name());
        let Some(&first) = rivals.first() else {
            let message = format_args!(
                "{name} on rank {} receives into a datatype whose parts overlap",
                caller.rank
            );
            return ledger.report(Rule::BufferOverlap, message, caller, &[]);
        };
        let is_blocking = claim.seal == Seal::Needless;
        rivals.iter().for_each(|&index| self.claims[index as usize].seal = Seal::Needless);
        claim.seal = Seal::Needless;
        let other = &self.claims[first as usize];
        if other.caller == caller
            && other.serial.wrapping_add(2) >= claim.serial
            && other.writes != claim.writes
        {
            let message = format_args!(
                "the send and receive buffers of {name} overlap on rank {}",
                caller.rank
            );
            return ledger.report(Rule::BufferOverlap, message, caller, &[]);
        }
        if other.caller == caller && is_blocking {
            let message =
                format_args!("the blocks that {name} {role} overlap on rank {}", caller.rank);
            return ledger.report(Rule::BufferOverlap, message, caller, &[]);
        }
        ledger.report(
            Rule::BufferOverlap,
            format_args!(
                "{name} on rank {} {role} memory that an unfinished {} {}",
                caller.rank,
                other.caller.name(),
                other.role()
            ),
            caller,
            &[(other.caller, &"that operation starts here")],
        );
    }

    /// For when the program is about to run.
    #[inline]
    pub(crate) fn seal(&mut self, ledger: &mut Ledger, watching: &mut Watching, rank: u32) {
        while let Some(id) = self.by_rank[rank as usize].unsealed.pop() {
            let Some(claim) = self.get(id).filter(|claim| claim.seal == Seal::Wanted) else {
                continue;
            };
            watching.consider(ledger, id, claim.caller);
            let bytes = if claim.writes {
                claim.buffer.bytes.min(self.credit + CREDIT_AN_OPERATION)
            } else {
                claim.buffer.bytes
            };
            if claim.writes {
                self.credit = self.credit + CREDIT_AN_OPERATION - bytes;
            }
            let hash = self.hash(ledger, id.index, bytes);
            self.claims[id.index as usize].seal =
                hash.map_or(Seal::Needless, |hash| Seal::Made { hash, bytes });
        }
    }

    /// None if the memory is not there.
    fn hash(&mut self, ledger: &Ledger, index: u32, bytes: u64) -> Option<u64> {
        let Claim { buffer, caller, .. } = &self.claims[index as usize];
        let mut hash_of = |piece: &Buffer, bytes: u64, so_far: u64| {
            let in_place = piece
                .place(caller.rank)
                .filter(|_| bytes > 0)
                .and_then(|place| ledger.host.digest(place, bytes as usize, digest));
            let hash = in_place.or_else(|| {
                if self.scratch.len() < bytes as usize {
                    self.scratch.resize(bytes as usize, 0);
                }
                let data = &mut self.scratch[..bytes as usize];
                piece.peek(ledger.host, caller.rank, data).then(|| XxHash3_64::oneshot(data))
            });
            hash.map(|hash| hash ^ so_far.rotate_left(1))
        };
        if bytes <= PIECE || buffer.layout().is_some() {
            return hash_of(buffer, bytes, 0);
        }
        (0..bytes).step_by(PIECE as usize).try_fold(0u64, |so_far, done| {
            let length = PIECE.min(bytes - done);
            hash_of(
                &Buffer::run(buffer.hull().start + done, length),
                length,
                so_far.wrapping_mul(31),
            )
        })
    }

    /// Checks the seal, and takes it off.
    #[inline]
    fn open(&mut self, ledger: &mut Ledger, index: u32) {
        let Seal::Made { hash, bytes } =
            std::mem::replace(&mut self.claims[index as usize].seal, Seal::Needless)
        else {
            return;
        };
        let now = self.hash(ledger, index, bytes);
        if now != Some(hash) {
            let deed = if now.is_some() { "changed" } else { "freed" };
            let claim = &self.claims[index as usize];
            let (caller, until) = (claim.caller, ledger.calls[claim.caller.rank as usize]);
            ledger.report_at(
                Rule::BufferInUse,
                format_args!(
                    "rank {} {deed} the buffer that {} {} before that was complete",
                    caller.rank,
                    caller.name(),
                    claim.role()
                ),
                &[(caller, &""), (until, &format_args!("that was before this {}", until.name()))],
                0..1,
            );
        }
    }

    /// The program will not run again before it ends.
    #[inline]
    pub(crate) fn settle(&mut self, ledger: &mut Ledger, id: ClaimId) {
        if self.get(id).is_some() {
            self.open(ledger, id.index);
        }
    }

    pub(crate) fn check_mapped(&mut self, ledger: &mut Ledger, rank: u32) {
        for index in self.by_rank[rank as usize].spans.find(0..u64::MAX, |_| true) {
            let claim = &self.claims[index as usize];
            if let Seal::Made { bytes, .. } = claim.seal
                && self.hash(ledger, index, bytes).is_none()
            {
                self.open(ledger, index);
            }
        }
    }

    /// The engine is about to write so many bytes of it.
    #[inline]
    pub(crate) fn fill(&mut self, ledger: &mut Ledger, id: ClaimId, bytes: u64) {
        self.credit = self.credit.saturating_add(CREDIT_A_BYTE * bytes).min(1 << 60);
        if let Some(rank) = self
            .get(id)
            .filter(|claim| matches!(claim.seal, Seal::Made { .. }))
            .map(|claim| claim.caller.rank)
        {
            self.open(ledger, id.index);
            self.claims[id.index as usize].seal = Seal::Wanted;
            self.by_rank[rank as usize].unsealed.push(id);
        }
    }

    pub(crate) fn fill_all_in(&mut self, ledger: &mut Ledger, rank: u32, buffer: &Buffer) {
        self.credit = self.credit.saturating_add(CREDIT_A_BYTE * buffer.bytes).min(1 << 60);
        for index in self.in_the_way(rank, buffer, true) {
            self.fill(ledger, ClaimId { index, serial: self.claims[index as usize].serial }, 0);
        }
    }

    #[inline]
    pub(crate) fn release(&mut self, ledger: &mut Ledger, id: ClaimId) {
        if self.get(id).is_some() {
            self.open(ledger, id.index);
            let Claim { buffer, caller, writes, end, .. } = self.claims.remove(id.index as usize);
            self.by_rank[caller.rank as usize].spans.remove(buffer.hull(), writes.into(), id.index);
            end.inspect(|end| end.set(ledger.clocks.mark(caller.rank)));
        }
    }

    pub(crate) fn check_touch(&mut self, ledger: &mut Ledger, at: Caller, touch: &Touch) {
        let writes = touch.writes != 0;
        for index in self.in_the_way(at.rank, &Buffer::run(touch.address, touch.bytes), writes) {
            let claim = &mut self.claims[index as usize];
            claim.seal = if writes { Seal::Needless } else { claim.seal };
            let (Range { start, .. }, name) = (claim.buffer.hull(), claim.caller.name());
            let (verb, byte) =
                (if writes { "writes" } else { "reads" }, touch.address.saturating_sub(start));
            ledger.report_at(
                Rule::BufferInUse,
                format_args!(
                    "rank {} {verb} byte {byte} of the buffer that an unfinished {name} {}",
                    at.rank,
                    claim.role()
                ),
                &[
                    (at, &""),
                    (
                        claim.caller,
                        &format_args!("{name} owns the buffer from here until it is completed"),
                    ),
                ],
                1..2,
            );
        }
    }
}
