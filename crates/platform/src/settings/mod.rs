//! SMPI's settings, from `--cfg=` and from a platform's `<config>`.

mod names;
mod smpi;

pub use smpi::NetworkModel;

use crate::units::{Quantity, boolean, factor, number, parse_speed};
use crate::unmodelled::Unmodelled;
use crate::{Cluster, Costs, Link};
use names::Role;
use raddle_text::{is_same_word, quote};

struct Setting {
    name: &'static str,
    role: Role,
    value: String,
    /// `FILE:LINE` or the option, to start a message.
    origin: String,
}

impl Setting {
    fn new(name: &str, value: &str, origin: String) -> Result<Self, String> {
        match names::look_up(name.trim())? {
            (name, Role::Refused(reason)) => Err(format!("{name} is not supported: {reason}")),
            (name, role) => Ok(Self { name, role, value: value.trim().into(), origin }),
        }
    }

    fn blame(&self, cause: String) -> String {
        format!("{}{}: {cause}", self.origin, self.name)
    }
}

/// One for each name.
#[derive(Default)]
pub struct Settings(Vec<Setting>);

impl Settings {
    /// Like smpirun, takes several settings in one option, and lets a later one win.
    pub fn add_option(&mut self, option: &str) -> Result<(), String> {
        for pair in option.split([' ', '\t', '\n', ',']).filter(|pair| !pair.is_empty()) {
            let setting = match pair.split_once(':') {
                Some((name, value)) => Setting::new(name, value, "--cfg=".into()),
                None => Err(format!("{} is not `name:value`", quote(pair))),
            };
            let setting = setting.map_err(|cause| format!("--cfg: {cause}"))?;
            self.0.retain(|earlier| earlier.name != setting.name);
            self.0.push(setting);
        }
        Ok(())
    }

    /// Yields to the command line, and to what the file has set already.
    pub fn add_from_file(
        &mut self,
        (name, value): (&str, &str),
        origin: impl FnOnce() -> String,
        unmodelled: &mut Unmodelled,
    ) -> Result<(), String> {
        let setting = Setting::new(name, value, String::new())?;
        match setting.name {
            name if self.find(name).is_some() => {}
            "network/model" if !is_same_word(value, "SMPI") => {
                unmodelled.note("network/model in <config> (as with smpirun, only --cfg sets it)");
            }
            _ => self.0.push(Setting { origin: origin(), ..setting }),
        }
        Ok(())
    }

    fn find(&self, name: &str) -> Option<&Setting> {
        self.0.iter().find(|setting| setting.name == name)
    }

    fn parse<T>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        let parse = |setting: &Setting| parse(&setting.value).map_err(|cause| setting.blame(cause));
        self.find(name).map(parse).transpose()
    }

    /// The link from a host to itself, where the platform gives none.
    pub fn loopback(&self) -> Result<Link, String> {
        let bandwidth =
            self.parse("network/loopback-bw", |text| Quantity::Bandwidth.parse_positive(text))?;
        let latency = self.parse("network/loopback-lat", |text| Quantity::Time.parse(text))?;
        Ok(Link::unshared(bandwidth.unwrap_or(10e9), latency.unwrap_or(0.0)))
    }

    pub fn apply(
        &self,
        cluster: &mut Cluster,
        is_xml: bool,
        unmodelled: &mut Unmodelled,
    ) -> Result<(), String> {
        let chosen = self.parse("network/model", NetworkModel::parse)?;
        if let Some(network) = chosen {
            cluster.model = network.model();
        }
        let network = chosen.or(is_xml.then_some(NetworkModel::Smpi));
        for setting in &self.0 {
            let Setting { name, value, .. } = setting;
            match setting.role {
                Role::Algorithm => {
                    let collective = name.trim_start_matches("smpi/");
                    cluster.algorithms.push((collective.into(), value.clone()));
                }
                Role::Unmodelled(harmless)
                    if !harmless.iter().any(|word| value.eq_ignore_ascii_case(word)) =>
                {
                    unmodelled.note(&format!("the setting {}", name.trim_end_matches('/')));
                }
                Role::Modelled => match obstacle(setting, network, is_xml) {
                    Some(reason) => unmodelled.note(&format!("the setting {name} ({reason})")),
                    None => set(setting, cluster).map_err(|cause| setting.blame(cause))?,
                },
                _ => {}
            }
        }
        cluster.model.costs.iter_mut().try_for_each(|costs| self.order_thresholds(costs))
    }

    /// An eager message is always detached.
    fn order_thresholds(&self, costs: &mut Costs) -> Result<(), String> {
        match self.find("smpi/async-small-thresh") {
            Some(setting) if costs.eager_below > costs.detached_below => {
                Err(setting.blame(format!(
                    "it must not exceed smpi/send-is-detached-thresh, which is {}",
                    costs.detached_below
                )))
            }
            _ => {
                costs.eager_below = costs.eager_below.min(costs.detached_below);
                Ok(())
            }
        }
    }
}

