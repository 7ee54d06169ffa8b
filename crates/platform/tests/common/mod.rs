//! Loading platforms from text, and looking at their routes.

// Each test binary uses a part.
#![allow(dead_code)]

use std::cell::RefCell;

use raddle_platform::{Cluster, Fabric, HostId, LinkId, Request, load};

#[derive(Clone, Default)]
pub struct Run {
    pub platform: Vec<u8>,
    pub hostfile: Option<Vec<u8>>,
    pub ranks: Option<u32>,
    pub ranks_per_node: Option<u32>,
    pub settings: Vec<String>,
}

impl Run {
    pub fn on(platform: impl AsRef<[u8]>) -> Self {
        Self { platform: platform.as_ref().into(), ranks: Some(1), ..Self::default() }
    }

    pub fn ranks(self, ranks: u32) -> Self {
        Self { ranks: Some(ranks), ..self }
    }

    pub fn per_node(self, ranks: u32) -> Self {
        Self { ranks_per_node: Some(ranks), ..self }
    }

    pub fn hostfile(self, text: impl AsRef<[u8]>) -> Self {
        Self { hostfile: Some(text.as_ref().into()), ranks: None, ..self }
    }

    pub fn set(mut self, setting: &str) -> Self {
        self.settings.push(setting.into());
        self
    }

    /// The files are called `platform` and `hosts` in messages.
    fn load(&self) -> Result<(Cluster, Vec<String>), String> {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, bytes: &[u8]| {
            let path = folder.path().join(name);
            std::fs::write(&path, bytes).unwrap();
            path
        };
        let platform = write("platform", &self.platform);
        let hostfile = self.hostfile.as_ref().map(|bytes| write("hosts", bytes));
        let request = Request {
            platform: Some(platform.as_os_str()),
            hostfile: hostfile.as_deref(),
            ranks: self.ranks,
            ranks_per_node: self.ranks_per_node,
            threads: None,
            settings: &self.settings,
        };
        let warnings = RefCell::new(Vec::new());
        let cluster = load(&request, |warning| warnings.borrow_mut().push(warning));
        let prefix = format!("{}/", folder.path().display());
        Ok((cluster.map_err(|error| error.replace(&prefix, ""))?, warnings.take()))
    }

    pub fn quiet(&self) -> Cluster {
        let (cluster, warnings) = self.load().unwrap();
        assert_eq!(warnings, [""; 0]);
        cluster
    }

    pub fn warning(&self) -> (Cluster, String) {
        let (cluster, warnings) = self.load().unwrap();
        assert_eq!(warnings.len(), 1);
        (cluster, warnings.concat())
    }

    #[track_caller]
    pub fn fails(&self, start: &str) {
        let error = self.load().err().unwrap_or_default();
        assert!(error.starts_with(start), "`{error}` does not start with `{start}`");
    }

    pub fn host_names(&self) -> String {
        let Cluster { platform, hosts, .. } = self.quiet();
        hosts.iter().map(|&host| platform.host_name(host)).collect::<Vec<_>>().join(" ")
    }
}

pub fn xml(body: &str) -> String {
    format!("<platform version='4.1'>\n{body}\n</platform>")
}

pub fn cluster_xml(hosts: u32, attributes: &str) -> String {
    let last = hosts - 1;
    xml(&format!(
        "<cluster id='c' prefix='n' suffix='' radical='0-{last}' speed='1Gf' bw='1GBps' lat='1us' {attributes}/>"
    ))
}

pub fn route(cluster: &Cluster, from: HostId, to: HostId) -> Vec<LinkId> {
    let mut links = Vec::new();
    assert_eq!(cluster.platform.route(from, to, &mut links), !links.is_empty());
    links
}

pub fn bandwidths(cluster: &Cluster, from: HostId, to: HostId) -> Vec<f64> {
    let links = cluster.platform.links();
    route(cluster, from, to).iter().map(|&link| links[link as usize].bandwidth).collect()
}
