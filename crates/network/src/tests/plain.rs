//! The model by its definition: progressive filling from scratch after every event.

use raddle_platform::{Model, Path};

use super::{Message, Table};

struct Flow {
    message: usize,
    start: f64,
    /// Bytes, over the bandwidth factor.
    left: f64,
    weight: f64,
    most_rate: f64,
    /// Of each link.
    shares: Vec<f64>,
}

fn flow(fabric: &Table, model: &Model, index: usize, message: &Message) -> Flow {
    let there = &fabric.routes[&(message.from, message.to)];
    let back = &fabric.routes[&(message.to, message.from)];
    let links = || there.iter().map(|&link| fabric.links[link as usize]);
    let latency: f64 = links().map(|link| link.latency).sum();
    let penalty = match model.weight_s {
        Some(weight_s) if latency > 0.0 => {
            latency + links().map(|link| weight_s / link.bandwidth).sum::<f64>()
        }
        _ => 1.0,
    };
    let mut most_rate = model
        .tcp_gamma
        .filter(|_| latency > 0.0)
        .map_or(f64::INFINITY, |gamma| gamma / (2.0 * latency));
    let mut shares = vec![0.0; fabric.links.len()];
    for (route, share) in [(there, 1.0), (back, model.cross_traffic)] {
        for &id in route {
            match fabric.links[id as usize] {
                link if link.is_shared => shares[id as usize] += share,
                link => most_rate = most_rate.min(link.bandwidth / share),
            }
        }
    }
    let bytes = message.bytes + model.envelope_bytes;
    Flow {
        message: index,
        start: message.time
            + latency * model.on(Path::between(message.from, message.to)).latency_factor.at(bytes),
        left: bytes as f64
            / model.on(Path::between(message.from, message.to)).bandwidth_factor.at(bytes),
        weight: 1.0 / penalty,
        most_rate,
        shares,
    }
}

fn rates(fabric: &Table, flows: &[Flow]) -> Vec<f64> {
    let mut rates: Vec<Option<f64>> = vec![None; flows.len()];
    while rates.contains(&None) {
        let fills_at = |link: usize| {
            let (mut room, mut weight) = (fabric.links[link].bandwidth, 0.0);
            for (flow, rate) in flows.iter().zip(&rates).filter(|(flow, _)| flow.shares[link] > 0.0)
            {
                match rate {
                    Some(rate) => room -= flow.shares[link] * rate,
                    None => weight += flow.shares[link] * flow.weight,
                }
            }
            room / weight
        };
        let fills: Vec<f64> = (0..fabric.links.len()).map(fills_at).collect();
        let stop = |flow: &Flow| {
            let links = fills.iter().zip(&flow.shares).filter(|(_, share)| **share > 0.0);
            links.fold(flow.most_rate / flow.weight, |stop, (fill, _)| stop.min(*fill))
        };
        let rising: Vec<_> =
            flows.iter().zip(&mut rates).filter(|(_, rate)| rate.is_none()).collect();
        let level = rising.iter().map(|(flow, _)| stop(flow)).fold(f64::INFINITY, f64::min);
        for (flow, rate) in rising.into_iter().filter(|(flow, _)| stop(flow) == level) {
            *rate = Some(level * flow.weight);
        }
    }
    rates.into_iter().flatten().collect()
}

pub fn arrivals(fabric: &Table, model: &Model, messages: &[Message]) -> Vec<f64> {
    let mut waiting: Vec<Flow> = messages
        .iter()
        .enumerate()
        .map(|(index, message)| flow(fabric, model, index, message))
        .collect();
    let (mut now, mut flows, mut arrivals) = (0.0, Vec::new(), vec![0.0; messages.len()]);
    while !(waiting.is_empty() && flows.is_empty()) {
        let rates = rates(fabric, &flows);
        let ends: Vec<f64> =
            flows.iter().zip(&rates).map(|(flow, rate)| now + flow.left / rate).collect();
        let next = waiting
            .iter()
            .map(|flow| flow.start)
            .chain(ends.iter().copied())
            .fold(f64::INFINITY, f64::min);
        let mut progress = ends.iter().zip(&rates);
        flows.retain_mut(|flow| {
            let (&end, rate) = progress.next().unwrap();
            flow.left = (end - next) * rate;
            arrivals[flow.message] = end;
            end > next
        });
        now = next;
        flows.extend(waiting.extract_if(.., |flow| flow.start <= now));
    }
    arrivals
}
