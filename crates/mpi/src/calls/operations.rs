//! The functions for operations.

use raddle_mpi_table::handles::{MAX, NO_OP, OP_NULL, Object, REPLACE};

use super::{Handle, Int};
use crate::collectives::{Reduction, UserOperation};
use crate::errors::{Convention, Result};
use crate::rank::Rank;

impl Rank {
    fn set_convention(&self, op: u32, convention: Convention) -> Result {
        self.user_operation(op)?;
        self.objects().operations.get_mut(op).expect("it is there").convention = convention;
        Ok(())
    }
}

pub(crate) fn op_create(rank: &Rank, function: u64, commutes: i32, op: Handle) -> Result {
    ensure!(function != 0, ERR_ARG, "the function is a null pointer");
    let most = if rank.is_large.get() { i64::MAX } else { i32::MAX.into() };
    let operation =
        UserOperation { function, commutes: commutes != 0, convention: Convention::C, most };
    let handle = rank.register(Object::Op, |all| &mut all.operations, operation)?;
    rank.set(op, handle)
}

pub(crate) fn op_create_x(
    rank: &Rank,
    function: u64,
    _: u64,
    commutes: i32,
    extra: u64,
    op: Handle,
) -> Result {
    op_create(rank, function, commutes, op)?;
    rank.set_convention(rank.get(op)?, Convention::ByValue(extra))
}

pub(crate) fn op_set_cxx(rank: &Rank, op: u32, proxy: u64) -> Result {
    rank.set_convention(op, Convention::Through(proxy))
}

pub(crate) fn op_set_intercepted(rank: &Rank, op: u32, function: u64) -> Result {
    rank.set_convention(op, Convention::Appending(function))
}

pub(crate) fn op_free(rank: &Rank, op: Handle) -> Result {
    let handle = rank.get(op)?;
    rank.user_operation(handle)?;
    rank.unregister(|all| &mut all.operations, handle);
    rank.set(op, OP_NULL)
}

pub(crate) fn op_commutative(rank: &Rank, op: u32, flag: Int) -> Result {
    let commutes = match op {
        REPLACE | NO_OP => false,
        MAX..REPLACE => true,
        _ => rank.user_operation(op)?.commutes,
    };
    rank.set(flag, commutes.into())
}

pub(crate) async fn reduce_local(
    rank: &Rank,
    sent: u64,
    address: u64,
    count: i64,
    datatype: u32,
    op: u32,
) -> Result {
    let reduction = Reduction::new(rank, count, datatype, op)?;
    let (earlier, buffer) = (reduction.buffer(sent)?, reduction.buffer(address)?);
    ensure!(sent != address || buffer.bytes == 0, ERR_BUFFER, "the two buffers are the same");
    let mut later = rank.pack(&buffer)?;
    reduction.combine(rank, &rank.pack(&earlier)?, &mut later).await?;
    rank.unpack(&buffer, &later)
}
