"""Fixtures of real servers, on loopback."""

import contextlib
import os
import socket
import subprocess
import sys
import time

import pytest

FTP_SERVER = """
import socket, sys
from pyftpdlib import authorizers, handlers, servers
handlers.FTPHandler.authorizer = authorizers.DummyAuthorizer()
handlers.FTPHandler.authorizer.add_user("ann", "hunter2", sys.argv[1], perm="elradfmw")
handlers.FTPHandler.auth_failed_timeout = 0
servers.FTPServer(socket.socket(fileno=int(sys.argv[2])), handlers.FTPHandler).serve_forever()
"""


@pytest.fixture(scope="module")
def ftp(tmp_path_factory):
    top = tmp_path_factory.mktemp("ftp")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = sys.executable, "-c", FTP_SERVER, top, str(listener.fileno())
        with subprocess.Popen(command, pass_fds=[listener.fileno()], stderr=subprocess.DEVNULL) as server:
            yield top, f"127.0.0.1:{listener.getsockname()[1]}"
            server.kill()


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    import s3fs

    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    endpoint = "{}:{}".format(*address)
    settings = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "password", "AWS_DEFAULT_REGION": "us-east-1"}
    settings |= {"AWS_ENDPOINT_URL": f"http://{endpoint}", "AWS_EC2_METADATA_DISABLED": "true", "MINIO_UPDATE": "off"}
    settings |= {"MINIO_ROOT_USER": "tester", "MINIO_ROOT_PASSWORD": "password", "MINIO_BROWSER": "off"}
    command = os.environ["HILLFOLD_MINIO"], "server", "--quiet", "--address", endpoint, tmp_path_factory.mktemp("s3")
    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as stack:
        for name, value in settings.items():
            patch.setenv(name, value)
        stack.callback(stack.enter_context(subprocess.Popen(command)).kill)
        for _ in range(300):
            with contextlib.suppress(OSError), socket.create_connection(address):
                break
            time.sleep(0.1)
        s3fs.S3FileSystem.clear_instance_cache()  # of an earlier module's server
        files = s3fs.S3FileSystem()
        files.mkdir("dumps")
        yield files
