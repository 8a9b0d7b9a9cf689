import hashlib
import shutil
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import recexp
from recexp.data import named
from recexp.data.dataset import DatasetSpec, load_dataset
from tests.helpers import INPUTS


@pytest.fixture
def served(tmp_path, monkeypatch):
    """ml-100k's entry, pointed at a small archive on a server of our own."""
    with zipfile.ZipFile(archive := tmp_path / "ml-100k.zip", "w") as content:
        content.writestr("ml-100k/README", "hello")
        content.write(INPUTS / "tabs-no-header.data", "ml-100k/u.data")
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url, checksum = (
        f"http://127.0.0.1:{server.server_port}/ml-100k.zip",
        hashlib.sha256(archive.read_bytes()).hexdigest(),
    )
    entry = replace(named.DATASETS["ml-100k"], url=url, checksum=f"sha256:{checksum}", options={})
    monkeypatch.setitem(named.DATASETS, "ml-100k", entry)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield archive
    server.shutdown()
    server.server_close()


def test_a_dataset_is_downloaded_once(served):
    assert len(recexp.load_ratings("ml-100k")) == 50
    served.unlink()
    assert len(recexp.load_ratings("ml-100k")) == 50


def test_a_wrong_checksum_keeps_nothing(served):
    served.write_bytes(served.read_bytes() + b"tampered")
    with pytest.raises(recexp.InputError, match="checksum"):
        recexp.load_ratings("ml-100k")
    assert not list(named.folder_of("ml-100k").iterdir())


def test_a_failed_download_gives_the_address_the_place_and_a_way_out(served):
    served.unlink()
    with pytest.raises(recexp.InputError, match=r"http://127.*put it at .*ml-100k\.zip.*--dataset synthetic"):
        recexp.load_ratings("ml-100k")
    with pytest.raises(recexp.InputError, match=r"no public download.*training\.dat"):
        recexp.load_ratings("recsys2014")


def test_other_data_never_passes_under_a_name():
    for name, files in (("movietweetings-100k", ["ratings.dat"]), ("recsys2014", ["training.csv", "test.csv"])):
        named.folder_of(name).mkdir(parents=True)
        for file in files:
            shutil.copy(INPUTS / "clean.csv", named.folder_of(name) / file)
    with pytest.raises(recexp.InputError, match=r"ratings\.dat is not movietweetings-100k"):
        recexp.load_ratings("movietweetings-100k")
    assert load_dataset(DatasetSpec.check("recsys2014")).title.startswith("not recsys2014 (50 + 50 rows")
