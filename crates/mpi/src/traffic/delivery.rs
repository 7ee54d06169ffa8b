//! Matching messages with receives, moving their data, and timing them on the network.
//!
//! Data is copied as soon as a message is matched, from the sender's buffer if it is still there, and
//! the network only decides when the two requests complete.

use raddle_datatypes::Letter;
use raddle_mpi_table::constants::PROC_NULL;
use raddle_platform::Path;

use super::{
    ARRIVAL, Block, Envelope, FIRST_BACKLOG_LIMIT, Mode, Request, Role, Stage, Status, Traffic,
};
use crate::buffer::Buffer;
use crate::errors::{Error, Result};
use crate::observer::{Caller, Event};
use crate::rank::UNABLE;

/// What a message costs us beside its data.
const RECORD_BYTES: u64 = 128;
const INLINE: usize = 24;
const SPARE_BUFFERS: usize = 4096;
const LARGEST_SPARE: usize = 64 << 10;

pub(crate) enum Data<'a> {
    /// Only the size matters.
    Hollow(u64),
    In(&'a Buffer),
    Packed(Vec<u8>),
}

pub(crate) struct Outgoing<'a> {
    pub(crate) source: u32,
    pub(crate) destination: u32,
    pub(crate) envelope: Envelope,
    pub(crate) data: Data<'a>,
    /// What completes when it is received. A detached message has none.
    pub(crate) request: Option<u32>,
}

enum Payload {
    None,
    Inline([u8; INLINE]),
    Packed(Vec<u8>),
    /// Still in the buffer of the sender's request.
    WithSender,
    /// It matches nothing, and only counts down its two requests. It may have an answer of so many bytes.
    OneSided(Option<u64>),
    /// It is in no queue, and is discarded once it is off the network.
    Cancelled,
}

#[derive(Clone, Copy, PartialEq)]
enum Journey {
    NotBegun,
    UnderWay,
    Over,
}

pub(super) struct Message {
    source: u32,
    destination: u32,
    envelope: Envelope,
    journey: Journey,
    path: Path,
    is_hollow: bool,
    letter: Letter,
    bytes: u64,
    send: Option<u32>,
    receive: Option<u32>,
    payload: Payload,
}

impl Message {
    fn status(&self) -> Status {
        let Envelope { source, tag, .. } = self.envelope;
        Status {
            bytes: self.bytes,
            source,
            tag,
            is_cancelled: false,
            detached_on: self.send.is_none().then_some(self.path),
            letter: self.letter,
        }
    }
}

impl Traffic {
    /// Whether the sender goes on without waiting for the receiver.
    #[inline]
    pub(crate) fn detaches(&self, path: Path, mode: Mode, bytes: u64) -> bool {
        mode == Mode::Buffered
            || mode == Mode::Standard && bytes < self.detached_below[path as usize]
    }

    #[inline]
    pub(crate) fn send(
        &mut self,
        Outgoing { source, destination, envelope, data, request }: Outgoing,
    ) -> Result {
        let receive = self.endpoints[destination as usize].posted.take(envelope);
        let path = self.path(source, destination);
        let is_hollow = matches!(data, Data::Hollow(_));
        let letter = if let Data::In(buffer) = data { buffer.letter() } else { Letter::UNKNOWN };
        if let Some(receive) = receive.filter(|_| !is_hollow) {
            self.tell_of_match(self.next_message(), receive);
        }
        let (bytes, payload) = match (data, receive) {
            (Data::Hollow(bytes), _) => (bytes, Payload::None),
            (Data::Packed(packed), None) => (packed.len() as u64, Payload::Packed(packed)),
            (Data::Packed(packed), Some(receive)) => {
                let buffer = &self.requests[receive].buffer;
                buffer.write(
                    self.host,
                    destination,
                    &packed[..packed.len().min(buffer.bytes as usize)],
                )?;
                (packed.len() as u64, Payload::None)
            }
            (Data::In(buffer), Some(receive)) => {
                self.copy(source, buffer, receive)?;
                (buffer.bytes, Payload::None)
            }
            (Data::In(buffer), None) if request.is_some() => (buffer.bytes, Payload::WithSender),
            (Data::In(buffer), None) => (buffer.bytes, self.keep(source, buffer)?),
        };
        let number = self.messages.insert(Message {
            source,
            destination,
            envelope,
            journey: Journey::NotBegun,
            path,
            is_hollow,
            letter,
            bytes,
            send: request,
            receive,
            payload,
        });
        self.totals = (self.totals.0 + 1, self.totals.1.saturating_add(bytes));
        self.endpoints[source as usize].backlog += self.messages[number].backlog();
        if receive.is_none() {
            let endpoint = &mut self.endpoints[destination as usize];
            endpoint.unexpected.push(envelope, number);
            if std::mem::take(&mut endpoint.is_probed) {
                self.wake_probers(destination);
            }
        }
        if receive.is_some() || bytes < self.eager_below[path as usize] {
            self.launch(number)
        } else {
            Ok(())
        }
    }

