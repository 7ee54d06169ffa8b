//! Communicators. Each window, file and session has one too, which holds its handle, handler and labels.

use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use raddle_mpi_table::classes::ERR_COMM;
use raddle_mpi_table::handles::*;
use raddle_mpi_table::{Meaning, Parameter};

use crate::arguments::Argument;
use crate::attributes::Labels;
use crate::collectives::Meetings;
use crate::errors::Result;
use crate::group::Group;
use crate::handles::Table;
use crate::rank::Rank;
use crate::world::World;

pub(crate) type Comms = Table<Rc<Comm>, COMM_NULL>;

/// What is added to a context's number for messages that must not match the program's own.
#[derive(Clone, Copy)]
pub(crate) enum Lane {
    Collective = 1,
    Leaders,
    Partitioned,
}

/// What all ranks of a communicator share. Each has a *seat* in it.
pub(crate) struct Context {
    pub(crate) number: u32,
    pub(crate) seats: Rc<Group>,
    /// The first seat of an intercommunicator's second group, or 0.
    divide: u32,
    sides: Option<[Rc<Group>; 2]>,
    pub(crate) meetings: RefCell<Meetings>,
}

impl World {
    /// It leaves room for the lanes.
    pub(crate) fn new_number(&self) -> u32 {
        self.next_context.replace(self.next_context.get().wrapping_add(4))
    }

    pub(crate) fn new_context(&self, seats: Rc<Group>, divide: u32) -> Rc<Context> {
        let number = self.new_number();
        let sides = (divide > 0).then(|| {
            let (first, second) = seats.members.split_at(divide as usize);
            [first, second].map(|members| self.group_of(members))
        });
        let meetings = RefCell::new(Meetings::new(seats.members.len()));
        let (context, mut all) = (
            Rc::new(Context { number, seats, divide, sides, meetings }),
            self.contexts.borrow_mut(),
        );
        if all.len() == all.capacity() {
            all.retain(|other| {
                Rc::strong_count(other) > 1 || other.meetings.borrow().oldest().is_some()
            });
            let kept = all.len();
            all.reserve(kept);
        }
        all.push(context.clone());
        context
    }

