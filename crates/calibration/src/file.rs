//! Writing fitted paths into a platform file, and leaving the rest of it as it is.

use raddle_platform::{INSIDE_TOTAL_BANDWIDTH, Overhead, Path};
use raddle_text::Text;
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, value};

use crate::Calibration;
use crate::fit::{Fit, Range};
use crate::table::title;

const UNMEASURED: &str = r#"# Made by `raddle bench network`. Set `count` to the number of nodes.
version = 1

# Inside a node: NOT MEASURED, so these are raddle's defaults. Run it on two ranks of one node.
[nodes]
count = 1

# Between nodes: NOT MEASURED, so these are raddle's defaults. Run it on two nodes.
[network]
shape = "flat"
bandwidth = "200 Gb/s"
latency = "400 ns"
"#;
/// A route through one switch has two.
const CABLES: f64 = 2.0;

pub struct Node {
    pub cores: u32,
    /// The name of its machine file, beside the platform's.
    pub file: Option<String>,
}

pub struct PlatformFile(DocumentMut);

impl Default for PlatformFile {
    fn default() -> Self {
        Self(UNMEASURED.parse().expect("it is TOML"))
    }
}

impl PlatformFile {
    /// Only a sound platform is taken up, so that no other file is changed by mistake.
    pub fn read(path: &std::path::Path) -> Result<Self, String> {
        let text = Text::read_even_if_empty(path)?;
        if text.content.trim().is_empty() {
            return Ok(Self::default());
        }
        raddle_platform::check_toml(&text)?;
        text.content.parse().map(Self).map_err(|error| format!("{}: {error}", text.name))
    }

    /// The machine that the file names.
    pub fn machine(&self) -> Option<&str> {
        self.0.get("nodes")?.get("machine")?.as_str()
    }

    /// What the file already says of its nodes stays, unless it has fewer than were seen.
    pub fn describe_nodes(&mut self, node: &Node, seen: usize) {
        let nodes = table_in(&mut self.0, "nodes");
        if nodes.get("count").and_then(Item::as_integer).is_some_and(|count| count < seen as i64) {
            nodes["count"] = value(seen as i64);
        }
        if !nodes.contains_key("machine") && !nodes.contains_key("ranks") {
            match &node.file {
                Some(file) => nodes["machine"] = value(file),
                None => nodes["ranks"] = value(i64::from(node.cores)),
            }
        }
    }

    pub fn set(&mut self, calibration: &Calibration, node: &Node) {
        let Calibration { path, library, fit, .. } = calibration;
        let (name, cables) = match path {
            Path::Node => ("nodes", 1.0),
            Path::Network => ("network", CABLES),
        };
        let links = table_in(&mut self.0, name);
        links["latency"] = time(fit.latency / cables);
        links["bandwidth"] = rate(fit.bandwidth);
        let mut comment = format!("\n# {}: measured through {library}.\n", title(*path));
        comment += match path {
            Path::Node => {
                let total = (f64::from(node.cores) * fit.bandwidth).min(INSIDE_TOTAL_BANDWIDTH);
                links["total_bandwidth"] = rate(total.max(2.0 * fit.bandwidth));
                "# `total_bandwidth` is an estimate: each core copies one message at a time.\n"
            }
            Path::Network => {
                "# The shape is assumed. Each of a route's two cables has half the latency.\n"
            }
        };
        let old = links.decor().prefix().and_then(|old| old.as_str()).unwrap_or_default();
        let is_ours = |line: &str| {
            line.is_empty()
                || line.starts_with(&format!("# {}:", title(*path)))
                || comment.lines().any(|ours| ours == line)
        };
        let users: String =
            old.lines().filter(|line| !is_ours(line)).map(|line| format!("\n{line}")).collect();
        links.decor_mut().set_prefix(users + &comment);

        // Without a model of its own, a node would take the network's.
        let nodes_model = table_in(table_in(&mut self.0, "nodes"), "model");
        let model = if *path == Path::Node { nodes_model } else { table_in(&mut self.0, "model") };
        model["eager_limit"] = value(fit.eager_limit as i64);
        model["in_order"] = value(true);
        let ranges = fit.ranges.iter().map(|range| range_table(range, fit));
        model["sizes"] = Item::ArrayOfTables(ArrayOfTables::from_iter(ranges));
    }

    pub fn text(&self) -> String {
        self.0.to_string()
    }
}

fn table_in<'a>(parent: &'a mut Table, name: &str) -> &'a mut Table {
    let item = parent.entry(name).or_insert(Item::Table(Table::new()));
    if !item.is_table() {
        *item = Item::Table(std::mem::take(item).into_table().unwrap_or_default());
    }
    let table = item.as_table_mut().expect("it has just been made one");
    table.set_implicit(false);
    table
}

