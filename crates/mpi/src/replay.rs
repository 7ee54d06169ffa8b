//! Ranks that follow a script of messages and computation, with no program and no data.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;

use raddle_mpi_table::Function;
use raddle_mpi_table::constants::{ANY_SOURCE, ANY_TAG};
use raddle_rank_link::{BadAddress, Call, Ending, Host, Mapping, Place, Reply, SharedMemory, Stop};
use rustc_hash::FxHashMap;

use crate::buffer::Buffer;
use crate::collectives::Plan;
use crate::errors::{Error, Result};
use crate::observer::Sizes;
use crate::rank::{Phase, Rank, UNABLE};
use crate::traffic::{Data, Envelope, Mode, Outgoing, Request, Role, Stage};

/// A request's source, destination and tag. What is None matches anything.
pub type Key = (Option<u32>, u32, Option<i32>);

pub enum Action {
    /// The rank's compute factor turns it into seconds.
    Compute(f64),
    Sleep(f64),
    Send {
        peer: u32,
        tag: i32,
        bytes: u64,
        waits: bool,
    },
    Receive {
        peer: Option<u32>,
        tag: Option<i32>,
        waits: bool,
    },
    /// For the oldest request with this key, if there is one.
    Wait(Key),
    Test(Key),
    WaitAll,
    Collective(Sizes),
}

pub trait Script {
    /// None at its end. Peers and lists of sizes must fit the world.
    fn next(&self, rank: u32) -> std::result::Result<Option<Action>, String>;
}

pub(crate) async fn live(rank: &Rank, script: &dyn Script) {
    rank.has_used_mpi.set(true);
    let mut player = Player { rank, open: FxHashMap::default() };
    loop {
        let outcome = match script.next(rank.id) {
            Ok(Some(action)) => player.play(action).await,
            Ok(None) => break,
            Err(cause) => Err(Error::ending(UNABLE, cause)),
        };
        if let Err(error) = outcome {
            Box::pin(rank.raise(error, None)).await;
        }
        rank.catch_up().await;
    }
    let _ = player.play(Action::WaitAll).await;
    rank.phase.set(Phase::Finalized);
    rank.end(Ending::Status(0));
}

struct Player<'a> {
    rank: &'a Rank,
    open: FxHashMap<Key, VecDeque<u32>>,
}

impl Player<'_> {
    async fn play(&mut self, action: Action) -> Result {
        let rank = self.rank;
        match action {
            Action::Compute(amount) => rank.compute_for(amount * rank.compute_factor.get()),
            Action::Sleep(seconds) => rank.pass(seconds),
            Action::Collective(sizes) => Box::pin(Plan::replay(rank, sizes)).await?,
            Action::Send { peer, tag, bytes, waits } => {
                let number = self.send(peer, tag, bytes, waits).await?;
                self.note(
                    (Some(rank.id), peer, Some(tag)),
                    number,
                    waits.then_some(Function::Send),
                )
                .await;
            }
            Action::Receive { peer, tag, waits } => {
                let envelope = self
                    .envelope(peer.map_or(ANY_SOURCE, |peer| peer as i32), tag.unwrap_or(ANY_TAG));
                let number = self.request(Role::Receive, envelope.source, envelope.tag);
                rank.traffic().receive(rank.id, envelope, number)?;
                self.note((peer, rank.id, tag), number, waits.then_some(Function::Recv)).await;
            }
            Action::Wait(key) => {
                let number = self.take(key);
                self.wait(Function::Wait, number).await;
            }
            Action::WaitAll => {
                let all: Vec<u32> = self.open.drain().flat_map(|entry| entry.1).collect();
                self.wait(Function::Waitall, all).await;
            }
            Action::Test(key) => {
                let oldest = self.open.get(&key).and_then(VecDeque::front).copied();
                let is_done = || {
                    oldest.is_none_or(|number| {
                        rank.traffic().requests[number].stage != Stage::Pending
                    })
                };
                let done = rank.test_for(is_done).await.then(|| self.take(key)).flatten();
                self.wait(Function::Test, done).await;
            }
        }
        Ok(())
    }

    fn envelope(&self, source: i32, tag: i32) -> Envelope {
        Envelope { context: self.rank.comm_world.context.number, source, tag }
    }

    fn request(&self, role: Role, peer: i32, tag: i32) -> u32 {
        let request = Request::new(
            self.rank.id,
            role,
            Some(self.rank.comm_world.clone()),
            peer,
            tag,
            Buffer::default(),
        );
        self.rank.traffic().requests.insert(request)
    }

    async fn send(&self, destination: u32, tag: i32, bytes: u64, waits: bool) -> Result<u32> {
        let rank = self.rank;
        rank.pay_for_send(destination, Mode::Standard, bytes, waits);
        rank.catch_up().await;
        let number = self.request(Role::Send(Mode::Standard), destination as i32, tag);
        let path = rank.traffic().path(rank.id, destination);
        let request = (!rank.traffic().detaches(path, Mode::Standard, bytes)).then_some(number);
        if request.is_none() {
            rank.traffic().complete(number);
        }
        let (envelope, data) = (self.envelope(rank.id as i32, tag), Data::Hollow(bytes));
        rank.traffic().send(Outgoing { source: rank.id, destination, envelope, data, request })?;
        rank.respect_backlog().await;
        Ok(number)
    }

    /// A `blocking` function waits for its request at once.
    async fn note(&mut self, key: Key, number: u32, blocking: Option<Function>) {
        self.rank.note_progress();
        match blocking {
            Some(function) => self.wait(function, [number]).await,
            None => self.open.entry(key).or_default().push_back(number),
        }
    }

    fn take(&mut self, key: Key) -> Option<u32> {
        let mut numbers = self.open.remove(&key)?;
        let oldest = numbers.pop_front();
        if !numbers.is_empty() {
            self.open.insert(key, numbers);
        }
        oldest
    }

    async fn wait(&self, function: Function, numbers: impl IntoIterator<Item = u32> + Clone) {
        let rank = self.rank;
        let call = async {
            rank.wait_for(numbers.clone()).await;
            for number in numbers {
                let status = rank.traffic().requests.remove(number).status;
                rank.pay_for_receive(status);
            }
        };
        rank.act_as(function, call).await;
    }
}

/// A script's ranks have no memory and no threads.
pub(crate) struct NoHost;

macro_rules! never {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {$(
        fn $name(&self $(, _: $parameter)*) -> $result {
            unreachable!("there is no program")
        }
    )*};
}

type Access = std::result::Result<(), BadAddress>;

impl Host for NoHost {
    fn expect(&self, _: u32) {}

    fn casualty(&self) -> Option<(u32, Ending)> {
        None
    }

    never! {
        run(u32, &Reply, bool, &mut Call) -> (Stop, f64);
        expect_spinning(u32, bool) -> ();
        allow_parallel_calls(u32) -> ();
        announce(u32) -> ();
        is_knocking(u32) -> bool;
        has_live_threads(u32) -> bool;
        is_undisturbed(u32) -> bool;
        mapping(Place) -> Option<Mapping>;
        directory(u32) -> PathBuf;
        share(u64) -> io::Result<Box<dyn SharedMemory>>;
        read(Place, &mut [u8]) -> Access;
        write(Place, &[u8]) -> Access;
        gather(u32, &[[u64; 2]], &mut [u8]) -> Access;
        scatter(u32, &[[u64; 2]], &[u8]) -> Access;
        copy(Place, Place, usize) -> Access;
    }
}
