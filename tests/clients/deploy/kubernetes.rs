//! The manifests and `allot sync`, against a real API server. It runs no pods.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Background, Ran, eventually, free_port, run};
use crate::{Site, shipped};

struct Cluster<'a> {
    site: &'a Site,
    port: u16,
    api_server: Background,
    _etcd: Background,
}

impl<'a> Cluster<'a> {
    fn start(site: &'a Site) -> Self {
        let [port, client, peer] = [(); 3].map(|()| free_port());
        let [client, peer] = [client, peer].map(|port| format!("http://127.0.0.1:{port}"));
        let _etcd = site.start(&format!(
            "etcd --listen-client-urls={client} --advertise-client-urls={client} --listen-peer-urls={peer} \
             --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"
        ));
        run(site.command("openssl").args(["genrsa", "-out", "accounts.key", "2048"])).ok();
        fs::write(site.path("users.csv"), "secret,admin,1,system:masters\n").unwrap();
        let api_server = site.start(&format!(
            "kube-apiserver --etcd-servers={client} --bind-address=127.0.0.1 --secure-port={port} \
             --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --cert-dir=certs \
             --token-auth-file=users.csv --authorization-mode=RBAC --service-cluster-ip-range=198.51.100.0/24 \
             --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key \
             --service-account-issuer=https://127.0.0.1"
        ));
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": format!("https://127.0.0.1:{port}"), "certificate-authority": "certs/apiserver.crt"}}],
            "users": [{"name": "test", "user": {"token": "secret"}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "fleet"}}],
        });
        fs::write(site.path("kubeconfig"), config.to_string()).unwrap();
        let cluster = Self { site, port, api_server, _etcd };
        eventually("it is ready", || cluster.kubectl("get --raw=/readyz").code == Some(0));
        cluster.kubectl("create namespace fleet").ok();
        cluster
    }

    fn kubectl(&self, arguments: &str) -> Ran {
        run(self.site.command("kubectl").arg("--kubeconfig=kubeconfig").args(arguments.split(' ')))
    }

    fn slice(&self, name: &str, family: &str, endpoints: Value) {
        let slice = json!({
            "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": family, "endpoints": endpoints,
            "metadata": {"name": name, "labels": {"kubernetes.io/service-name": "tsdb"}},
            "ports": [{"name": "write", "port": 4242}, {"name": "metrics", "port": 9100}],
        });
        fs::write(self.site.path("slice.json"), slice.to_string()).unwrap();
        self.kubectl("apply -f slice.json").ok();
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl"]
fn the_manifests_apply_and_their_account_can_sync() {
    let site = Site::new(&[]);
    let mut cluster = Cluster::start(&site);
    cluster.kubectl("label namespace fleet pod-security.kubernetes.io/warn=restricted").ok();
    for folder in ["server", "sync", "probe", "producer"] {
        let apply =
            format!("apply --warnings-as-errors -k {}", shipped(&format!("kubernetes/{folder}")));
        assert!(cluster.kubectl(&apply).ok().lines().all(|line| line.ends_with("created")));
    }

    fs::create_dir(site.path("account")).unwrap();
    fs::copy(site.path("certs/apiserver.crt"), site.path("account/ca.crt")).unwrap();
    fs::write(site.path("account/token"), cluster.kubectl("create token allot-sync").ok()).unwrap();
    let port = cluster.port.to_string();
    let in_a_pod = |service: &str| {
        let mut command = site.sync(&format!("kubernetes:{service}"));
        command.env("KUBERNETES_SERVICE_HOST", "127.0.0.1").env("KUBERNETES_SERVICE_PORT", &port);
        run(command.arg("--service-account=account"))
    };
    eventually("the role counts", || in_a_pod("fleet/tsdb").stderr.contains("has no members"));
    in_a_pod("default/tsdb").exits(1).says("403 Forbidden");

    let pod = |name: &str, address: &str| json!({"addresses": [address], "targetRef": {"kind": "Pod", "name": name}, "zone": "a"});
    let named = json!({"addresses": ["192.0.2.2"], "hostname": "db-1", "zone": "b", "conditions": {"ready": true}});
    let unready = json!({"addresses": ["192.0.2.9"], "conditions": {"ready": false}});
    let ending =
        json!({"addresses": ["192.0.2.8"], "conditions": {"ready": true, "terminating": true}});
    cluster.slice("one", "IPv4", json!([pod("db-0", "192.0.2.1"), named, unready, ending]));
    cluster.slice("backup", "IPv4", json!([pod("job", "192.0.2.6")]));
    cluster.kubectl(r#"patch endpointslice backup --type=merge -p {"ports":null}"#).ok();
    cluster.slice("a-six", "IPv6", json!([pod("db-0", "2001:db8::1"), pod("db-2", "2001:db8::3")]));
    in_a_pod("fleet/tsdb").exits(1).says("its ports are [metrics 9100, write 4242]");
    in_a_pod("fleet/tsdb:write").ok();
    let member = |address, zone| json!({"address": address, "zone": zone});
    let mut expected = json!({
        "db-0": member("192.0.2.1:4242", "a"), "db-1": member("192.0.2.2:4242", "b"), "db-2": member("[2001:db8::3]:4242", "a"),
    });
    assert_eq!(site.consumers(), expected);

    let proxy_port = free_port();
    let _proxy = site.start(&format!("kubectl --kubeconfig=kubeconfig proxy --port={proxy_port}"));
    let by_proxy = || {
        let url = format!("--kubernetes-url=http://127.0.0.1:{proxy_port}");
        run(site.sync("kubernetes:fleet/tsdb:4242").arg(url))
    };
    cluster.slice("one", "IPv4", json!([pod("db-0", "192.0.2.7"), named]));
    eventually("the proxy answers", || by_proxy().code == Some(0));
    expected["db-0"]["address"] = "192.0.2.7:4242".into();
    cluster.api_server.0.kill().and_then(|()| cluster.api_server.0.wait()).unwrap();
    in_a_pod("fleet/tsdb:write").exits(1).says("cannot reach");
    by_proxy().exits(1).says("answered 50");
    assert_eq!(site.consumers(), expected);
}
