//! The collective part of making communicators.

use std::any::Any;
use std::rc::Rc;

use super::{Meeting, Part, Steps};
use crate::comm::{Comm, Context, Lane};
use crate::errors::Result;
use crate::group::Group;
use crate::rank::Rank;

/// A new context, and the rank's seat in it.
pub(crate) type Founded = Option<(Rc<Context>, u32)>;

/// What MPICH reduces in order to agree on a context.
pub(super) const CONTEXT_MASK_BYTES: u64 = 256;
const NO_COLOR: u32 = u32::MAX;

/// Where ranks that have no communicator of their own in common find each other.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Appointment {
    /// With its lane.
    pub(crate) context: u32,
    pub(crate) parties: [usize; 2],
    pub(crate) tag: Vec<u8>,
}

impl Rank {
    /// The `n`th time that each of `count` ranks comes, they all get what the first of them made.
    pub(crate) fn keep_appointment<T: Any>(
        &self,
        appointment: Appointment,
        own: u32,
        count: usize,
        make: impl FnOnce() -> T,
    ) -> Rc<T> {
        let mut appointments = self.world.appointments.borrow_mut();
        let mut open = appointments.remove(&appointment).unwrap_or_default();
        let position = open.partition_point(|(_, present)| present.contains(&own));
        if position == open.len() {
            open.push_back((Rc::new(make()), Default::default()));
        }
        open[position].1.insert(own);
        let made = open[position].0.clone();
        open.pop_front_if(|(_, present)| present.len() == count);
        if !open.is_empty() {
            appointments.insert(appointment, open);
        }
        made.downcast().expect("its lane has one type")
    }

    /// The time of agreeing on a new context.
    pub(crate) async fn agree(&self, comm: &Comm, meeting: &Meeting) -> Result {
        Steps::all(self, comm, meeting).allreduce(CONTEXT_MASK_BYTES, 0).await
    }

    /// Leaves two numbers at a new meeting, and waits for everyone's. With `gathers`, it also takes the
    /// time of telling everyone those.
    async fn compare_notes(
        &self,
        comm: &Comm,
        color: u32,
        key: i32,
        gathers: bool,
    ) -> Result<Rc<Meeting>> {
        let meeting = self.meet(comm)?;
        meeting.leave(
            comm,
            Part { data: [color.to_ne_bytes(), key.to_ne_bytes()].concat(), ..Part::default() },
        );
        if gathers {
            Steps::all(self, comm, &meeting).allgather(8, None).await?;
        }
        self.agree(comm, &meeting).await?;
        Ok(meeting)
    }

    /// Groups the ranks by colour, in the order of their keys. The groups of an intercommunicator stay apart.
    pub(crate) async fn found(
        &self,
        comm: &Comm,
        color: Option<u32>,
        key: i32,
        gathers: bool,
    ) -> Result<Founded> {
        let meeting = self.compare_notes(comm, color.unwrap_or(NO_COLOR), key, gathers).await?;
        Ok(meeting.once(|| self.sort_out(comm, &meeting, comm.is_inter()))?[comm.seat as usize]
            .clone())
    }

    pub(crate) async fn merge(&self, comm: &Comm, is_high: bool) -> Result<Founded> {
        let meeting = self.compare_notes(comm, 0, is_high.into(), false).await?;
        Ok(meeting.once(|| self.sort_out(comm, &meeting, false))?[comm.seat as usize].clone())
    }

