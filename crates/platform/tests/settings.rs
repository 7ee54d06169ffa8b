//! SMPI's model and its settings.

mod common;

use common::{Run, bandwidths, cluster_xml, xml};
use raddle_platform::Path;

fn run() -> Run {
    Run::on(cluster_xml(2, ""))
}

fn configured(props: &[(&str, &str)]) -> Run {
    let props: String =
        props.iter().map(|(id, value)| format!("<prop id='{id}' value='{value}'/>")).collect();
    Run::on(xml(&format!(
        "<config>{props}</config><zone id='z' routing='Full'><host id='a' speed='1f'/></zone>"
    )))
}

#[test]
fn a_factor_holds_above_its_size() {
    let model = run().quiet().model;
    assert_eq!(
        [0, 1, 257, 258].map(|size| model.on(Path::Network).latency_factor.at(size)),
        [1.0, 2.01467, 2.01467, 1.95341]
    );
    assert_eq!(
        [65_472, 65_473].map(|size| model.on(Path::Network).bandwidth_factor.at(size)),
        [0.697866, 0.940694]
    );
    let model = run().set("smpi/lat-factor:100:3;10:2").quiet().model;
    assert_eq!(
        [10, 11, 100, 101].map(|size| model.on(Path::Network).latency_factor.at(size)),
        [1.0, 2.0, 2.0, 3.0]
    );
}

#[test]
fn the_first_overhead_also_holds_below_its_size() {
    let model = run().set("smpi/os:100:3:0;10:1us:1e-9").set("smpi/or:0:0:0:0:0").quiet().model;
    assert_eq!(
        [0, 100, 101].map(|size| model.on(Path::Network).send_overhead.at(size).seconds),
        [1e-6, 1e-6, 3.0]
    );
    assert_eq!(model.on(Path::Network).send_overhead.at(0).seconds_per_byte, 1e-9);
    assert_eq!(model.on(Path::Network).isend_overhead.at(0).seconds, 0.0);
}

#[test]
fn a_model_is_chosen_before_its_parameters_are_set() {
    let model = run()
        .set("network/bandwidth-factor:0.5,network/model:LV08")
        .set("network/TCP_gamma:0")
        .quiet()
        .model;
    assert_eq!(
        (
            model.on(Path::Network).latency_factor.at(9),
            model.on(Path::Network).bandwidth_factor.at(9)
        ),
        (13.01, 0.5)
    );
    assert_eq!((model.weight_s, model.tcp_gamma), (Some(20537.0), None));
    let (cluster, warning) = run().set("network/latency-factor:1").warning();
    assert!(warning.contains("smpi/lat-factor"));
    assert_eq!(cluster.model, run().quiet().model);
}

#[test]
fn the_command_line_wins_over_the_file() {
    let file =
        configured(&[("smpi/wtime", "1"), ("smpi/test", "2"), ("network/loopback-bw", "5e9")]);
    let cluster = file.set("smpi/wtime:3").set("smpi/wtime:4").quiet();
    assert_eq!((cluster.model.clock_step, cluster.model.test_step), (4.0, 2.0));
    assert_eq!(bandwidths(&cluster, 0, 0), [5e9]);
    let (cluster, warning) = configured(&[("network/model", "CM02")]).warning();
    assert!(warning.contains("only --cfg sets it"));
    assert_eq!(cluster.model.weight_s, Some(8775.0));
}

#[test]
fn settings_for_the_engine_are_handed_on() {
    let machinery = "contexts/stack-size:128 smpi/privatization:no surf/precision:1e-9 smpi/coll-selector:mpich";
    let cluster = run().set(machinery).set("smpi/host-speed:2Gf smpi/bcast:binomial_tree").quiet();
    assert_eq!((cluster.own_speed, cluster.measures_computation), (Some(2e9), None));
    assert_eq!(cluster.algorithms, [("bcast".into(), "binomial_tree".into())]);
    for off in
        ["smpi/simulate-computation:no", "smpi/cpu-threshold:-1,smpi/simulate-computation:yes"]
    {
        assert_eq!(run().set(off).quiet().measures_computation, Some(false));
    }
}

#[test]
fn a_bad_setting_is_an_error() {
    let cases = [
        ("smpi/wtim:0", "--cfg: unknown setting `smpi/wtim`; did you mean `smpi/wtime`?"),
        ("smpi/wtime", "--cfg: `smpi/wtime` is not `name:value`"),
        ("smpi/np:4", "--cfg: smpi/np is not supported: use -n"),
        ("network/model:ns-3", "--cfg=network/model: `ns-3` is not modelled"),
        ("smpi/bw-factor:0:0", "--cfg=smpi/bw-factor: `0` must be more than zero"),
        ("smpi/async-small-thresh:65537", "--cfg=smpi/async-small-thresh: it must not exceed"),
    ];
    for (setting, start) in cases {
        run().set(setting).fails(start);
    }
    configured(&[("smpi/test", "soon")]).fails("platform:2: smpi/test: `soon` is not a time");
    configured(&[("colour", "red")]).fails("platform:2: unknown setting `colour`");
}
