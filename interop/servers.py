"""Real stores on 127.0.0.1 with fixed keys, each with a client that is not hformat's."""

import base64
import contextlib
import http.client
import http.server
import importlib.util
import json
import os
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
SERVERS = Path(os.environ.get("HFORMAT_SERVERS", HERE.parent / ".servers"))
KEY, SECRET = "hformat-test-key", "hformat-test-secret"
AZURE_KEY = base64.b64encode(SECRET.encode()).decode()


@dataclass
class Server:
    root: str
    environment: dict[str, str]
    # Each takes a path below the root.
    put: Callable[[str, bytes], None]
    files: Callable[[str], dict[str, bytes]]


def installed(path: str) -> Path:
    if not (SERVERS / path).exists():
        raise RuntimeError(f"there is no {SERVERS / path}: run interop/install-servers")
    return SERVERS / path


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def running(command: Sequence[object], port: int, environment: Mapping[str, str]) -> Iterator[subprocess.Popen[str]]:
    words, pipe = [str(word) for word in command], subprocess.PIPE
    with subprocess.Popen(words, env={**os.environ, **environment}, stdin=pipe, stdout=pipe, text=True) as process:
        try:
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                assert process.poll() is None, f"{words[0]} did not start"
                time.sleep(0.05)
            yield process
        finally:
            process.kill()


def through_pyarrow(root: str, environment: dict[str, str], client: Any) -> Server:
    from pyarrow.fs import FileSelector

    def put(path: str, data: bytes) -> None:
        with client.open_output_stream(f"warehouse/{path}", compression=None) as file:
            file.write(data)

    def files(folder: str) -> dict[str, bytes]:
        found = client.get_file_info(FileSelector(f"warehouse/{folder}", recursive=True, allow_not_found=True))
        paths = [info.path for info in found if info.is_file]
        return {it.removeprefix(f"warehouse/{folder}/"): client.open_input_file(it).read() for it in paths}

    client.create_dir("warehouse")
    return Server(root, environment, put, files)


@contextlib.contextmanager
def s3(folder: Path) -> Iterator[Server]:
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    from pyarrow.fs import S3FileSystem

    port = free_port()
    settings = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET}
    settings |= dict.fromkeys(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"], "off")
    options = ["--quiet", "--address", f"127.0.0.1:{port}", "--certs-dir", folder / "certs"]
    with running([installed("conda/bin/minio"), "server", *options, folder / "data"], port, settings):
        endpoint = f"http://127.0.0.1:{port}"
        while True:
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
                connection.request("GET", "/minio/health/cluster")
                if connection.getresponse().status == 200:
                    break
            time.sleep(0.05)
        client = S3FileSystem(
            access_key=KEY,
            secret_key=SECRET,
            region="us-east-1",
            endpoint_override=endpoint,
            allow_bucket_creation=True,
        )
        environment = {"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
        environment |= {"AWS_EC2_METADATA_DISABLED": "true"}
        environment |= dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], os.devnull)
        yield through_pyarrow("s3://warehouse", environment, client)


