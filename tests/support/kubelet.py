"""Stands in for the scheduler and a kubelet: it runs each pod's own specification with podman, and serves its logs.

It also answers the two questions that EKS adds: where a cluster is, and whose a token is.
"""

import base64
import contextlib
import json
import re
import ssl
import subprocess
import threading
import time
from datetime import datetime, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.parse import parse_qs, urlsplit

NODE = "node"


def _now(timespec="seconds"):
    return datetime.now(timezone.utc).isoformat(timespec=timespec).replace("+00:00", "Z")


class Log:
    def __init__(self):
        self.lines = []
        self.has_ended = False


class Kubelet:
    def __init__(self, cluster, podman, key):
        self.cluster, self.podman = cluster, podman
        self.pods = {}
        """Each that was ever run, by its name."""
        self.logs = {}
        self._stopping = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.kubelet = self
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(cluster.certificate, key)
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self._server.server_port}"

    @contextlib.contextmanager
    def running(self):
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self._server.server_port}},
        }
        self.cluster.request("POST", "/api/v1/nodes", {"metadata": {"name": NODE}, "status": status})
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        watcher = threading.Thread(target=self._watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            self._stopping.set()
            watcher.join()
            self._server.shutdown()

    def _watch(self):
        while not self._stopping.wait(0.5):
            for pod in self.cluster.request("GET", "/api/v1/pods")["items"]:
                if pod["metadata"]["name"] not in self.pods:
                    self.pods[pod["metadata"]["name"]] = pod
                    threading.Thread(target=self._run, args=[pod], daemon=True).start()

    def _run(self, pod):
        name, (container,) = pod["metadata"]["name"], pod["spec"]["containers"]
        path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{name}"
        folder = self.cluster.folder / "pods" / name
        folder.mkdir(parents=True)
        message = folder / "termination-log"
        message.touch()
        message.chmod(0o666)
        log = self.logs[name] = Log()

        def tell(phase, state):
            status = {"name": container["name"], "image": container["image"], "imageID": "", "state": state}
            status |= {"ready": phase == "Running", "restartCount": 0}
            with contextlib.suppress(HTTPError):  # it was deleted
                self.cluster.request(
                    "PATCH", f"{path}/status", {"status": {"phase": phase, "containerStatuses": [status]}}
                )

        self.cluster.request("POST", f"{path}/binding", {"metadata": {"name": name}, "target": {"name": NODE}})
        options = [f"--volume={message}:{container['terminationMessagePath']}", *self._options(pod, container, folder)]
        command = [*self.podman.command, "run", "--rm", "--pull=never", *options]
        started = _now()
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, env=self.podman.environment, **streams) as process:
            tell("Running", {"running": {"startedAt": started}})
            for line in process.stdout:
                log.lines.append((_now("microseconds"), line))
        ended = {"exitCode": process.returncode, "startedAt": started, "finishedAt": _now()}
        ended |= {"message": message.read_text(), "reason": "Error" if process.returncode else "Completed"}
        tell("Failed" if process.returncode else "Succeeded", {"terminated": ended})
        log.has_ended = True

    def _options(self, pod, container, folder):
        variables = {}
        for variable in container.get("env", ()):
            variables[variable["name"]] = _expanded(variable.get("value", ""), variables)
        options = [f"--env={name}={value}" for name, value in variables.items()]
        volumes = {volume["name"]: volume for volume in pod["spec"].get("volumes", ())}
        for mount in container.get("volumeMounts", ()):
            source = self._source(volumes[mount["name"]], pod["metadata"]["namespace"], folder / mount["name"])
            options.append(f"--volume={source}:{mount['mountPath']}:{'ro' if mount.get('readOnly') else 'rw'}")
        security = pod["spec"].get("securityContext", {}) | container.get("securityContext", {})
        if security.get("readOnlyRootFilesystem"):
            options += ["--read-only", "--read-only-tmpfs=false"]
        if "runAsUser" in security:
            options.append(f"--user={security['runAsUser']}")
        if "workingDir" in container:
            options.append(f"--workdir={container['workingDir']}")
        if "command" in container:
            options.append(f"--entrypoint={json.dumps([_expanded(word, variables) for word in container['command']])}")
        return [*options, container["image"], *(_expanded(word, variables) for word in container.get("args", ()))]

    def _source(self, volume, namespace, folder):
        if "hostPath" in volume:
            return volume["hostPath"]["path"]
        folder.mkdir()  # a claim's volume is empty too
        folder.chmod(0o777)
        for source in volume.get("projected", {}).get("sources", ()):
            found = self.cluster.request(
                "GET", f"/api/v1/namespaces/{namespace}/configmaps/{source['configMap']['name']}"
            )
            for name, text in found.get("data", {}).items():
                (folder / name).write_text(text)
            for name, encoded in found.get("binaryData", {}).items():
                (folder / name).write_bytes(base64.b64decode(encoded))
        return folder


def _expanded(text, variables):
    return re.sub(r"\$\$|\$\((\w+)\)", lambda found: variables.get(found[1], found[0]) if found[1] else "$", text)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_from_eks = review["spec"]["token"].startswith("k8s-aws-v1.")
        self._reply(review | {"status": {"authenticated": is_from_eks, "user": {"username": "airflow"}}})

    def do_GET(self):
        url, cluster = urlsplit(self.path), self.server.kubelet.cluster
        if url.path.startswith("/clusters/"):
            authority = {"data": base64.b64encode(cluster.certificate.read_bytes()).decode()}
            self._reply({"cluster": {"endpoint": cluster.url, "certificateAuthority": authority}})
            return
        log = self.server.kubelet.logs[url.path.split("/")[3]]
        self.send_response(200)
        self.end_headers()
        self._send_log(log, parse_qs(url.query))

    def _send_log(self, log, query):
        sent = 0
        while True:
            is_last_round = log.has_ended or query.get("follow") != ["true"]
            for stamp, line in log.lines[sent:]:
                self.wfile.write(f"{stamp} ".encode() + line if query.get("timestamps") == ["true"] else line)
                sent += 1
            if is_last_round:
                return
            time.sleep(0.2)

    def _reply(self, body):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())
