//! Measured times beside the fitted model's.

use raddle_platform::Path;
use raddle_text::words::{duration, percent, three_digits, whole};

use crate::Calibration;

const HEADINGS: [&str; 9] =
    ["Bytes", "Ping-pong", "Spread", "Fitted", "Exchange", "Fitted", "Stream", "Send", "Receive"];

pub fn table(calibration: &Calibration) -> String {
    let Calibration { path, library, survey, fit } = calibration;
    let mut rows = vec![HEADINGS.map(String::from)];
    for point in &survey.points {
        let [alone, exchange] = fit.predict(point.bytes).map(duration);
        let [send, receive] = point.overheads.map_or_default(|both| both.map(duration));
        rows.push([
            whole(point.bytes),
            duration(point.ping_pong),
            percent(point.spread),
            alone,
            duration(point.exchange),
            exchange,
            duration(point.stream),
            send,
            receive,
        ]);
    }
    let lines = rows.iter().map(|row| {
        let cells: String = row.iter().map(|cell| format!("{cell:>11}")).collect();
        format!("{}\n", cells.trim_end())
    });
    format!(
        "{}, through {library}: {} a message, up to {} MB/s, eager up to {} bytes\n{}",
        title(*path),
        duration(fit.predict(0)[0]),
        three_digits(fit.bandwidth / 1e6),
        whole(fit.eager_limit),
        lines.collect::<String>()
    )
}

pub(crate) fn title(path: Path) -> &'static str {
    match path {
        Path::Node => "Inside a node",
        Path::Network => "Between nodes",
    }
}
