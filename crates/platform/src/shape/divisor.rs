//! Division by a number known in advance, as a multiplication.

#[derive(Clone, Copy)]
pub struct Divisor {
    pub value: u32,
    reciprocal: u64,
}

impl Divisor {
    /// Exact for values from 1 to 2³¹.
    pub fn new(value: u32) -> Self {
        Self { value, reciprocal: (1u64 << 63).div_ceil(value.into()) }
    }

    /// The quotient and the remainder.
    #[inline]
    pub fn divide(self, number: u32) -> (u32, u32) {
        let quotient =
            ((u128::from(self.reciprocal) * u128::from(2 * u64::from(number))) >> 64) as u32;
        (quotient, number - quotient * self.value)
    }
}

#[cfg(test)]
mod tests {
    use super::Divisor;

    #[test]
    fn agrees_with_division_around_multiples() {
        for value in (1..200).chain([65_537, (1 << 24) - 1, (1 << 31) - 1, 1 << 31]) {
            let last = u32::MAX / value * value;
            for number in [0, value - 1, value, last - 1, last, u32::MAX] {
                assert_eq!(Divisor::new(value).divide(number), (number / value, number % value));
            }
        }
    }
}