    /// Times a transfer whose data has moved already. A request of either is pending until all that it
    /// was given to have arrived, or been answered.
    pub(crate) fn send_one_sided(
        &mut self,
        [source, destination]: [u32; 2],
        bytes: u64,
        answer: Option<u64>,
        [send, receive]: [Option<u32>; 2],
    ) -> Result {
        for number in [send, receive].into_iter().flatten() {
            let request = &mut self.requests[number];
            (request.stage, request.status.bytes) = (Stage::Pending, request.status.bytes + 1);
        }
        let number = self.messages.insert(Message {
            source,
            destination,
            envelope: Envelope::default(),
            journey: Journey::NotBegun,
            path: self.path(source, destination),
            is_hollow: bytes == 0,
            letter: Letter::UNKNOWN,
            bytes,
            send,
            receive,
            payload: Payload::OneSided(answer),
        });
        self.totals = (self.totals.0 + 1, self.totals.1.saturating_add(bytes));
        self.endpoints[source as usize].backlog += RECORD_BYTES;
        self.launch(number)
    }

    fn arrive_one_sided(&mut self, number: u32, answer: Option<u64>) {
        let Message { source, destination, send, receive, .. } = self.messages.remove(number);
        self.lighten(source, RECORD_BYTES);
        // Without a route back, the request stays pending, and the run ends as a deadlock.
        if let Some(bytes) = answer {
            let _ = self.send_one_sided([destination, source], bytes, None, [send, receive]);
        }
        for number in [send, receive].into_iter().flatten() {
            self.requests[number].status.bytes -= 1;
            if self.requests[number].status.bytes == 0 {
                self.complete(number);
            }
        }
    }

    /// Posts a pending receive.
    #[inline]
    pub(crate) fn receive(&mut self, rank: u32, envelope: Envelope, request: u32) -> Result {
        let endpoint = &mut self.endpoints[rank as usize];
        match endpoint.unexpected.take(envelope) {
            Some(message) => self.accept(message, request),
            None => {
                endpoint.posted.push(envelope, request);
                Ok(())
            }
        }
    }

    /// The message that a receive would get, which `takes` it out of the queue or not.
    pub(crate) fn probe(
        &mut self,
        rank: u32,
        envelope: Envelope,
        takes: bool,
    ) -> Option<(u32, Status)> {
        let queue = &mut self.endpoints[rank as usize].unexpected;
        let number = if takes { queue.take(envelope) } else { queue.peek(envelope) }?;
        Some((number, self.messages[number].status()))
    }

