"""What `make package`, `pip install` and `make install` give a user. Run `make package` first."""

import os
import platform
import re
import shutil
import subprocess
import sys
import venv
import zipfile

import numpy as np
import pyarrow as pa
import pytest
import tomllib

import argsortd
from support.daemon import BUILD, ROOT, reserved_port
from support.files import keyed, read, write

EMBED = ROOT / "docs/examples/embed.c"
WHEELS_LIBRARY = "argsortd/_local/libargsortd.so"
SOONER = "-O0"
LEAKS = ("ARGSORTD_", "PYTHONPATH", "LD_LIBRARY_PATH", "PKG_CONFIG_", "MAKE", "BUILD")
USER = {name: value for name, value in os.environ.items() if not name.startswith(LEAKS)}
USER["PIP_CONSTRAINT"] = USER["PIP_BUILD_CONSTRAINT"] = str(
    ROOT / "deploy/package/requirements.txt"
)

SORT_IN_PROCESS = """
assert argsortd.info()["url"] == "local:", argsortd.info()
assert argsortd.info()["version"] == argsortd.__version__
keys = numpy.random.default_rng(1).integers(0, 1000, 100_000)
assert (argsortd.argsort(keys) == keys.argsort(kind="stable")).all()
assert argsortd.sort(["z", "\\xe9", "a"], collate="en") == ["a", "\\xe9", "z"]
print(open("/proc/self/maps").read())
"""