    fn sort_out(&self, comm: &Comm, meeting: &Meeting, is_inter: bool) -> Result<Vec<Founded>> {
        let (seats, divide) =
            (&comm.context.seats.members, comm.peers.start.max(comm.own_seats().start));
        let entry = |seat| {
            let part = meeting.part(seat)?;
            let (words, _) = part.data.as_chunks();
            Ok((
                u32::from_ne_bytes(words[0]),
                is_inter && seat >= divide,
                i32::from_ne_bytes(words[1]),
                seat,
            ))
        };
        let mut entries = (0..seats.len() as u32).map(entry).collect::<Result<Vec<_>>>()?;
        entries.retain(|entry| entry.0 != NO_COLOR);
        entries.sort_unstable();
        let mut founded = vec![None; seats.len()];
        for alike in entries.chunk_by(|a, b| a.0 == b.0) {
            let first_side = alike.partition_point(|entry| !entry.1);
            if is_inter && [0, alike.len()].contains(&first_side) {
                continue;
            }
            let members: Vec<u32> = alike.iter().map(|entry| seats[entry.3 as usize]).collect();
            let context = self
                .world
                .new_context(self.world.group_of(&members), (first_side % alike.len()) as u32);
            for (entry, seat) in alike.iter().zip(0..) {
                founded[entry.3 as usize] = Some((context.clone(), seat));
            }
        }
        Ok(founded)
    }

    /// Only the members of `seats` call it. `parent` is a context's number, if there is one.
    pub(crate) async fn found_among(
        &self,
        parent: u32,
        seats: Rc<Group>,
        divide: u32,
        tag: Vec<u8>,
    ) -> Result<Founded> {
        let Some(seat) = seats.position(self.id) else { return Ok(None) };
        self.note_progress();
        let appointment = Appointment {
            context: parent,
            parties: [Rc::as_ptr(&seats) as usize, divide as usize],
            tag,
        };
        let count = seats.members.len();
        let context =
            Rc::clone(&*self.keep_appointment(appointment, seat, count, || {
                self.world.new_context(seats, divide)
            }));
        let comm = Comm::new(context.clone(), seat);
        Steps::new(self, &comm, Lane::Leaders, -2).allreduce(CONTEXT_MASK_BYTES, 0).await?;
        Ok(Some((context, seat)))
    }

    /// Joins `local` with the group whose leader is `bridge`'s rank. Only our leader has a bridge.
    pub(crate) async fn found_between(
        &self,
        local: &Comm,
        leader: u32,
        bridge: Option<(Rc<Comm>, u32)>,
        tag: i32,
    ) -> Result<Founded> {
        type Sides = [std::cell::OnceCell<Rc<Group>>; 2];
        let meeting = self.meet_as(self.called(), local, Some(leader))?;
        let steps = Steps::all(self, local, &meeting);
        steps.allreduce(CONTEXT_MASK_BYTES, 0).await?;
        if let Some((bridge, peer)) = bridge {
            let other = bridge.member(peer);
            let parties = [self.id.min(other) as usize, self.id.max(other) as usize];
            let appointment = Appointment {
                context: bridge.context.number + Lane::Leaders as u32,
                parties,
                tag: tag.to_ne_bytes().into(),
            };
            ensure!(local.group().position(other).is_none(), ERR_COMM, "the two groups overlap");
            let shared = self.keep_appointment(
                appointment,
                self.id,
                2,
                <(Sides, std::cell::OnceCell<_>)>::default,
            );
            let side = usize::from(self.id > other);
            shared.0[side].get_or_init(|| local.group());
            let seat = bridge.peers.start + peer;
            Steps::new(self, &bridge, Lane::Leaders, tag)
                .exchange(seat, 4 * u64::from(local.size), seat)
                .await?;
            let [first, second] =
                shared.0.each_ref().map(|side| &side.get().expect("both have come").members[..]);
            let context: &Rc<Context> = shared.1.get_or_init(|| {
                self.world
                    .new_context(self.world.group_of(&[first, second].concat()), first.len() as u32)
            });
            meeting.once(|| Ok((context.clone(), (side * first.len()) as u32)))?;
        }
        steps.bcast(leader, CONTEXT_MASK_BYTES).await?;
        let (context, first_seat): &(Rc<Context>, u32) =
            &*meeting.once(|| Err(error!(ERR_OTHER, "the leader failed")))?;
        Ok(Some((context.clone(), first_seat + local.rank)))
    }
}
