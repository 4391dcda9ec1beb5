"""The download of the authors' files, against a loopback server."""

import hashlib
import pkgutil
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import qfm_widgets as qw
from qfm_widgets.datasets import download, sources
from qfm_widgets.datasets.sources import qfm

CONTENT = b"cell,type\na,T1\n"
SOURCES = [module.name for module in pkgutil.iter_modules(sources.__path__)]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        status, body = self.server.first_answers.pop() if self.server.first_answers else self.server.answer
        if status is None:
            time.sleep(0.3)
            return
        self.send_response(status)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.paths, httpd.answer = [], (200, CONTENT)
        httpd.first_answers = []
        monkeypatch.setattr(download, "RETRY", download.RETRY.new(backoff_factor=0.001))
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        files = {"types.csv": download.File("some data/types.csv", hashlib.sha256(CONTENT).hexdigest())}
        monkeypatch.setattr(qfm, "SOURCE", download.Source("lab/repo", "abc1234def", "MIT licence.", "Lab", files))
        monkeypatch.setattr(download, "HOST", f"http://127.0.0.1:{httpd.server_port}")
        monkeypatch.setattr(download, "_cache", lambda name: tmp_path / "cache" / name)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("QFM_DATA_DIR", raising=False)
        yield httpd
        httpd.shutdown()


def test_a_file_is_downloaded_once_from_its_commit(server):
    assert not qw.datasets.at_hand("qfm")
    assert qw.datasets.fetch("qfm", "types.csv").read_bytes() == CONTENT
    assert (qw.datasets.fetch("qfm") / "types.csv").read_bytes() == CONTENT
    assert server.paths == ["/lab/repo/abc1234def/some%20data/types.csv"]
    assert qw.datasets.at_hand("qfm")


def test_a_busy_server_is_asked_again(server):
    server.first_answers = [(429, CONTENT), (503, CONTENT)]
    assert qw.datasets.fetch("qfm", "types.csv").read_bytes() == CONTENT
    assert len(server.paths) == 3


@pytest.mark.parametrize(
    ("answer", "cause", "requests"),
    [
        ((404, CONTENT), "answered 404", 1),
        ((429, CONTENT), "answered 429.*in a few minutes", 6),
        ((200, CONTENT.upper()), "changed or cut off", 1),
        ((200, CONTENT[:5]), "changed or cut off", 1),
    ],
)
def test_a_failed_download_gives_its_cause_and_keeps_nothing(server, answer, cause, requests):
    server.answer = answer
    with pytest.raises(qw.InputError, match=f"Could not download types.csv.*{cause}.*QFM_DATA_DIR"):
        qw.datasets.fetch("qfm", "types.csv")
    assert len(server.paths) == requests
    assert not qw.datasets.at_hand("qfm")


def test_a_silent_server_is_given_up(server, monkeypatch):
    server.answer = (None, b"")
    monkeypatch.setattr(download, "TIMEOUT", 0.02)
    with pytest.raises(qw.InputError, match="did not answer in time"):
        qw.datasets.fetch("qfm", "types.csv")


def test_a_cache_that_cannot_be_written_is_named(server, tmp_path):
    (tmp_path / "cache").write_text("a file, where the folder should be")
    with pytest.raises(qw.InputError, match="the cache .* cannot be written") as raised:
        qw.datasets.fetch("qfm", "types.csv")
    assert "network" not in str(raised.value)


def test_offline_the_error_says_what_to_do(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(qw.InputError, match="could not be reached.*network.*QFM_DATA_DIR"):
        qw.datasets.fetch("qfm", "types.csv")


def test_a_local_copy_comes_first_and_is_checked(server, tmp_path, monkeypatch):
    copy = tmp_path / "qfm" / "types.csv"
    copy.parent.mkdir()
    copy.write_bytes(CONTENT)
    monkeypatch.setenv("QFM_DATA_DIR", str(tmp_path))
    assert qw.datasets.fetch("qfm", "types.csv") == copy
    copy.write_bytes(b"edited")
    with pytest.raises(qw.InputError, match="checksum differs"):
        qw.datasets.fetch("qfm", "types.csv")
    assert (copy.read_bytes(), server.paths) == (b"edited", [])


@pytest.mark.parametrize("name", SOURCES)
def test_the_pinned_checksums_are_those_of_the_authors_files(shared, name):
    assert qw.datasets.at_hand(name)
    assert qw.datasets.fetch(name) in (shared / "data" / name, shared / "real" / name)
    assert "licence" in qw.datasets.citation(name).lower()


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(qw.InputError, match="cassiopeia"):
        qw.datasets.load("../os")


def test_only_data_with_a_licence_may_go_into_an_image():
    assert {name for name, source in download.sources().items() if not source.may_be_copied} == {"hspc", "tls"}