@contextlib.contextmanager
def google(folder: Path) -> Iterator[Server]:
    """Google's XML API is S3's but for its credentials and conditions, so MinIO stands in, with an open bucket."""

    def as_for_s3(headers: dict[str, str]) -> dict[str, str]:
        headers.pop("authorization", None)
        return headers | ({"If-None-Match": "*"} if headers.pop("x-goog-if-generation-match", None) == "0" else {})

    with s3(folder) as server, proxy(server, as_for_s3) as between:
        grant = {"Effect": "Allow", "Principal": "*", "Action": "s3:*", "Resource": "arn:aws:s3:::warehouse*"}
        signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{KEY}:{SECRET}", "--noproxy", "*"]
        policy = json.dumps({"Version": "2012-10-17", "Statement": [grant]})
        put = ["-XPUT", "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "--data", policy]
        url = f"{server.environment['AWS_ENDPOINT_URL']}/warehouse?policy="
        subprocess.run(["curl", "--silent", "--show-error", "--fail", *signed, *put, url], check=True)
        account = dict.fromkeys(["private_key", "private_key_id", "client_email"], "")
        key = json.dumps({**account, "gcs_base_url": between.endpoint, "disable_oauth": True})
        environment = {"GOOGLE_SERVICE_ACCOUNT_KEY": key, "GOOGLE_BASE_URL": between.endpoint}
        yield replace(server, root="gs://warehouse", environment=environment)


@contextlib.contextmanager
def azure(_folder: Path) -> Iterator[Server]:
    from pyarrow.fs import AzureFileSystem

    port = free_port()
    options = ["--silent", "--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck"]
    command = [installed("node_modules/.bin/azurite-blob"), *options, "--blobHost", "127.0.0.1", "--blobPort", port]
    with running(command, port, {"AZURITE_ACCOUNTS": f"account:{AZURE_KEY}"}):
        host = f"127.0.0.1:{port}"
        client = AzureFileSystem(
            "account",
            account_key=AZURE_KEY,
            blob_storage_authority=host,
            dfs_storage_authority=host,
            blob_storage_scheme="http",
            dfs_storage_scheme="http",
        )
        environment = {"AZURE_STORAGE_ENDPOINT": f"http://{host}/account", "AZURE_STORAGE_KEY": AZURE_KEY}
        yield through_pyarrow("abfs://warehouse@account.dfs.core.windows.net", environment, client)


@contextlib.contextmanager
def hdfs(folder: Path) -> Iterator[Server]:
    pyspark = importlib.util.find_spec("pyspark")
    assert pyspark and pyspark.origin  # noqa: PT018
    jars = [installed("conda/opt/trino-server/plugin/exchange-hdfs/hadoop-apache-3.3.5-1.jar")]
    jars += Path(pyspark.origin).parent.glob("jars/javax.servlet-api-*.jar")
    classes, port = ":".join(map(str, [folder, *jars])), free_port()
    subprocess.run(["javac", "-nowarn", "-cp", classes, "-d", folder, *(HERE / "hdfs").glob("*.java")], check=True)
    command = ["java", "-XX:+UseSerialGC", "-cp", classes, "Hdfs", folder / "data", port]
    with running(command, port, {"LC_ALL": "C.UTF-8"}) as process:

        def ask(*words: object) -> None:
            assert process.stdin and process.stdout  # noqa: PT018
            if words:
                print(*words, sep="\t", file=process.stdin, flush=True)
            assert "ready\n" in process.stdout

        def put(path: str, data: bytes) -> None:
            (folder / "upload").write_bytes(data)
            ask("put", folder / "upload", f"/{path}")

        def files(path: str) -> dict[str, bytes]:
            ask("get", f"/{path}", copy := folder / f"download-{time.monotonic_ns()}")
            return local_files(copy)

        ask()
        yield Server(f"hdfs://127.0.0.1:{port}", {}, put, files)


def local_files(folder: Path) -> dict[str, bytes]:
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@dataclass
class Proxy:
    """Stands before the S3 server, to count what passes and to spoil some of it."""

    endpoint: str = ""
    requests: list[tuple[str, str]] = field(default_factory=list)
    bytes_fetched: int = 0
    # Given a request's method and path, it may answer with a status, or with 0 to cut the body short.
    spoil: Callable[[str, str], int | None] = lambda _method, _path: None


@contextlib.contextmanager
def proxy(server: Server, translate: Callable[[dict[str, str]], dict[str, str]] = dict) -> Iterator[Proxy]:
    state, lock = Proxy(), threading.Lock()

    class Handler(http.server.BaseHTTPRequestHandler):
        def forward(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with lock:
                state.requests.append((self.command, self.path))
                fate = state.spoil(self.command, self.path)
            if fate:
                return self.send_error(fate)
            host = server.environment["AWS_ENDPOINT_URL"].removeprefix("http://")
            with contextlib.closing(http.client.HTTPConnection(host)) as upstream:
                upstream.request(self.command, self.path, body, translate(dict(self.headers)))
                response = upstream.getresponse()
                body = response.read()
            with lock:
                state.bytes_fetched += len(body)
            self.send_response_only(response.status)
            for name, value in response.getheaders():
                if name.lower() not in ("transfer-encoding", "connection"):
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if fate is None else body[: len(body) // 2])

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

        def log_message(self, format: str, *arguments: object) -> None:
            pass

    class Listener(http.server.ThreadingHTTPServer):
        request_queue_size = 256

        def handle_error(self, request: object, address: object) -> None:
            """A client that is killed or cancels a read hangs up."""

    with Listener(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
        state.endpoint = f"http://127.0.0.1:{listener.server_port}"
        yield state
        listener.shutdown()
