//! MPI's portable form of data, `external32`: big-endian, with fixed sizes.

use raddle_mpi_table::datatypes::{Element, Real};

use crate::Datatype;

const IS_X87: bool = cfg!(target_arch = "x86_64");
const FRACTION_OF_X87: u128 = (1 << 63) - 1;

pub fn external_bytes(element: Element) -> u8 {
    match element {
        Element::Long(_) => 4,
        Element::WideCharacter => 2,
        other => other.bytes(),
    }
}

impl Datatype {
    pub fn external_size(&self) -> u64 {
        let mut bytes = 0;
        self.for_each_element(1, &mut |element, count| {
            bytes += count * u64::from(external_bytes(element))
        });
        bytes
    }

    pub fn to_external(&self, packed: &[u8]) -> Vec<u8> {
        self.recode(packed, true)
    }

    /// Of as many whole elements as there are.
    pub fn to_native(&self, external: &[u8]) -> Vec<u8> {
        self.recode(external, false)
    }

    fn recode(&self, mut from: &[u8], is_outward: bool) -> Vec<u8> {
        let mut to = Vec::with_capacity(from.len());
        let items = (from.len() as u64)
            .div_ceil(if is_outward { self.size() } else { self.external_size() }.max(1));
        self.for_each_element(items, &mut |element, count| {
            let (element, count) = match element {
                Element::Complex(real) => (Element::Real(real), 2 * count),
                other => (other, count),
            };
            let [native, external] = [element.bytes(), external_bytes(element)].map(usize::from);
            let [size, new_size] = if is_outward { [native, external] } else { [external, native] };
            for _ in 0..count {
                let Some(bytes) = from.split_off(..size) else { return from = &[] };
                let bits = |bits: u128, &byte: &u8| bits << 8 | u128::from(byte);
                if is_outward {
                    to.extend(
                        &outward(element, bytes.iter().rfold(0, bits)).to_be_bytes()
                            [16 - new_size..],
                    );
                } else {
                    to.extend(
                        &inward(element, bytes.iter().fold(0, bits)).to_le_bytes()[..new_size],
                    );
                }
            }
        });
        to
    }
}

/// The x87 format has the sign and the exponent of quadruple precision, and a shorter fraction.
fn outward(element: Element, bits: u128) -> u128 {
    match element {
        Element::Real(Real::Long) if IS_X87 => bits >> 64 << 112 | (bits & FRACTION_OF_X87) << 49,
        _ => bits,
    }
}

fn inward(element: Element, bits: u128) -> u128 {
    match element {
        Element::Real(Real::Long) if IS_X87 => {
            let is_normal = bits >> 112 & 0x7fff != 0;
            bits >> 112 << 64 | u128::from(is_normal) << 63 | bits >> 49 & FRACTION_OF_X87
        }
        Element::Long(true) => bits as i32 as u128,
        _ => bits,
    }
}