    /// Gives a message that is in no queue to a pending receive.
    #[inline]
    pub(crate) fn accept(&mut self, number: u32, receive: u32) -> Result {
        if !self.messages[number].is_hollow {
            self.tell_of_match(number, receive);
        }
        let message = &mut self.messages[number];
        message.receive = Some(receive);
        let Message { source, destination, bytes, send, journey, .. } = *message;
        let buffer = &self.requests[receive].buffer;
        let fitting = bytes.min(buffer.bytes) as usize;
        match std::mem::replace(&mut message.payload, Payload::None) {
            Payload::None | Payload::OneSided(_) | Payload::Cancelled => {}
            Payload::Inline(packed) => buffer.write(self.host, destination, &packed[..fitting])?,
            Payload::Packed(packed) => {
                buffer.write(self.host, destination, &packed[..fitting])?;
                self.recycle(packed);
            }
            Payload::WithSender => self.copy(
                source,
                &self.requests[send.expect("it is not detached")].buffer.clone(),
                receive,
            )?,
        }
        match journey {
            Journey::NotBegun => return self.launch(number),
            Journey::UnderWay => {}
            Journey::Over => self.deliver(number),
        }
        Ok(())
    }

    /// The number that the next message will have.
    #[inline(always)]
    pub(crate) fn next_message(&self) -> u32 {
        self.messages.next_number()
    }

    #[inline(always)]
    fn tell_of_match(&self, message: u32, request: u32) {
        if let Some(observer) = self.observer {
            let Request { owner, comm, buffer, .. } = &self.requests[request];
            let event = if comm.is_some() {
                Event::Matched { message, request }
            } else {
                Event::Filling(buffer)
            };
            observer.notice(Caller { rank: *owner, ..Caller::default() }, &event);
        }
    }

    /// Those of the program's standard sends that wait for a receive.
    pub(super) fn held_messages(&self) -> impl Iterator<Item = u32> {
        let is_standard = |send: u32| {
            let request = &self.requests[send];
            request.role == Role::Send(Mode::Standard) && request.comm.is_some()
        };
        let held = self.messages.iter().filter(move |(_, message)| {
            message.receive.is_none() && message.send.is_some_and(is_standard)
        });
        held.map(|(number, _)| number)
    }

    /// Lets its sender go on.
    pub(super) fn detach(&mut self, number: u32) -> Result {
        let Message { source, bytes, send, .. } = self.messages[number];
        let send = send.expect("it is held");
        if matches!(self.messages[number].payload, Payload::WithSender) {
            let kept = self.keep(source, &self.requests[send].buffer.clone());
            self.messages[number].payload = kept?;
        }
        self.messages[number].send = None;
        self.endpoints[source as usize].backlog += bytes;
        self.complete(send);
        Ok(())
    }

    #[inline]
    fn keep(&mut self, source: u32, buffer: &Buffer) -> Result<Payload> {
        let mut inline = [0; INLINE];
        if let Some(packed) = inline.get_mut(..buffer.bytes as usize) {
            buffer.read(self.host, source, packed)?;
            return Ok(Payload::Inline(inline));
        }
        self.pack(source, buffer).map(Payload::Packed)
    }

    /// The result may be longer than the data, which saves clearing it.
    fn pack(&mut self, source: u32, buffer: &Buffer) -> Result<Vec<u8>> {
        let Some(mut packed) = self.spare.pop().filter(|spare| spare.len() as u64 >= buffer.bytes)
        else {
            return buffer.pack(self.host, source);
        };
        buffer.read(self.host, source, &mut packed[..buffer.bytes as usize])?;
        Ok(packed)
    }

    fn recycle(&mut self, packed: Vec<u8>) {
        if packed.len() <= LARGEST_SPARE && self.spare.len() < SPARE_BUFFERS {
            self.spare.push(packed);
        }
    }

    #[inline]
    fn copy(&mut self, source: u32, from: &Buffer, receive: u32) -> Result {
        let request = &self.requests[receive];
        let (destination, fitting) = (request.owner, from.bytes.min(request.buffer.bytes) as usize);
        match (from.place(source), request.buffer.place(destination)) {
            _ if fitting == 0 => {}
            (Some(from), Some(to)) => self.host.copy(from, to, fitting)?,
            _ => {
                let packed = self.pack(source, from)?;
                self.requests[receive].buffer.write(self.host, destination, &packed[..fitting])?;
                self.recycle(packed);
            }
        }
        Ok(())
    }