    pub(crate) fn context_like(&self, other: &Context) -> Rc<Context> {
        self.new_context(other.seats.clone(), other.divide)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Dimension {
    pub(crate) size: i32,
    pub(crate) is_periodic: bool,
}

/// A rank and a weight each.
pub(crate) type Edges = Vec<(i32, i32)>;

#[derive(PartialEq)]
pub(crate) enum Topology {
    Grid(Vec<Dimension>),
    /// Each rank's edges end at its entry of `ends`.
    Graph {
        ends: Vec<i32>,
        edges: Vec<i32>,
    },
    Distributed {
        sources: Edges,
        destinations: Edges,
        is_weighted: bool,
    },
}

/// One rank's view of a communicator.
#[repr(C)]
pub(crate) struct Comm {
    pub(crate) context: Rc<Context>,
    /// In its own group.
    pub(crate) rank: u32,
    pub(crate) size: u32,
    /// The seats of those that it can address.
    pub(crate) peers: Range<u32>,
    pub(crate) seat: u32,
    pub(crate) handle: Cell<u32>,
    pub(crate) handler: Cell<u32>,
    pub(crate) object: Object,
    pub(crate) topology: Option<Rc<Topology>>,
    labels: OnceCell<Rc<Labels>>,
}

impl Comm {
    pub(crate) fn new(context: Rc<Context>, seat: u32) -> Self {
        let (all, divide) = (context.seats.members.len() as u32, context.divide);
        let (own, peers) = match divide {
            0 => (0..all, 0..all),
            _ if seat < divide => (0..divide, divide..all),
            _ => (divide..all, 0..divide),
        };
        Self {
            context,
            rank: seat - own.start,
            size: own.len() as u32,
            peers,
            seat,
            handle: Cell::new(COMM_NULL),
            handler: Cell::new(ERRORS_ARE_FATAL),
            object: Object::Comm,
            topology: None,
            labels: OnceCell::new(),
        }
    }

    pub(crate) fn named(self, object: Object, handle: u32) -> Rc<Self> {
        Rc::new(Self { object, handle: Cell::new(handle), ..self })
    }

    pub(crate) fn labels(&self) -> &Rc<Labels> {
        self.labels.get_or_init(Rc::default)
    }

    #[inline]
    pub(crate) fn is_inter(&self) -> bool {
        !self.peers.contains(&self.seat)
    }

    #[inline]
    pub(crate) fn peer_count(&self) -> u32 {
        self.peers.end - self.peers.start
    }

    pub(crate) fn own_seats(&self) -> Range<u32> {
        self.seat - self.rank..self.seat - self.rank + self.size
    }

    /// 0, or 1 in an intercommunicator's second group.
    pub(crate) fn side(&self) -> usize {
        usize::from(self.seat != self.rank)
    }

    pub(crate) fn group(&self) -> Rc<Group> {
        self.context.sides.as_ref().map_or(&self.context.seats, |sides| &sides[self.side()]).clone()
    }

    pub(crate) fn peer_group(&self) -> Rc<Group> {
        self.context
            .sides
            .as_ref()
            .map_or(&self.context.seats, |sides| &sides[1 - self.side()])
            .clone()
    }

    pub(crate) fn name(&self) -> Vec<u8> {
        self.labels().name.borrow().clone().unwrap_or_else(|| match self.handle.get() {
            COMM_WORLD => b"MPI_COMM_WORLD".into(),
            COMM_SELF => b"MPI_COMM_SELF".into(),
            _ => Vec::new(),
        })
    }

    /// For messages to the user.
    pub(crate) fn describe(&self) -> String {
        let kind = match self.object {
            Object::Win => "window",
            Object::File => "file",
            _ => "communicator",
        };
        match self.name() {
            name if name.is_empty() => format!("a {kind} of {} ranks", self.size),
            name => String::from_utf8_lossy(&name).escape_debug().to_string(),
        }
    }

    /// The rank in the world of one of its peers.
    #[inline]
    pub(crate) fn member(&self, peer: u32) -> u32 {
        self.context.seats.members[(self.peers.start + peer) as usize]
    }

    #[inline]
    pub(crate) fn check_rank(&self, rank: i32) -> Result<u32> {
        let count = self.peer_count();
        ensure!((rank as u32) < count, ERR_RANK, "there is no rank {rank} among {count}");
        Ok(rank as u32)
    }

    pub(crate) fn check_intra(&self) -> Result {
        ensure!(!self.is_inter(), ERR_COMM, "it cannot be an intercommunicator");
        Ok(())
    }

    pub(crate) fn check_inter(&self) -> Result {
        ensure!(self.is_inter(), ERR_COMM, "it must be an intercommunicator");
        Ok(())
    }
}

impl Argument for Rc<Comm> {
    #[inline]
    fn from_word(word: u64, rank: &Rank) -> Result<Self> {
        rank.comm(word as u32)
    }

    #[inline(always)]
    fn bind(word: u64, parameter: Parameter, rank: &Rank) -> Result<Self> {
        match parameter.meaning {
            Meaning::Handle(Object::Win) => Ok(rank.window(word as u32)?.comm.clone()),
            Meaning::Handle(Object::File)
                if word == 0 && rank.function_name().ends_with("errhandler") =>
            {
                Ok(rank.no_file())
            }
            Meaning::Handle(Object::File) => Ok(rank.file(word as u32)?.comm.clone()),
            Meaning::Handle(Object::Session) => rank.session(word as u32),
            _ => Self::from_word(word, rank),
        }
    }
}

impl Rank {
    #[inline]
    pub(crate) fn comm(&self, handle: u32) -> Result<Rc<Comm>> {
        if handle == COMM_WORLD { Ok(self.comm_world.clone()) } else { self.other_comm(handle) }
    }

    /// A new one of this rank alone.
    pub(crate) fn lone_comm(&self, object: Object, handle: u32) -> Rc<Comm> {
        Comm::new(self.world.new_context(self.world.group_of(&[self.id]), 0), 0)
            .named(object, handle)
    }

    fn other_comm(&self, handle: u32) -> Result<Rc<Comm>> {
        let mut objects = self.objects();
        if handle == COMM_SELF {
            return Ok(objects
                .comm_self
                .get_or_insert_with(|| self.lone_comm(Object::Comm, handle))
                .clone());
        }
        let comm = objects.comms.get(handle).cloned();
        comm.ok_or_else(|| Comms::fault(ERR_COMM, "communicator", handle))
    }
}
