//! Parts of multidimensional arrays.

use std::rc::Rc;

use crate::{Block, Datatype, TooLarge};

pub struct Axis {
    pub size: u64,
    pub part: Distribution,
}

/// Runs of `length` indices, `period` apart, from `start` to the end of the axis.
pub struct Distribution {
    pub start: u64,
    pub length: u64,
    pub period: u64,
}

/// The first axis varies fastest. The extent is that of the whole array.
pub fn array_part(
    element: &Rc<Datatype>,
    axes: impl Iterator<Item = Axis>,
) -> Result<Datatype, TooLarge> {
    let mut datatype = Datatype::clone(element);
    for Axis { size, part: Distribution { start, length, period } } in axes {
        let inner = Rc::new(datatype);
        let offset = |index: u64| (index as i64).checked_mul(inner.extent()).ok_or(TooLarge);
        let run = |index, count| {
            Ok(Block { place: offset(index)?, count, inner: inner.clone(), is_scaled: true })
        };
        let whole_runs = size.checked_sub(start + length).map_or(0, |room| room / period + 1);
        let last = start + whole_runs * period;
        let runs = Rc::new(Datatype::of(vec![run(start, length)?], whole_runs, offset(period)?)?);
        let blocks = vec![
            Block { place: 0, count: 1, inner: runs, is_scaled: true },
            run(last.min(size), size.saturating_sub(last))?,
        ];
        datatype = Datatype::of(blocks, 1, 0)?.resized(0, offset(size)?)?;
    }
    Ok(datatype)
}
