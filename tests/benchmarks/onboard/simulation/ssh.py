"""Stands in for ssh: hands the command, its input and its output to devices.py."""

import marshal
import os
import socket
import sys

address, command = sys.argv[-2:]
given = b"" if sys.stdin.isatty() else sys.stdin.buffer.read()
with socket.socket(socket.AF_UNIX) as connection:
    connection.connect(os.environ["SIMULATION_SOCKET"])
    socket.send_fds(connection, [b"."], [1, 2])
    connection.sendall(marshal.dumps((address, command, given)))
    connection.shutdown(socket.SHUT_WR)
    sys.exit(ord(connection.recv(1) or b"\xff"))
