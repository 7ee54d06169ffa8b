//! What the input asks for in vain, gathered into one warning.

#[derive(Default)]
pub struct Unmodelled(Vec<String>);

impl Unmodelled {
    pub fn note(&mut self, what: &str) {
        if !self.0.iter().any(|noted| noted == what) {
            self.0.push(what.into());
        }
    }

    pub fn warning(&self) -> Option<String> {
        (!self.0.is_empty())
            .then(|| format!("not modelled, so without effect: {}", self.0.join("; ")))
    }
}
