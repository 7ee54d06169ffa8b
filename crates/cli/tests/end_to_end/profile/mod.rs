//! The profile of `raddle stat`. Its advice has a test program of its own.

mod launchers;
mod ranks;
mod threads;

use serde_json::Value;

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("{list}"))
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value}"))
}

/// The region or the call of a profile that is on this line.
#[track_caller]
fn on_line<'a>(result: &'a Value, list: &str, line: u64) -> &'a Value {
    items(&result["profile"][list])
        .iter()
        .find(|item| item["source"]["line"] == line)
        .unwrap_or_else(|| panic!("no line {line} in {}", result["profile"]))
}
