"""As torchrun --max-restarts, but it imports PyTorch once and forks its ranks, which saves seconds at each start.

forking_launcher.py RANKS[,RANKS AFTER A RESTART] RESTARTS SCRIPT [ARGUMENT...]
"""

import multiprocessing
import multiprocessing.connection
import os
import runpy
import socket
import sys

import torch
import torch._dynamo


def run_rank(rank, size, port):
    os.environ.update(
        RANK=str(rank),
        WORLD_SIZE=str(size),
        MASTER_ADDR="127.0.0.1",
        MASTER_PORT=str(port),
    )
    torch.set_num_threads(1)
    sys.argv = sys.argv[3:]
    runpy.run_path(sys.argv[0], run_name="__main__")


def attempt(size):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    fork = multiprocessing.get_context("fork")
    ranks = [
        fork.Process(target=run_rank, args=(rank, size, port)) for rank in range(size)
    ]
    for rank in ranks:
        rank.start()
    while running := [rank.sentinel for rank in ranks if rank.exitcode is None]:
        multiprocessing.connection.wait(running, timeout=0.1)
        if any(rank.exitcode for rank in ranks):
            for rank in ranks:
                rank.kill()
    return not any(rank.exitcode for rank in ranks)


sizes = [int(each) for each in sys.argv[1].split(",")]
sys.exit(
    not any(
        attempt(sizes[-1] if number else sizes[0])
        for number in range(int(sys.argv[2]) + 1)
    )
)