def run(*command, cwd=None, fails=False, **env):
    """What it printed, on either stream."""
    result = subprocess.run(
        command,
        cwd=cwd,
        env=USER | env,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    assert bool(result.returncode) == fails, result.stdout
    return result.stdout


def built(pattern):
    (path,) = (BUILD / "dist").glob(pattern)
    return path


class Venv:
    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.folder, self.python = folder, folder / "bin/python"

    def pip(self, *arguments, **options):
        return run(sys.executable, "-m", "pip", "--python", self.python, *arguments, **options)

    def install(self, *wanted, **options):
        return self.pip("install", "--no-compile", f"numpy=={np.__version__}", *wanted, **options)

    def run(self, script, **options):
        """The default daemon's address is made a port that refuses."""
        url = f"http://127.0.0.1:{reserved_port()}"
        start = f"import argsortd._default, numpy; argsortd._default.DAEMON_URL = {url!r}\n"
        return run(self.python, "-I", "-c", start + script, cwd=self.folder, **options)


@pytest.fixture
def fresh(tmp_path):
    return Venv(tmp_path / "venv")


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """The working tree, committed to a repository of its own."""
    copy = tmp_path_factory.mktemp("checkout")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    commit = "git -c user.name=test -c user.email=test@example.org commit -qm test"
    run("sh", "-c", f"git init -q && git add . && {commit}", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def deb(tmp_path_factory):
    root = tmp_path_factory.mktemp("deb")
    run("dpkg-deb", "--extract", built("*.deb"), root)
    return root


def test_the_wheel_sorts_with_no_daemon_and_its_own_icu(fresh):
    tag = f"py3-none-manylinux_2_28_{platform.machine()}"
    fresh.install(built(f"argsortd-{argsortd.__version__}-{tag}.whl"))
    loaded = re.findall(r"/.*/lib(?:argsortd|icu).*", fresh.run(SORT_IN_PROCESS))
    assert loaded and all(path.startswith(str(fresh.folder)) for path in loaded), loaded


def test_the_command_asks_for_its_extra_and_then_sorts_or_leaves_the_target(fresh, tmp_path):
    write(table := keyed(50_000), tmp_path / "in.parquet")
    sort = [fresh.folder / "bin/argsortd-sort", "in.parquet", "--by", "key", "-o"]
    options = {"cwd": tmp_path, "ARGSORTD_URL": "local:"}
    fresh.install(built("*.whl"))
    assert "argsortd[files]" in run(*sort, "out.parquet", fails=True, **options)
    fresh.install(f"{built('*.whl')}[files]", f"pyarrow=={pa.__version__}")
    fresh.run("import tqdm")
    assert run(*sort, "out.parquet", **options) == ""
    assert read(tmp_path / "out.parquet").equals(table.sort_by("key"))

    (tmp_path / "out.parquet").chmod(0o444)  # which binds even root, in a namespace of its own
    said = run("unshare", "--user", *sort, "out.parquet", fails=True, **options)
    assert said == "argsortd-sort: out.parquet: Permission denied\n"

    script = """
        mkdir small && mount -t tmpfs -o size=64k none small && echo old > small/t.parquet
        "$@" small/t.parquet || { ls -A small && cat small/t.parquet; }"""
    said = run("unshare", "--map-root-user", "--mount", "sh", "-ec", script, "sh", *sort, **options)
    assert said == "argsortd-sort: small/t.parquet: No space left on device\nt.parquet\nold\n"

    script = """
        touch bound.parquet && mount --bind in.parquet bound.parquet && mount -t tmpfs none small
        "$@" bound.parquet || "$@" small --rows-per-file 9 || true"""
    said = run("unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", *sort, **options)
    assert said.count("is a mount point, which cannot be replaced") == 2


def test_the_wheel_has_one_library_and_icus_notice_but_claims_no_licence():
    wheel = zipfile.ZipFile(built("*.whl"))
    assert [name for name in wheel.namelist() if ".so" in name] == [WHEELS_LIBRARY]
    assert b"Unicode, Inc." in wheel.read("argsortd/_local/ICU-NOTICE.txt")
    assert b"License" not in wheel.read(f"argsortd-{argsortd.__version__}.dist-info/METADATA")


def test_the_wheel_asks_no_more_than_glibc_2_28_has(tmp_path):
    library = zipfile.ZipFile(built("*.whl")).extract(WHEELS_LIBRARY, tmp_path)
    elf = run("readelf", "--dynamic", "--version-info", library)
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", elf))) <= 28
    assert not re.search("STATIC_TLS|TEXTREL|RPATH|RUNPATH", elf)


def test_the_oldest_versions_that_are_stated_work(fresh):
    project = tomllib.loads((ROOT / "api/python/pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    (numpy,) = project["dependencies"]  # whose first release has no wheel for this Python
    stated = [f"{numpy}.*", *extras["pandas"], *extras["arrow"], *extras["polars"]]
    oldest = [each.replace(">=", "==") for each in stated]
    fresh.pip("install", "--no-compile", "--only-binary", ":all:", built("*.whl"), *oldest)
    fresh.run((ROOT / "tests/packages/frames.py").read_text())


def test_the_sdist_builds_the_library_or_says_what_it_lacks(fresh):
    said = fresh.install(built("*.tar.gz"), PKG_CONFIG_LIBDIR=os.devnull, fails=True)
    assert "libicu-dev" in said and "ARGSORTD_LIBRARY=none" in said
    fresh.install(built("*.tar.gz"), CFLAGS=SOONER)
    assert re.search(rf"{fresh.folder}/.*/_local/libargsortd.so", fresh.run(SORT_IN_PROCESS))


def test_a_git_url_builds_the_library_without_the_daemons_packages(fresh, checkout, tmp_path):
    (visible := tmp_path / "pkgconfig").mkdir()
    for name in ("vulkan", "zlib", "icu-i18n", "icu-uc"):
        shutil.copy(run("pkg-config", "--path", name).strip(), visible)
    fresh.install(
        f"git+file://{checkout}#subdirectory=api/python",
        PKG_CONFIG_LIBDIR=str(visible),
        CFLAGS=SOONER,
    )
    assert re.search(rf"{fresh.folder}/.*/_local/libargsortd.so", fresh.run(SORT_IN_PROCESS))


def test_the_client_alone_says_how_to_get_the_rest_and_that_works(fresh, checkout):
    fresh.install("./api/python", cwd=checkout, PKG_CONFIG_LIBDIR=os.devnull)
    assert not list(fresh.folder.rglob("libargsortd*"))
    error = fresh.run("argsortd.sort([2, 1])", fails=True).splitlines()[-1]
    assert "Unavailable: no argsortd daemon answers" in error and "`make run`" in error
    assert "`deploy/packages.sh install library && pip install ./api/python`" in error

    run("deploy/packages.sh", "check", "library", cwd=checkout)
    fresh.install("./api/python", cwd=checkout, CFLAGS=SOONER)
    fresh.run(SORT_IN_PROCESS)
    assert run("git", "status", "--porcelain", cwd=checkout) == ""


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_and_needs_neither_pandas_nor_pyarrow(cpu, tmp_path, source):
    project, pip = tmp_path / "repository/api/python", [sys.executable, "-m", "pip", "--quiet"]
    alone = ["--no-deps", "--no-build-isolation", "--no-index"]
    shutil.copytree(ROOT / "api/python", project)
    if source == "git":
        commit = "git -c user.name=test -c user.email=test@example.org commit -qm test"
        subprocess.run(
            f"git init -q && git add . && {commit}", shell=True, cwd=project.parents[1], check=True
        )
        wanted = f"git+file://{project.parents[1]}#subdirectory=api/python"
    else:
        subprocess.run([*pip, "wheel", *alone, "--wheel-dir", tmp_path, project], check=True)
        (wanted,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", *alone, "--target", tmp_path / "site", wanted], check=True)
    assert (tmp_path / "site/argsortd/py.typed").exists()
    assert not list(tmp_path.glob("site/**/*.so")), "api/python by itself is the client alone"

    script = """if True:
        import sys
        sys.modules.update(pyarrow=None, pandas=None)
        import argsortd, polars
        print(argsortd.sort([2, 1]), argsortd.sort(polars.Series(["b", "a"])).to_list())"""
    env = {**os.environ, "PYTHONPATH": str(tmp_path / "site"), "ARGSORTD_URL": cpu.url}
    assert (
        subprocess.check_output([sys.executable, "-c", script], env=env) == b"[1, 2] ['a', 'b']\n"
    )


def test_a_failed_build_fails_the_install_and_names_the_way_round(fresh, checkout):
    assert "ARGSORTD_LIBRARY=none" in fresh.install(checkout / "api/python", CC="false", fails=True)
    fresh.install(checkout / "api/python", CC="false", ARGSORTD_LIBRARY="none")
    assert not list(fresh.folder.rglob("libargsortd*"))


@pytest.mark.parametrize("package", ["wheel", "deb"])
def test_the_library_is_stripped_and_keeps_to_itself(package, deb, tmp_path):
    library = deb / "usr/lib/libargsortd.so.1"
    if package == "wheel":
        wheel = zipfile.ZipFile(built("*.whl"))
        library = wheel.extract(WHEELS_LIBRARY, tmp_path)
    header = (ROOT / "api/library/argsortd.h").read_text()
    exported = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
    assert set(exported) == set(re.findall(r"\b(argsortd_\w+)\(", header))

    elf = run("readelf", "--dynamic", "--sections", "--wide", library)
    needed = set(re.findall(r"\(NEEDED\).*\[lib(\w+)", elf))
    others = {"icui18n", "icuuc"} if package == "deb" else {"dl", "pthread", "gcc_s"}
    assert {"c", "m", "z"} <= needed <= {"c", "m", "z", *others}
    assert ".symtab" not in elf and ".debug_" not in elf


def test_the_debs_paths_and_dependencies(deb):
    depends = run("dpkg-deb", "--field", built("*.deb"), "Depends")
    assert {"libvulkan1", "libcjson1", "zlib1g"} <= set(re.split(r"[ ,\n]", depends))
    unit = (deb / "usr/lib/systemd/system/argsortd.service").read_text()
    assert "\nExecStart=/usr/bin/argsortd\n" in unit
    assert run(deb / "usr/bin/argsortd", "--version") == f"argsortd {argsortd.__version__}\n"
    assert "prefix=/usr\n" in next(deb.glob("usr/lib/*/pkgconfig/argsortd.pc")).read_text()


def test_lintian_misses_only_a_licence():
    said = run("lintian", "--no-cfg", built("*.deb"), fails=True)
    assert re.findall(r"^[EW]: .*", said, re.M) == ["E: argsortd: no-copyright-file"]


@pytest.mark.parametrize("source", ["deb", "prefix"])
def test_a_c_program_builds_with_pkg_config(source, deb, tmp_path):
    prefix, query = deb / "usr", [f"--define-variable=prefix={deb}/usr"]
    if source == "prefix":
        prefix, query = tmp_path / "prefix", []
        run("make", "install", f"BUILD={BUILD}", f"PREFIX={prefix}", "-o", "all", cwd=ROOT)
    search = str(next(prefix.rglob("pkgconfig")))
    flags = run("pkg-config", *query, "--cflags", "--libs", "argsortd", PKG_CONFIG_LIBDIR=search)
    assert flags.split() == [f"-I{prefix}/include", f"-L{prefix}/lib", "-largsortd"]
    run("cc", "-Wall", "-Werror", EMBED, *flags.split(), "-o", tmp_path / "embed")
    run(tmp_path / "embed", LD_LIBRARY_PATH=str(prefix / "lib"))


def test_a_program_runs_straight_after_make_install(tmp_path):
    """In a mount namespace, with an empty /usr/local and a loader's cache of its own."""
    script = """
        mkdir etc && cp -a /etc/ld.so.c* /etc/alternatives etc
        mount --bind etc /etc
        mount -t tmpfs none /usr/local
        mount -t tmpfs none /var/cache
        make -C "$ROOT" install BUILD="$BUILD" -o all
        cc "$EMBED" $(pkg-config --cflags --libs argsortd) -o embed
        ./embed"""
    paths = {"ROOT": str(ROOT), "BUILD": str(BUILD), "EMBED": str(EMBED)}
    run("unshare", "--map-root-user", "--mount", "sh", "-ec", script, cwd=tmp_path, **paths)
