//! Arithmetic on counts.

const DEEPEST: usize = 64;

#[derive(Clone, Debug)]
pub(crate) enum Formula {
    Number(f64),
    /// It is replaced before the formula is used.
    Name(String),
    Event(usize),
    Seconds,
    SecondsACycle,
    /// From left to right. `<` and `>` stand for `min` and `max`.
    Chain(Box<Self>, Vec<(u8, Self)>),
}

/// None is what does not exist here, such as an event of another kind of core, and drops out of a sum. NaN is
/// what exists and was not counted, and spoils all that it is part of.
pub(crate) type Value = Option<f64>;

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl Parser<'_> {
    fn take(&mut self, symbols: &[u8]) -> Option<u8> {
        self.rest = self.rest.trim_start();
        let symbol = self.rest.bytes().next().filter(|first| symbols.contains(first))?;
        self.rest = &self.rest[1..];
        Some(symbol)
    }

    fn expect(&mut self, symbol: u8) -> Result<u8, String> {
        self.take(&[symbol]).ok_or_else(|| format!("a `{}` is missing", char::from(symbol)))
    }

    fn chain(
        &mut self,
        symbols: &[u8],
        operand: fn(&mut Self) -> Result<Formula, String>,
    ) -> Result<Formula, String> {
        let (first, mut steps) = (operand(self)?, Vec::new());
        while let Some(symbol) = self.take(symbols) {
            steps.push((symbol, operand(self)?));
        }
        Ok(if steps.is_empty() { first } else { Formula::Chain(first.into(), steps) })
    }

    fn sum(&mut self) -> Result<Formula, String> {
        self.chain(b"+-", |parser| parser.chain(b"*/", Self::nested))
    }

    fn nested(&mut self) -> Result<Formula, String> {
        self.depth += 1;
        if self.depth > DEEPEST {
            return Err(format!("it nests more than {DEEPEST} deep"));
        }
        let operand = self.operand();
        self.depth -= 1;
        operand
    }

    fn operand(&mut self) -> Result<Formula, String> {
        match self.take(b"(-") {
            Some(b'-') => {
                return Ok(Formula::Chain(
                    self.nested()?.into(),
                    vec![(b'*', Formula::Number(-1.0))],
                ));
            }
            Some(_) => return self.sum().and_then(|inner| self.expect(b')').map(|_| inner)),
            None => {}
        }
        let (bytes, is_number) =
            (self.rest.as_bytes(), self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '.'));
        let belongs = |at: usize| match bytes[at] {
            b'+' | b'-' => is_number && bytes[at - 1].eq_ignore_ascii_case(&b'e'),
            byte => byte.is_ascii_alphanumeric() || b"_.:=".contains(&byte),
        };
        let (word, rest) =
            self.rest.split_at((0..bytes.len()).take_while(|&at| belongs(at)).count());
        self.rest = rest;
        match word.to_ascii_lowercase().as_str() {
            "" => Err("a number or a name is missing".into()),
            _ if is_number => word
                .parse()
                .map(Formula::Number)
                .map_err(|_| format!("{} is not a number", raddle_text::quote(word))),
            "time" => Ok(Formula::Seconds),
            "inverseclock" => Ok(Formula::SecondsACycle),
            name @ ("min" | "max") => {
                let (_, first, _, second) =
                    (self.expect(b'(')?, self.sum()?, self.expect(b',')?, self.sum()?);
                self.expect(b')')?;
                Ok(Formula::Chain(
                    first.into(),
                    vec![(if name == "min" { b'<' } else { b'>' }, second)],
                ))
            }
            _ => Ok(Formula::Name(word.into())),
        }
    }
}

