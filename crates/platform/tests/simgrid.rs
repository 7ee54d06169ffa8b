//! SimGrid's platform files and host files.

mod common;

use common::{Run, bandwidths, cluster_xml, xml};

const CAMPUS: &str = include_str!("data/campus.xml");

fn zone(routing: &str, body: &str) -> String {
    let members =
        "<host id='a' speed='1f'/><host id='b' speed='1f'/><link id='l' bandwidth='1GBps'/>";
    xml(&format!("<zone id='z' routing='{routing}'>{members}\n{body}\n</zone>"))
}

#[test]
fn without_a_host_file_ranks_go_round_the_hosts_in_the_order_of_their_names() {
    assert_eq!(Run::on(cluster_xml(12, "")).ranks(5).host_names(), "n0 n1 n10 n11 n2");
    assert_eq!(Run::on(cluster_xml(2, "")).ranks(3).host_names(), "n0 n1 n0");
    assert_eq!(Run::on(cluster_xml(2, "")).ranks(3).per_node(2).host_names(), "n0 n0 n1");
    let lettered = cluster_xml(101, "").replace("suffix=''", "suffix='x'");
    assert_eq!(Run::on(lettered).ranks(4).host_names(), "n0x n100x n10x n11x");
}

#[test]
fn a_host_file_is_unrolled_and_gone_round() {
    let run = || {
        Run::on(cluster_xml(12, ""))
            .hostfile("# rack\r\nn10:2\r\n\r\n n3 \r\nn4:0\r\nn1 slots=2 # new")
    };
    assert_eq!(run().host_names(), "n10 n10 n3 n1 n1");
    assert_eq!(run().ranks(7).host_names(), "n10 n10 n3 n1 n1 n10 n10");
    assert_eq!(run().ranks(3).per_node(1).host_names(), "n10 n3 n1");
    run().per_node(1).fails("hosts: 5 ranks do not fit on 3 nodes of 1 rank");
    run().hostfile("n1\nn01").fails("hosts:2: platform has no host `n01`; its first is `n0`");
    run().hostfile("n1:two").fails("hosts:1: `two` is not a whole number");
    run().hostfile("n1:99999999").fails("hosts:1: the file lists more than the limit");
    run().hostfile("# none").fails("hosts: the file lists no host");
    Run { hostfile: None, ..run() }.fails("give the number of ranks");
}

