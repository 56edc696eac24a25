"""A real kube-apiserver with its etcd. `kubelet.py` stands in for its one node."""

import base64
import contextlib
import json
import ssl
import subprocess
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from tests.support.kubelet import Kubelet
from tests.support.programs import free_port, require_program, running, wait_until


@dataclass
class Cluster:
    folder: Path
    url: str

    @property
    def certificate(self):
        return self.folder / "tls.crt"

    def request(self, method, path, body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": "Bearer admin-token", "Content-Type": kind}
        request = urllib.request.Request(self.url + path, body and json.dumps(body).encode(), headers, method=method)
        with urllib.request.urlopen(request, context=ssl.create_default_context(cafile=self.certificate)) as reply:
            return json.load(reply)

    def is_ready(self):
        with contextlib.suppress(OSError):
            return self.request("GET", "/api/v1/namespaces/default")
        return False

    def add_namespace(self, name, rules):
        """In it, the user `airflow` may do what the rules say."""
        self.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        rights, named = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{name}", {"metadata": {"name": "airflow"}}
        self.request("POST", f"{rights}/roles", named | {"rules": rules})
        binding = {"roleRef": {"kind": "Role", "name": "airflow"}, "subjects": [{"kind": "User", "name": "airflow"}]}
        self.request("POST", f"{rights}/rolebindings", named | binding)

    def airflows_config(self):
        authority = base64.b64encode(self.certificate.read_bytes()).decode()
        cluster = {"server": self.url, "certificate-authority-data": authority}
        return _write_config(self.folder / "airflow.config", cluster, {"token": "airflow-token"})


def _write_config(path, cluster, user):
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    path.write_text(json.dumps(config))
    return path


@contextlib.contextmanager
def run_cluster(folder, podman):
    etcd_port, port = free_port(), free_port()
    etcd_url = f"http://127.0.0.1:{etcd_port}"
    cluster = Cluster(folder, f"https://127.0.0.1:{port}")
    key = folder / "tls.key"
    make = [require_program("openssl", apt="openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    make += ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cluster.certificate]
    subprocess.run(make, check=True, capture_output=True)
    (folder / "tokens.csv").write_text("admin-token,admin,1,system:masters\nairflow-token,airflow,2\n")
    kubelet = Kubelet(cluster, podman, key)
    reviewer = {"server": f"{kubelet.url}/tokens", "certificate-authority": str(cluster.certificate)}

    etcd = [require_program("etcd", conda="etcd"), f"--data-dir={folder}/etcd"]
    etcd += [f"--listen-client-urls={etcd_url}", f"--advertise-client-urls={etcd_url}"]
    etcd += [f"--listen-peer-urls=http://127.0.0.1:{free_port()}"]
    options = {
        "etcd-servers": etcd_url,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": port,
        "endpoint-reconciler-type": "none",
        "service-cluster-ip-range": "10.0.0.0/24",
        "tls-cert-file": cluster.certificate,
        "tls-private-key-file": key,
        "service-account-key-file": key,
        "service-account-signing-key-file": key,
        "service-account-issuer": cluster.url,
        "token-auth-file": folder / "tokens.csv",
        "authentication-token-webhook-config-file": _write_config(folder / "reviewer.config", reviewer, {}),
        "authorization-mode": "RBAC",
        "disable-admission-plugins": "ServiceAccount",
    }
    server = [require_program("kube-apiserver", conda="kubernetes-server")]
    server += [f"--{name}={value}" for name, value in options.items()]
    with running(etcd, folder / "etcd.log", port=etcd_port), running(server, folder / "apiserver.log", port=port):
        wait_until(cluster.is_ready, "kube-apiserver")
        with kubelet.running():
            yield cluster, kubelet