fn range_table(range: &Range, fit: &Fit) -> Table {
    let mut table = Table::new();
    table["from"] = value(range.from as i64);
    // A factor must be above zero.
    table["latency_factor"] = value(rounded((range.wire.seconds / fit.latency).max(1e-3)));
    table["bandwidth_factor"] = value(rounded(1.0 / (range.wire.seconds_per_byte * fit.bandwidth)));
    let overheads =
        [("send", range.send), ("receive", range.receive), ("exchange", range.exchange)];
    for (name, Overhead { seconds, seconds_per_byte }) in overheads {
        table[&format!("{name}_overhead")] = time(seconds);
        table[&format!("{name}_overhead_per_byte")] = time(seconds_per_byte);
    }
    table
}

fn rounded(number: f64) -> f64 {
    format!("{number:.3e}").parse().expect("it is a number")
}

fn time(seconds: f64) -> Item {
    let (scale, unit) = if seconds < 1e-6 { (1e9, "ns") } else { (1e6, "us") };
    // Less than this is what rounding leaves of nothing.
    let seconds = if seconds < 1e-18 { 0.0 } else { seconds };
    value(format!("{} {unit}", rounded(seconds * scale)))
}

fn rate(bytes_a_second: f64) -> Item {
    value(format!("{} MB/s", rounded(bytes_a_second / 1e6)))
}

#[cfg(test)]
mod tests {
    use raddle_platform::{Cluster, Fabric, Request, load};

    use super::*;
    use crate::fit::tests::{assert_near, fit_to, known};
    use crate::survey::{Point, Survey};

    /// Adds a path that is so many times slower than the known one.
    fn add(file: &std::path::Path, path: Path, slowness: f64) -> Cluster {
        let fit = fit_to(|bytes| {
            let point = known(bytes);
            let [ping_pong, exchange] = [point.ping_pong, point.exchange].map(|it| it * slowness);
            Point { ping_pong, exchange, ..point }
        });
        let survey = Survey { eager_limit: fit.eager_limit, points: Vec::new() };
        let (mut platform, node) =
            (PlatformFile::read(file).unwrap(), Node { cores: 4, file: None });
        platform.describe_nodes(&node, 2);
        platform.set(&Calibration { path, library: "an MPI".into(), survey, fit }, &node);
        std::fs::write(file, platform.text()).unwrap();
        let request =
            Request { platform: Some(file.as_os_str()), ranks: Some(8), ..Request::default() };
        load(&request, |warning| panic!("{warning}")).unwrap()
    }

    /// From host 0, by the model's definition.
    fn exchange(cluster: &Cluster, to: u32, bytes: u64) -> f64 {
        let (costs, mut route) = (cluster.model.on(Path::between(0, to)), Vec::new());
        cluster.platform.route(0, to, &mut route);
        let links = route.iter().map(|&link| cluster.platform.links()[link as usize]);
        let bandwidth = links.clone().map(|link| link.bandwidth).fold(f64::INFINITY, f64::min);
        let overheads = [&costs.send_overhead, &costs.receive_overhead];
        let overheads = overheads.into_iter().chain(&costs.exchange_overhead);
        links.map(|link| link.latency).sum::<f64>() * costs.latency_factor.at(bytes)
            + bytes as f64 / (bandwidth * costs.bandwidth_factor.at(bytes))
            + overheads.map(|overhead| overhead.at(bytes).of(bytes)).sum::<f64>()
    }

    #[test]
    fn each_path_reads_back_as_it_was_measured_and_leaves_the_other_alone() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let node_before = add(file.path(), Path::Network, 3.0).model.on(Path::Node).clone();
        assert_eq!((node_before.eager_below, node_before.exchange_overhead), (16_385, None));
        add(file.path(), Path::Node, 1.0);
        let cluster = add(file.path(), Path::Network, 10.0);
        for bytes in [8, 700, 5000, 5001, 100_000, 1 << 26] {
            assert_near(exchange(&cluster, 0, bytes), known(bytes).exchange);
            assert_near(exchange(&cluster, 1, bytes), 10.0 * known(bytes).exchange);
        }
    }

    #[test]
    fn a_users_own_keys_and_comments_stay() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let own = "model = { clock_step = '1 us' }\n# Ours\n#\n[nodes]\ncount = 9\nranks = 1\n";
        std::fs::write(&file, own).unwrap();
        add(file.path(), Path::Network, 1.0);
        let cluster = add(file.path(), Path::Node, 1.0);
        assert_eq!((cluster.platform.host_count(), cluster.model.clock_step), (9, 1e-6));
        assert!(std::fs::read_to_string(&file).unwrap().contains("# Ours\n#\n"));
    }
}