#[test]
fn other_ways_to_save_and_spell_a_file_give_the_same_platform() {
    let seen = |bytes: Vec<u8>| {
        let cluster = Run::on(bytes).ranks(15).quiet();
        (0..15)
            .map(|host| (cluster.hosts.clone(), bandwidths(&cluster, host, 14 - host)))
            .collect::<Vec<_>>()
    };
    let version_3 = CAMPUS.replace("4.1", "3").replace("zone", "AS").replace("Zone", "AS");
    for bytes in [
        format!("\u{feff}{}", CAMPUS.replace('\n', "\r\n")).into_bytes(),
        format!("\u{feff}{CAMPUS}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [CAMPUS.as_bytes(), b"<!-- Orl\xe9ans -->"].concat(),
        CAMPUS.replace("MBps", " MB/s").replace("SPLITDUPLEX", "split_duplex").into_bytes(),
        version_3.replace("speed", "power").replace("SPLITDUPLEX", "FULLDUPLEX").into_bytes(),
    ] {
        assert_eq!(seen(bytes), seen(CAMPUS.into()));
    }
}

#[test]
fn what_is_not_modelled_is_named_once() {
    let host =
        |id| format!("<host id='{id}' speed='1f' state_file='f'><disk><prop/></disk></host>");
    let (_, warning) =
        Run::on(zone("Full", &(host("c") + &host("d")))).set("plugin:host_energy").warning();
    let named = "traces of speed, bandwidth, latency or failures; disks; the setting plugin";
    assert_eq!(warning, format!("not modelled, so without effect: {named}"));
    Run::on(zone("Vivaldi", "")).fails("platform:2: `Vivaldi` routing is not modelled");
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let route = |ends: &str, link: &str| format!("<route {ends}><link_ctn id='{link}'/></route>");
    let cases = [
        ("<hots id='c'/>".into(), "unknown element `hots`; did you mean `host`?"),
        (
            "<host id='c' sped='1f'/>".into(),
            "unknown <host> attribute `sped`; did you mean `speed`?",
        ),
        ("<host id='c'/>".into(), "<host> needs the attribute `speed`"),
        ("<host id='a' speed='1f'/>".into(), "the name `a` is given twice"),
        ("<host id='c' speed='1f' pstate='1'/>".into(), "speed: it lists no value for pstate 1"),
        ("<link id='m' bandwidth='0'/>".into(), "bandwidth: `0` must be more than zero"),
        (
            "<link id='m' bandwidth='1' sharing_policy='WIFI'/>".into(),
            "WIFI links are not modelled",
        ),
        ("<link_ctn id='l'/>".into(), "<link_ctn> does not belong in <zone>"),
        (
            "<backbone id='m' bandwidth='1'/>".into(),
            "this element belongs in a zone with routing=\"Cluster\"",
        ),
        ("<route src='a' dst='b'/>".into(), "a route needs at least one <link_ctn>"),
        ("oops".into(), "stray text `oops`"),
        ("<router id='r'></host>".into(), "expected `</router>`, but `</host>`"),
        (route("src='a' dst='c'", "l"), "no host or router named `c`"),
        (route("src='a' dst='z'", "l"), "`z` is a zone"),
        (route("src='a' dst='b'", "m"), "no link named `m`"),
        (
            route("src='a' dst='b'", "l") + &route("src='b' dst='a'", "l"),
            "these ends have a route already",
        ),
    ];
    for (body, cause) in cases {
        Run::on(zone("Full", &body)).fails(&format!("platform:3: {cause}"));
    }
    Run::on(CAMPUS.replace("gw_dst=\"z\"", "gw_dst=\"a\""))
        .fails("platform:55: the gateway `a` is not inside `square`");
    Run::on(&CAMPUS[..CAMPUS.find("<host id=\"a\"").unwrap()])
        .fails("platform:16: the file ends inside this <zone>");
    Run::on(CAMPUS.replace("4.1", "5")).fails("platform:3: the platform is of version 5");
    Run::on(CAMPUS.replace("1-3,8", "1-3,2")).fails("platform:5: the name `r2.lab` is given twice");
    Run::on(cluster_xml(5, "topology='TORUS' topo_parameters='3,2'"))
        .fails("platform:2: the topology has 6 hosts");
    Run::on(cluster_xml(4, "topology='FAT_TREE' topo_parameters='2;4;1;1'"))
        .fails("platform:2: topo_parameters: expected");
    Run::on("<topology/>").fails("platform:1: a SimGrid platform starts with <platform>");
}

#[test]
fn clusters_whose_names_meet_are_refused() {
    let cluster = |(prefix, radical, suffix): (&str, &str, &str)| {
        format!(
            "<cluster id='{prefix}-{suffix}' prefix='{prefix}' radical='{radical}' suffix='{suffix}' \
            speed='1f' bw='1Bps' lat='1s'/>"
        )
    };
    let platform = |clusters: [_; 2]| Run::on(zone("Full", &clusters.map(cluster).concat()));
    platform([("n1", "2-5", ""), ("n", "0-99", "")])
        .fails("platform:1: the name `n12` is given twice");
    platform([("n", "1-2", "0"), ("n", "5-15", "")])
        .fails("platform:1: the name `n10` is given twice");
    platform([("n1", "0-20", ""), ("n", "100-109", "")]).quiet();
}

#[test]
fn a_file_past_a_limit_is_refused() {
    let limit = "platform:2: the platform has more than the limit of 16777216 links";
    Run::on(cluster_xml(
        4,
        "topology='FAT_TREE' topo_parameters='2;2,2;99999,4000000000;1,4000000000'",
    ))
    .fails(limit);
    Run::on(cluster_xml(u32::MAX, ""))
        .fails("platform:2: the network has more than the limit of 4194304 hosts");
    let nested: String =
        (0..65).map(|depth| format!("<zone id='{depth}' routing='Full'>")).collect();
    Run::on(xml(&nested)).fails("platform:2: zones are nested past the limit of 64");
    let routers: String = (0..4096).map(|id| format!("<router id='{id}'/>")).collect();
    Run::on(zone("Floyd", &routers)).fails("platform:2: a Floyd zone has a limit of 4096 members");
    let entity =
        format!("<!DOCTYPE platform [<!ENTITY e 'c'>]>{}", zone("Full", "<router id='&e;'/>"));
    Run::on(entity).fails("platform:3: id: ");
}
