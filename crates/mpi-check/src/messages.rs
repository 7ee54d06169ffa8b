//! Messages, from their send to the end of their receive.

use raddle_datatypes::{Difference, Letter, Typing};
use raddle_mpi::{Buffer, Caller, Envelope};

use crate::Rule;
use crate::clocks::Stamp;
use crate::ledger::{Ledger, entry};
use crate::wildcards::{DecisionId, Wildcards};

pub(crate) struct Message {
    pub(crate) caller: Caller,
    pub(crate) destination: u32,
    pub(crate) envelope: Envelope,
    pub(crate) buffer: Buffer,
    pub(crate) stamp: Stamp,
    /// Sends and receives are numbered together, as they start.
    pub(crate) order: u64,
    pub(crate) is_ready: bool,
    /// The request of a synchronous send, whose end tells that the receive has started.
    pub(crate) synchronous: Option<u32>,
}

#[derive(Default)]
enum Operation {
    #[default]
    None,
    Sending(u32),
    /// A synchronous one, with the clock that its receive started with.
    Taken(Stamp, Option<DecisionId>),
    Receiving {
        caller: Caller,
        buffer: Buffer,
        stamp: Stamp,
        order: u64,
        decision: Option<DecisionId>,
    },
    Received {
        stamp: Stamp,
        envelope: Envelope,
        order: u64,
        decision: Option<DecisionId>,
    },
}

#[derive(Default)]
pub(crate) struct Messages {
    /// By their numbers, until they are matched.
    unmatched: Vec<Option<Message>>,
    /// By their requests.
    operations: Vec<Operation>,
    order: u64,
}

/// Reports how the two ends of some data differ, in the part that both have.
#[inline]
pub(crate) fn compare(
    ledger: &mut Ledger,
    (sender, sent): (Caller, &Buffer),
    (receiver, room): (Caller, &Buffer),
) -> bool {
    if matches!((sent.typing(), room.typing()), (Typing::Uniform(one), Typing::Uniform(other)) if one == other)
    {
        return true;
    }
    let bytes = sent.bytes.min(room.bytes);
    let (rule, detail) = match sent.typing().difference(room.typing(), bytes) {
        Some(Difference { byte: 0, letters }) if letters == [sent.letter(), room.letter()] => {
            (Rule::TypeMismatch, String::new())
        }
        Some(Difference { byte, letters: [one, other] }) => {
            (Rule::TypeMismatch, format!(": byte {byte} is sent as {one} and received as {other}"))
        }
        None => {
            let is_typed = |buffer: &Buffer| !matches!(buffer.typing(), Typing::Uniform(letter) if letter == Letter::UNKNOWN);
            if bytes == 0
                || sent.letter().is_byte() == room.letter().is_byte()
                || !is_typed(sent)
                || !is_typed(room)
            {
                return true;
            }
            (Rule::UntypedData, String::new())
        }
    };
    if sender == receiver {
        let message = format_args!(
            "{} on rank {} moves {sent} into {room}{detail}",
            sender.name(),
            sender.rank
        );
        ledger.report(rule, message, sender, &[]);
    } else {
        let message = format_args!(
            "rank {} expects {room} in {}, but rank {} sent {sent}{detail}",
            receiver.rank,
            receiver.name(),
            sender.rank
        );
        ledger.report(
            rule,
            message,
            receiver,
            &[(sender, &format_args!("rank {} sends it here", sender.rank))],
        );
    }
    rule == Rule::UntypedData
}

impl Messages {
    #[inline]
    pub(crate) fn next_order(&mut self) -> u64 {
        self.order += 1;
        self.order
    }

    pub(crate) fn unmatched(&self) -> impl Iterator<Item = &Message> {
        self.unmatched.iter().flatten()
    }

    pub(crate) fn get(&self, number: u32) -> Option<&Message> {
        self.unmatched.get(number as usize)?.as_ref()
    }

    #[inline]
    pub(crate) fn send(&mut self, request: u32, number: u32, message: Message) {
        *entry(&mut self.operations, request) = Operation::Sending(number);
        *entry(&mut self.unmatched, number) = Some(message);
    }