impl Formula {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let mut parser = Parser { rest: text, depth: 0 };
        let formula = parser.sum()?;
        match parser.rest.trim() {
            "" => Ok(formula),
            rest => Err(format!("{} is left over", raddle_text::quote(rest))),
        }
    }

    pub(crate) fn with_names<E>(
        self,
        meaning: &mut dyn FnMut(&str) -> Result<Self, E>,
    ) -> Result<Self, E> {
        match self {
            Self::Name(name) => meaning(&name),
            Self::Chain(first, steps) => {
                let first = first.with_names(meaning)?;
                let steps = steps
                    .into_iter()
                    .map(|(symbol, operand)| Ok((symbol, operand.with_names(meaning)?)));
                Ok(Self::Chain(first.into(), steps.collect::<Result<_, E>>()?))
            }
            other => Ok(other),
        }
    }

    pub(crate) fn renumbered(self, numbers: &[usize]) -> Self {
        match self {
            Self::Event(event) => Self::Event(numbers[event]),
            Self::Chain(first, steps) => Self::Chain(
                first.renumbered(numbers).into(),
                steps
                    .into_iter()
                    .map(|(symbol, operand)| (symbol, operand.renumbered(numbers)))
                    .collect(),
            ),
            other => other,
        }
    }

    pub(crate) fn events(&self) -> Vec<usize> {
        match self {
            Self::Event(event) => vec![*event],
            Self::Chain(first, steps) => [&**first]
                .into_iter()
                .chain(steps.iter().map(|step| &step.1))
                .flat_map(Self::events)
                .collect(),
            _ => Vec::new(),
        }
    }

    /// `leaf` gives the value of an event or a time.
    pub(crate) fn value(&self, leaf: &dyn Fn(&Self) -> Value) -> Value {
        let step = |so_far: Value, (symbol, operand): &(u8, Self)| match (
            so_far,
            symbol,
            operand.value(leaf),
        ) {
            (Some(left), _, Some(right)) if left.is_nan() || right.is_nan() => Some(f64::NAN),
            (left, b'+' | b'-', None) => left,
            (left, b'+', Some(right)) => Some(left.unwrap_or(0.0) + right),
            (left, b'-', Some(right)) => Some(left.unwrap_or(0.0) - right),
            (left, b'*', right) => Some(left? * right?),
            (left, b'/', right) => Some(left? / right?),
            (left, b'<', right) => Some(left?.min(right?)),
            (left, _, right) => Some(left?.max(right?)),
        };
        match self {
            Self::Number(number) => Some(*number),
            Self::Chain(first, steps) => steps.iter().fold(first.value(leaf), step),
            _ => leaf(self),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(text: &str) -> Value {
        let leaf = |leaf: &Formula| match leaf {
            Formula::Name(name) if name == "elsewhere" => None,
            Formula::Name(_) => Some(f64::NAN),
            _ => Some(4.0),
        };
        Formula::parse(text).unwrap().value(&leaf)
    }

    #[test]
    fn arithmetic_is_as_in_c() {
        let cases = [
            ("1+2*3", 7.0),
            ("8/4/2", 1.0),
            ("8-4-2", 2.0),
            ("1.E+03*(1+1)/time", 500.0),
            ("2*-3", -6.0),
            ("max(1, 2) - min(3,5e-1)", 1.5),
        ];
        cases
            .into_iter()
            .for_each(|(text, answer)| assert_eq!(value(text), Some(answer), "{text}"));
    }

    #[test]
    fn what_is_absent_drops_out_and_what_is_lost_does_not() {
        assert_eq!(
            [value("2*elsewhere + 3"), value("1e-6*(elsewhere - elsewhere)/time")],
            [Some(3.0), None]
        );
        assert!(
            ["lost + 1", "max(0, lost)", "elsewhere + lost"]
                .iter()
                .all(|text| value(text).unwrap().is_nan())
        );
    }

    #[test]
    fn mistakes_are_refused() {
        for text in ["", "1+", "(1", "1 2", "1x", "é", "max(1)", &"(".repeat(100_000)] {
            assert!(Formula::parse(text).is_err(), "{text}");
        }
    }
}
