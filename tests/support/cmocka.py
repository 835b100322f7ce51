"""Running the tests that are written in C."""

from support import finish, run, start


def run_group(group, **env):
    """One of the groups that rig.c lists. Returns what it printed."""
    done = run("test-core", group, env=env)
    assert "PASSED" in done.stderr
    return done.stdout


def fail_each_call(test, x_server, folder, **env):
    """One of the tests in project/test_faults.c."""
    process = start("test-faults", test, env={"XDG_RUNTIME_DIR": folder, **x_server.env, **env})
    assert "1 test(s)" in finish(process, timeout=280).stderr