    #[inline]
    pub(crate) fn receive(
        &mut self,
        ledger: &mut Ledger,
        wildcards: &mut Wildcards,
        caller: Caller,
        request: u32,
        pattern: Option<Envelope>,
        buffer: &Buffer,
    ) {
        let (order, stamp) = (self.next_order(), ledger.clocks.of(caller.rank).clone());
        let decision = pattern
            .and_then(|pattern| wildcards.post(ledger, caller, pattern, order, Some(request)));
        *entry(&mut self.operations, request) =
            Operation::Receiving { caller, buffer: buffer.clone(), stamp, order, decision };
    }

    /// Returns the message's size.
    #[inline]
    pub(crate) fn join(
        &mut self,
        ledger: &mut Ledger,
        wildcards: &mut Wildcards,
        number: u32,
        request: u32,
    ) -> u64 {
        let (Some(message), Operation::Receiving { caller, buffer, stamp, order, decision }) = (
            entry(&mut self.unmatched, number).take(),
            std::mem::take(entry(&mut self.operations, request)),
        ) else {
            return 0;
        };
        let (sender, sent) = (message.caller, &message.buffer);
        if compare(ledger, (sender, sent), (caller, &buffer)) && sent.bytes > buffer.bytes {
            let words = format_args!(
                "rank {} has room for {buffer} in {}, but rank {} sent {sent}",
                caller.rank,
                caller.name(),
                sender.rank
            );
            ledger.report(
                Rule::Truncation,
                words,
                caller,
                &[(sender, &format_args!("rank {} sends it here", sender.rank))],
            );
        }
        if message.is_ready && message.order < order {
            let words = format_args!(
                "rank {} starts a ready send before rank {} has started its receive",
                sender.rank, caller.rank
            );
            ledger.report(
                Rule::EarlyReadySend,
                words,
                sender,
                &[(caller, &"the receive starts here, later")],
            );
        }
        wildcards.offer(ledger, &message, order);
        wildcards.decide(decision, Some(request), &message);
        if let Some(send) = message.synchronous.filter(|&send| matches!(self.operations[send as usize], Operation::Sending(its) if its == number)) {
            self.operations[send as usize] = Operation::Taken(stamp, decision);
        }
        self.operations[request as usize] = Operation::Received {
            stamp: message.stamp,
            envelope: message.envelope,
            order,
            decision,
        };
        message.buffer.bytes
    }

    /// The program has learnt that the operation is complete.
    #[inline]
    pub(crate) fn conclude(
        &mut self,
        ledger: &mut Ledger,
        wildcards: &mut Wildcards,
        rank: u32,
        request: u32,
    ) {
        match self.operations.get_mut(request as usize).map(std::mem::take) {
            Some(Operation::Received { stamp, envelope, order, decision }) => {
                wildcards.conclude(ledger, rank, (envelope, &stamp), order, decision)
            }
            Some(Operation::Taken(stamp, decision)) => {
                ledger.clocks.of(rank).absorb(&stamp);
                wildcards.confirm(ledger, decision, rank);
            }
            _ => {}
        }
    }

    pub(crate) fn cancel(&mut self, wildcards: &mut Wildcards, request: u32) {
        match std::mem::take(entry(&mut self.operations, request)) {
            Operation::Sending(number) => self.unmatched[number as usize] = None,
            Operation::Receiving { decision, .. } => wildcards.withdraw(decision, request),
            _ => {}
        }
    }

    pub(crate) fn finish(&self, ledger: &mut Ledger, wildcards: &mut Wildcards, is_whole: bool) {
        let mut left: Vec<_> = self.unmatched().collect();
        left.sort_unstable_by_key(|message| message.order);
        for message in left {
            wildcards.offer(ledger, message, u64::MAX);
            let Message { caller, destination, envelope: Envelope { tag, .. }, buffer, .. } =
                message;
            if is_whole {
                let words = format_args!(
                    "rank {destination} never receives the message that rank {} sends it ({buffer}, tag {tag})",
                    caller.rank
                );
                let finding =
                    ledger.report_at(Rule::UnreceivedMessage, words, &[(*caller, &"")], 0..1);
                finding.map(|finding| finding.ranks.insert(*destination));
            }
        }
    }
}