    #[inline]
    fn launch(&mut self, number: u32) -> Result {
        let (now, message) = (self.now(), &mut self.messages[number]);
        message.journey = Journey::UnderWay;
        let Message { source, destination, bytes, is_hollow, .. } = *message;
        let mut begin = |rank: u32| {
            let endpoint = &mut self.endpoints[rank as usize];
            endpoint.change(now, |endpoint| endpoint.on_wire += 1);
            endpoint.host
        };
        let (from, to) = (begin(source), begin(destination));
        if let Some(observer) = self.observer.filter(|_| !is_hollow) {
            observer.depart(number, source, destination, bytes, now);
        }
        let lane = u64::from(source) << 32 | u64::from(destination);
        self.network.send_in_lane(from, to, bytes, ARRIVAL | u64::from(number), lane).map_err(|_| {
            let [from, to] = [source, destination].map(|rank| self.host_name(rank).escape_debug().to_string());
            Error::ending(UNABLE, format!("the platform has no route from {from} (rank {source}) to {to} (rank {destination})"))
        })
    }

    #[inline]
    pub(super) fn arrive(&mut self, number: u32) {
        let (now, message) = (self.now(), &mut self.messages[number]);
        message.journey = Journey::Over;
        for rank in [message.source, message.destination] {
            self.endpoints[rank as usize].change(now, |endpoint| endpoint.on_wire -= 1);
        }
        if let Some(observer) = self.observer.filter(|_| !message.is_hollow) {
            observer.arrive(number, now);
        }
        match message.payload {
            Payload::OneSided(answer) => self.arrive_one_sided(number, answer),
            Payload::Cancelled => self.discard(number),
            _ if message.receive.is_some() => self.deliver(number),
            _ => {}
        }
    }

    #[inline]
    fn deliver(&mut self, number: u32) {
        let message = self.messages.remove(number);
        let receive = message.receive.expect("it is matched");
        self.requests[receive].status = message.status();
        self.complete(receive);
        if let Some(send) = message.send {
            self.complete(send);
        }
        self.lighten(message.source, message.backlog());
    }

    #[inline]
    fn lighten(&mut self, rank: u32, bytes: u64) {
        let sender = &mut self.endpoints[rank as usize];
        sender.backlog -= bytes;
        if sender.block == Block::Backlog
            && 2 * sender.backlog <= FIRST_BACKLOG_LIMIT << sender.backlog_doublings
        {
            self.wake(rank);
        }
    }

    /// Completes a pending request as cancelled, unless it is matched already.
    pub(crate) fn cancel(&mut self, number: u32) {
        let request = &self.requests[number];
        let is_cancelled = match (request.role, &request.comm) {
            (Role::Receive, _) => {
                let posted = &mut self.endpoints[request.owner as usize].posted;
                posted.remove(|receive| receive == number).is_some()
            }
            (Role::Send(_), Some(comm)) if request.peer != PROC_NULL => {
                let receiver = &mut self.endpoints[comm.member(request.peer as u32) as usize];
                let is_its = |message: u32| self.messages[message].send == Some(number);
                receiver.unexpected.remove(is_its).map(|message| self.abandon(message)).is_some()
            }
            _ => false,
        };
        if is_cancelled {
            self.requests[number].status = Status { is_cancelled, ..Status::EMPTY };
            self.complete(number);
        }
    }

    fn abandon(&mut self, number: u32) {
        let message = &mut self.messages[number];
        self.endpoints[message.source as usize].backlog -= message.backlog();
        (message.send, message.payload) = (None, Payload::Cancelled);
        if message.journey != Journey::UnderWay {
            self.discard(number);
        }
    }

    /// An observer hears of a cancellation only when the program does, and until then knows the message
    /// by its number. So in an observed run that is never used again.
    #[cold]
    fn discard(&mut self, number: u32) {
        if self.observer.is_none() {
            self.messages.remove(number);
        }
    }
}

impl Message {
    fn backlog(&self) -> u64 {
        RECORD_BYTES + if self.send.is_none() { self.bytes } else { 0 }
    }
}
