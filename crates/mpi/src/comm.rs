//! Communicators.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use raddle_mpi_table::constants::{COMM_NULL, COMM_SELF, COMM_WORLD, ERRORS_ARE_FATAL};

use crate::arguments::Argument;
use crate::attributes::Labels;
use crate::collectives::Meetings;
use crate::errors::{Handler, Result};
use crate::group::Group;
use crate::handles::Table;
use crate::rank::Rank;
use crate::world::World;

pub(crate) type Comms = Table<Rc<Comm>, COMM_NULL>;

/// What all ranks of a communicator share.
pub(crate) struct Context {
    /// Of the program's messages. Those of collectives have the next number.
    pub(crate) number: u32,
    pub(crate) group: Rc<Group>,
    pub(crate) meetings: RefCell<Meetings>,
}

impl World<'_> {
    pub(crate) fn new_context(&self, group: Rc<Group>) -> Rc<Context> {
        let number = self.next_context.replace(self.next_context.get().wrapping_add(2));
        Rc::new(Context { number, group, meetings: RefCell::default() })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Dimension {
    pub(crate) size: i32,
    pub(crate) is_periodic: bool,
}

/// One rank's view of a communicator.
pub(crate) struct Comm {
    pub(crate) context: Rc<Context>,
    pub(crate) rank: u32,
    pub(crate) size: u32,
    /// How many collectives the rank has called on it.
    pub(crate) collectives: Cell<u64>,
    pub(crate) handle: Cell<u32>,
    pub(crate) handler: Cell<Handler>,
    pub(crate) grid: Option<Rc<[Dimension]>>,
    pub(crate) labels: Labels,
}

impl Comm {
    pub(crate) fn new(context: Rc<Context>, rank: u32) -> Self {
        Self {
            size: context.group.members.len() as u32,
            context,
            rank,
            collectives: Cell::new(0),
            handle: Cell::new(COMM_NULL),
            handler: Cell::new(Handler { handle: ERRORS_ARE_FATAL, function: 0 }),
            grid: None,
            labels: Labels::default(),
        }
    }

    pub(crate) fn predefined(context: Rc<Context>, rank: u32, handle: u32) -> Rc<Self> {
        Rc::new(Self { handle: Cell::new(handle), ..Self::new(context, rank) })
    }

    pub(crate) fn name(&self) -> Vec<u8> {
        self.labels.name.borrow().clone().unwrap_or_else(|| match self.handle.get() {
            COMM_WORLD => b"MPI_COMM_WORLD".into(),
            COMM_SELF => b"MPI_COMM_SELF".into(),
            _ => Vec::new(),
        })
    }

    /// For messages to the user.
    pub(crate) fn describe(&self) -> String {
        match self.name() {
            name if name.is_empty() => format!("a communicator of {} ranks", self.size),
            name => String::from_utf8_lossy(&name).escape_debug().to_string(),
        }
    }

    /// The rank in the world of one of its ranks.
    #[inline]
    pub(crate) fn member(&self, rank: u32) -> u32 {
        self.context.group.members[rank as usize]
    }

    #[inline]
    pub(crate) fn check_rank(&self, rank: i32) -> Result<u32> {
        ensure!((rank as u32) < self.size, ERR_RANK, "there is no rank {rank} among {}", self.size);
        Ok(rank as u32)
    }
}

impl Argument for Rc<Comm> {
    #[inline]
    fn from_word(word: u64, rank: &Rank) -> Result<Self> {
        rank.comm(word as u32)
    }
}

impl Rank<'_> {
    #[inline]
    pub(crate) fn comm(&self, handle: u32) -> Result<Rc<Comm>> {
        if handle == COMM_WORLD { Ok(self.comm_world.clone()) } else { self.other_comm(handle) }
    }

    fn other_comm(&self, handle: u32) -> Result<Rc<Comm>> {
        let mut objects = self.objects();
        if handle == COMM_SELF {
            let group = || self.world.groups.borrow_mut().of(&[self.id]);
            return Ok(objects
                .comm_self
                .get_or_insert_with(|| Comm::predefined(self.world.new_context(group()), 0, handle))
                .clone());
        }
        objects
            .comms
            .get(handle)
            .cloned()
            .ok_or_else(|| error!(ERR_COMM, "the communicator {}", Comms::fault(handle)))
    }
}
