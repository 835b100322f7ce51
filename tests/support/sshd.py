"""An sshd on loopback, with keys, a user and a home of its own. scripts/get-sshd unpacks the program."""

import contextlib
import os
import shlex
import socket
import subprocess
from pathlib import Path

import pytest
from support import BUILD, ROOT, call, environment, eventually


class Sshd(contextlib.AbstractContextManager):
    """Its logins land on a Machine, print a banner, and have tensorpane as ~/bin/tensorpane, which is on no PATH."""

    def __init__(self, machine):
        programs = [path for path in (ROOT / "build/sshd/usr/sbin/sshd", Path("/usr/sbin/sshd")) if path.exists()]
        if not programs:
            pytest.skip("there is no sshd: run scripts/get-sshd")
        self.home = home = machine.folder
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        for key in ("host", "user"):
            call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", home / key)
        (home / "known").write_text(f"[127.0.0.1]:{self.port} {(home / 'host.pub').read_text()}")
        (home / "bin").symlink_to(BUILD / "bin")
        (home / "banner").write_text("Authorised users only\n")
        (home / ".bashrc").write_text("echo Welcome; printf 'and no newline'\n")

        # As root, sshd would need a system account and a folder in /run.
        uid = os.getuid() or 4242
        (home / "passwd").write_text(f"tester:x:{uid}:{os.getgid()}::{home}:/bin/bash\n")
        (home / "group").write_text(f"tester:x:{os.getgid()}:\n")
        wrappers = {"LD_PRELOAD": "libuid_wrapper.so libnss_wrapper.so", "UID_WRAPPER": 1}
        wrappers |= {f"UID_WRAPPER_INITIAL_{kind}UID": uid for kind in "RES"}
        wrappers |= {"NSS_WRAPPER_PASSWD": home / "passwd", "NSS_WRAPPER_GROUP": home / "group"}
        settings = [
            f"ListenAddress 127.0.0.1:{self.port}",
            f"HostKey {home}/host",
            f"AuthorizedKeysFile {home}/user.pub",
            f"Banner {home}/banner",
            "AuthenticationMethods publickey",
            "StrictModes no",
            "PidFile none",
            "SetEnv PATH=/nowhere " + " ".join(f"{name}={value}" for name, value in machine.env.items()),
        ]
        for helper, setting in [("sshd-session", "SshdSessionPath"), ("sshd-auth", "SshdAuthPath")]:  # from 9.8 on
            settings += [f"{setting} {path}" for path in programs[0].parent.parent.glob(f"lib/openssh/{helper}")]
        (home / "config").write_text("\n".join(settings))
        command = [programs[0], "-D", "-f", home / "config", "-E", home / "log"]
        self.process = subprocess.Popen(command, env=environment(**wrappers))
        eventually(lambda: (home / "log").exists() and "Server listening" in (home / "log").read_text())

    def __exit__(self, *error):
        self.process.terminate()
        self.process.wait()

    def via(self, *options, key="user"):
        settings = ["BatchMode=yes", "IdentitiesOnly=yes", f"UserKnownHostsFile={self.home}/known"]
        words = ["ssh", "-F", "none", "-p", str(self.port), "-i", f"{self.home}/{key}", *options]
        return shlex.join([*words, *(f"-o{setting}" for setting in settings), "tester@127.0.0.1"])
