"""Which drivers the loader is told of, and what --install-driver fetches, on each platform."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from clcentroid import ClcentroidError
from clcentroid.opencl.runtime import drivers


@pytest.fixture(autouse=True)
def _empty_machine(monkeypatch, tmp_path):
    monkeypatch.setattr(drivers, "_SYSTEM", tmp_path / "system")
    monkeypatch.setattr(drivers, "_PREFIXES", [tmp_path / "conda"])
    monkeypatch.setattr(drivers, "_INSTALL_FOLDERS", [tmp_path / "installed"] * 2)
    monkeypatch.setattr(drivers, "NVIDIA_LIBRARY", "libabsent.so.1")
    for variable in drivers.LOADER_VARIABLES:
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def pretend(monkeypatch):
    def on(platform, linked_to=b"@rpath/libOpenCL.1.dylib"):
        monkeypatch.setattr(drivers, "sys", SimpleNamespace(platform=platform, prefix=Path.cwd()))
        Path("_cl.so").write_bytes(linked_to)
        monkeypatch.setattr(drivers.cl._cl, "__file__", "_cl.so")

    return on


def file(path, text=""):
    (path := Path(path).absolute()).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    return str(path)


def seen_by_the_loader():
    with drivers.extra_drivers():
        if folder := os.environ.get("OCL_ICD_VENDORS"):
            return [icd.read_text("utf-8").strip() for icd in sorted(Path(folder).glob("*.icd"))]
        names = os.environ.get("OCL_ICD_FILENAMES")
        return names and names.split(";")


@pytest.mark.skipif(sys.platform != "linux", reason="Linux's C library stands in for NVIDIA's")
def test_a_driver_without_its_icd_file_is_found(monkeypatch):
    file("system/etc/OpenCL/vendors/other.icd", "libother.so\n")
    assert seen_by_the_loader() is None
    monkeypatch.setattr(drivers, "NVIDIA_LIBRARY", "libc.so.6")
    assert seen_by_the_loader() == ["libother.so", "libc.so.6"]
    assert "OCL_ICD_VENDORS" not in os.environ
    file("system/etc/OpenCL/vendors/listed.icd", "/usr/lib/libc.so.6\n")
    assert seen_by_the_loader() is None


@pytest.mark.parametrize("named", ["libpocl.so", "/placeholder/lib/libpocl.so\n"])
def test_a_driver_in_the_environment_is_added_to_the_system_s(pretend, named):
    pretend("linux")
    file("system/etc/OpenCL/vendors/other.icd", "libother.so\n")
    file("conda/etc/OpenCL/vendors/pocl.icd", named)
    assert [file("conda/lib/libpocl.so")] == seen_by_the_loader()[1:]
    assert seen_by_the_loader()[0] == "libother.so"


def test_a_user_s_own_list_stands(monkeypatch, tmp_path):
    file("conda/etc/OpenCL/vendors/pocl.icd", "libpocl.so")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path / "mine"))
    assert seen_by_the_loader() == []


@pytest.mark.parametrize(
    ("platform", "root", "library", "more"),
    [
        ("linux", "", "lib/libpocl.so.2", []),
        ("darwin", "", "lib/libpocl.2.dylib", ["ocl_icd_wrapper_apple"]),
        ("win32", "Library", "bin/pocl.dll", []),
    ],
)
def test_a_downloaded_driver_counts_once_it_is_whole(
    monkeypatch, pretend, platform, root, library, more
):
    def unpack(packages, prefix):
        assert packages == ["pocl-cpu 7.*", *more]
        file(prefix / root / library)
        file(prefix / root / "etc/OpenCL/vendors/pocl.icd", Path(library).name)
        assert seen_by_the_loader() is None

    pretend(platform)
    monkeypatch.setattr(drivers, "_install_packages", unpack)
    drivers.install_pocl()
    assert seen_by_the_loader() == [str(Path("installed/pocl", root, library).absolute())]


def test_nothing_is_downloaded_that_pip_s_pyopencl_on_macos_cannot_load(pretend):
    pretend("darwin", b"/System/Library/Frameworks/OpenCL.framework/Versions/A/OpenCL")
    with pytest.raises(ClcentroidError, match=r"trains on the GPU.*ocl_icd_wrapper_apple"):
        drivers.install_pocl()
    assert not Path("installed").exists()
    assert "--install-driver" not in drivers.driver_advice()
