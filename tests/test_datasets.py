"""The download of the authors' files, against a loopback server."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import qfm_widgets as qw
from qfm_widgets.datasets import download
from qfm_widgets.datasets.sources import qfm

CONTENT = b"cell,type\na,T1\n"
SOURCES = ["qfm", "cassiopeia", "clinc", "san", "hspc", "memory"]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        status, body = self.server.answer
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


@pytest.mark.parametrize("answer", [(404, CONTENT), (500, CONTENT), (200, CONTENT.upper()), (200, CONTENT[:5])])
def test_a_failed_download_says_what_to_do_and_keeps_nothing(server, answer):
    server.answer = answer
    with pytest.raises(qw.InputError, match="Could not download types.csv.*QFM_DATA_DIR"):
        qw.datasets.fetch("qfm", "types.csv")
    assert not qw.datasets.at_hand("qfm")


def test_offline_the_error_says_what_to_do(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(qw.InputError, match="ConnectionError.*network.*QFM_DATA_DIR"):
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
    assert qw.datasets.fetch(name) == shared / "data" / name
    assert "licence" in qw.datasets.citation(name).lower()


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(qw.InputError, match="cassiopeia"):
        qw.datasets.load("../os")
