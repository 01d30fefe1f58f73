"""The program's side of a detector that lives in a Python process: `relay.py SOCKET`."""

import os
import socket
import sys
import threading

CHUNK = 1 << 16


def pass_questions_on() -> None:
    while questions := os.read(0, CHUNK):
        link.sendall(questions)
    link.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    link = socket.socket(socket.AF_UNIX)
    link.connect(sys.argv[1])
    threading.Thread(target=pass_questions_on, daemon=True).start()
    while answers := link.recv(CHUNK):
        sys.stdout.buffer.write(answers)
        sys.stdout.buffer.flush()
