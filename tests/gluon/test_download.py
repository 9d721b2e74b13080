import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import mxnet as mx
from mxnet.gluon import utils
from mxnet.gluon.model_zoo import model_store, vision

CONTENT = b"weights" * 100
CHECKSUM = hashlib.sha1(CONTENT).hexdigest()


class Scripted(BaseHTTPRequestHandler):
    """Gives the server's `answers` in turn: a status, a body, or a body and the length to claim for it."""

    def do_GET(self):
        self.server.requested.append(self.path)
        answer = self.server.answers.pop(0)
        if isinstance(answer, int):
            self.send_error(answer)
            return
        body, length = answer if isinstance(answer, tuple) else (answer, len(answer))
        self.send_response(200)
        self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.answers, server.requested = [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("MXNET_GLUON_REPO", server.url)
        monkeypatch.setenv("MXNET_HOME", str(tmp_path))
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def test_a_good_file_is_fetched_once(server, tmp_path):
    server.answers = [CONTENT]
    for _ in range(2):
        path = utils.download(f"{server.url}/a/file.bin?v=1", tmp_path, sha1_hash=CHECKSUM)
    assert path == str(tmp_path / "file.bin")
    assert (tmp_path / "file.bin").read_bytes() == CONTENT
    assert server.requested == ["/a/file.bin?v=1"]


def test_passing_failures_are_retried(server, tmp_path):
    server.answers = [503, (CONTENT[:5], len(CONTENT)), b"damaged", CONTENT]
    utils.download(f"{server.url}/file", tmp_path / "new" / "file", sha1_hash=CHECKSUM, retries=3)
    assert (tmp_path / "new" / "file").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("answers", "cause"),
    [([404], "404"), ([500, 500], "500"), ([(b"half", 8)] * 2, "4 of 8 bytes"), ([b"other"] * 2, "SHA-1")],
)
def test_a_failure_leaves_the_old_file_and_nothing_else(server, tmp_path, answers, cause):
    target = tmp_path / "file"
    target.write_bytes(b"old")
    server.answers = list(answers)
    with pytest.raises(mx.MXNetError, match=f"{server.url}/file.*{cause}"):
        utils.download(f"{server.url}/file", target, sha1_hash=CHECKSUM, retries=1)
    assert len(server.requested) == len(answers)
    assert [(path, path.read_bytes()) for path in tmp_path.iterdir()] == [(target, b"old")]


def archive(name, content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        file.writestr(name, content)
    return buffer.getvalue()


def test_pretrained_weights_come_from_the_repository_into_the_home(server, tmp_path, monkeypatch):
    original = vision.squeezenet1_1(classes=2)
    original.initialize(mx.init.Constant(0.5))
    original.infer_shape(mx.nd.zeros((1, 3, 224, 224)))
    for parameter in original.collect_params().values():
        parameter._finish_deferred_init()
    original.save_parameters(tmp_path / "made.params")
    content = (tmp_path / "made.params").read_bytes()
    checksum = hashlib.sha1(content).hexdigest()
    monkeypatch.setitem(model_store._model_sha1, "squeezenet1.1", checksum)
    stem = f"squeezenet1.1-{checksum[:8]}"
    server.answers = [archive(f"{stem}.params", content)]
    for _ in range(2):
        net = vision.get_model("squeezenet1.1", pretrained=True, classes=2, ctx=mx.cpu(1))
        assert (net.output[0].weight.data(mx.cpu(1)).asnumpy() == 0.5).all()
    assert server.requested == [f"/gluon/models/{stem}.zip"]
    assert [path.name for path in (tmp_path / "models").iterdir()] == [f"{stem}.params"]
    model_store.purge()
    assert not list((tmp_path / "models").iterdir())


@pytest.mark.parametrize(
    "answer",
    [403, b"not a zip", archive("other", b""), archive("vgg11-dd221b16.params", b"wrong")],
    ids=["refused", "no archive", "no member", "wrong member"],
)
def test_unavailable_weights_say_which_file_to_put_where(server, tmp_path, answer):
    server.answers = [answer]
    with pytest.raises(mx.MXNetError, match=r"Put a copy of vgg11-dd221b16\.params .* into .*models"):
        model_store.get_model_file("vgg11")
    assert not list((tmp_path / "models").iterdir())