/// Why a setting has no effect in this run.
fn obstacle(
    setting: &Setting,
    network: Option<NetworkModel>,
    is_xml: bool,
) -> Option<&'static str> {
    use NetworkModel::{Cm02, Lv08, Smpi};
    match (setting.name, network) {
        ("network/latency-factor" | "network/bandwidth-factor", Some(Smpi)) => {
            Some("the SMPI model takes smpi/lat-factor and smpi/bw-factor")
        }
        ("smpi/lat-factor" | "smpi/bw-factor", Some(Lv08 | Cm02)) => {
            Some("this model takes network/latency-factor and network/bandwidth-factor")
        }
        ("network/loopback-bw" | "network/loopback-lat", _) if !is_xml => {
            Some("a TOML platform has this under [nodes]")
        }
        ("smpi/cpu-threshold", _) if setting.value.parse().is_ok_and(|time: f64| time > 0.0) => {
            Some("all computation counts")
        }
        _ => None,
    }
}

fn set(Setting { name, value, .. }: &Setting, cluster: &mut Cluster) -> Result<(), String> {
    let model = &mut cluster.model;
    let (time, size) = (|| Quantity::Time.parse(value), || Quantity::Size.parse(value));
    match *name {
        "network/TCP-gamma" => model.tcp_gamma = Some(size()?).filter(|&window| window > 0.0),
        "network/crosstraffic" => {
            model.cross_traffic = if boolean(value)? { smpi::CROSS_TRAFFIC } else { 0.0 }
        }
        "network/weight-S" => model.weight_s = Some(number(value)?),
        "smpi/wtime" => model.clock_step = time()?,
        "smpi/test" => model.test_step = time()?,
        "smpi/iprobe" => model.probe_step = time()?,
        "smpi/host-speed" => cluster.own_speed = Some(parse_speed(value)?),
        "smpi/simulate-computation" => {
            cluster.measures_computation =
                Some(boolean(value)? && cluster.measures_computation != Some(false));
        }
        // A negative threshold stands for an endless one.
        "smpi/cpu-threshold" if number(value.trim_start_matches('-'))? > 0.0 => {
            cluster.measures_computation = Some(false);
        }
        _ => model.costs.iter_mut().try_for_each(|costs| set_cost(name, value, costs))?,
    }
    Ok(())
}

fn set_cost(name: &str, value: &str, costs: &mut Costs) -> Result<(), String> {
    match name {
        "network/latency-factor" | "smpi/lat-factor" => {
            costs.latency_factor = smpi::factors(value, number)?
        }
        "network/bandwidth-factor" | "smpi/bw-factor" => {
            costs.bandwidth_factor = smpi::factors(value, factor)?
        }
        "smpi/os" => costs.send_overhead = smpi::overheads(value)?,
        "smpi/ois" => costs.isend_overhead = smpi::overheads(value)?,
        "smpi/or" => costs.receive_overhead = smpi::overheads(value)?,
        "smpi/async-small-thresh" => costs.eager_below = Quantity::Size.parse(value)? as u64,
        "smpi/send-is-detached-thresh" => {
            costs.detached_below = Quantity::Size.parse(value)? as u64
        }
        _ => {}
    }
    Ok(())
}
