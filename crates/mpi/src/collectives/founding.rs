//! The collective part of making communicators.

use std::rc::Rc;

use super::{Meeting, Part, Steps};
use crate::comm::{Comm, Context};
use crate::errors::Result;
use crate::group::Group;
use crate::rank::Rank;

/// A new context, and the rank's place in it.
pub(crate) type Founded = Option<(Rc<Context>, u32)>;

/// What MPICH reduces in order to agree on a context.
const CONTEXT_MASK_BYTES: u64 = 256;
const NO_COLOR: u32 = u32::MAX;

impl Rank<'_> {
    /// Groups the ranks by colour, in the order of their keys. With `gathers`, it also takes the time of
    /// telling everyone those.
    pub(crate) async fn found(
        &self,
        comm: &Comm,
        color: Option<u32>,
        key: i32,
        gathers: bool,
    ) -> Result<Founded> {
        let meeting = self.meet(comm, None)?;
        let data = [color.unwrap_or(NO_COLOR).to_ne_bytes(), key.to_ne_bytes()].concat();
        meeting.leave(comm, Part { data, ..Part::default() });
        let steps = Steps::new(self, comm);
        if gathers {
            steps.allgather(8, None).await?;
        }
        steps.allreduce(CONTEXT_MASK_BYTES, 0).await?;
        if meeting.founded.get().is_none() {
            let _ = meeting.founded.set(self.sort_out(comm, &meeting)?);
        }
        Ok(meeting.founded.get().expect("it is set")[comm.rank as usize].clone())
    }

    fn sort_out(&self, comm: &Comm, meeting: &Meeting) -> Result<Vec<Founded>> {
        let entry = |rank| {
            let part = meeting.part(rank)?;
            let (words, _) = part.data.as_chunks();
            Ok((u32::from_ne_bytes(words[0]), i32::from_ne_bytes(words[1]), rank))
        };
        let mut entries = (0..comm.size).map(entry).collect::<Result<Vec<_>>>()?;
        entries.retain(|entry| entry.0 != NO_COLOR);
        entries.sort_unstable();
        let mut founded = vec![None; comm.size as usize];
        for alike in entries.chunk_by(|a, b| a.0 == b.0) {
            let members: Vec<u32> = alike.iter().map(|entry| comm.member(entry.2)).collect();
            let context = self.world.new_context(self.world.groups.borrow_mut().of(&members));
            for (entry, position) in alike.iter().zip(0..) {
                founded[entry.2 as usize] = Some((context.clone(), position));
            }
        }
        Ok(founded)
    }

    /// Only the members of `group` call it. None can start on another before all have come to this one.
    pub(crate) async fn found_among(
        &self,
        parent: &Comm,
        group: &Rc<Group>,
        tag: i32,
    ) -> Result<Founded> {
        let Some(position) = group.position(self.id) else { return Ok(None) };
        self.note_progress();
        let context = {
            let (among, key) = (
                &mut parent.context.meetings.borrow_mut().among,
                (Rc::as_ptr(group) as usize, tag),
            );
            let (context, present) =
                among.remove(&key).unwrap_or_else(|| (self.world.new_context(group.clone()), 0));
            if present + 1 < group.members.len() as u32 {
                among.insert(key, (context.clone(), present + 1));
            }
            context
        };
        Steps::new(self, &Comm::new(context.clone(), position))
            .allreduce(CONTEXT_MASK_BYTES, 0)
            .await?;
        Ok(Some((context, position)))
    }
}
