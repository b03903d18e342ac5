"""Runs mpi4py's calls on four ranks, and writes what each saw to rank-N.txt, for comparison.

With an argument, Sluice's hook takes that many bytes for the most that an int can count.
"""

import sys
import warnings
import zlib
from pathlib import Path

import numpy as np
from mpi4py import MPI
from mpi4py.MPI import COMM_WORLD, Request, Status

if len(sys.argv) > 1:
    sys.modules["sluice_mpi4py"].wire.INT_MAX = int(sys.argv[1])

ROOM = 100_000
seen = []


def note(what, value):
    text = repr(value)
    seen.append(f"{what}: {text if len(text) < 80 else zlib.crc32(text.encode())}")


def note_error(what, call, *args):
    try:
        note(what, call(*args))
    except MPI.Exception as error:
        note(what, error.Get_error_class())
    except (TypeError, ValueError) as error:
        note(what, type(error))


def item(seed):
    """Small and large objects alternate."""
    return " ".join(str(seed * i) for i in range(2000 if (COMM_WORLD.rank + seed) % 2 else 5))


def envelope(status):
    return status.source, status.tag, status.Get_count(MPI.BYTE)


def until(poll):
    while not (result := poll()):
        pass
    return result


def messages(comm):
    left, right, status = (comm.rank - 1) % comm.size, (comm.rank + 1) % comm.size, Status()
    note("sendrecv", [comm.sendrecv(item(1), right, 4, status=status), envelope(status)])
    receives = {
        "recv": lambda: comm.recv(source=left, status=status),
        "recv into": lambda: comm.recv(bytearray(ROOM), left, status=status),
        "irecv": lambda: comm.irecv(ROOM, left).wait(status),
        "mprobe": lambda: comm.mprobe(left).recv(status),
        "improbe": lambda: until(lambda: comm.improbe(source=left)).irecv().wait(status),
        "Message.probe": lambda: MPI.Message(MPI.Message.probe(comm, left, status=status)).recv(),
    }
    for tag, (name, receive) in enumerate(receives.items()):
        sending = comm.issend(item(tag), dest=right, tag=tag)
        note(name, [receive(), envelope(status), sending.wait()])

    sending, raw = comm.isend(item(2), right), bytearray(ROOM)
    comm.Recv(raw, left, status=status)
    note("send to Recv", [MPI.pickle.loads(raw), sending.wait()])
    sending = MPI.Comm.Isend(comm, MPI.pickle.dumps(item(3)), right)
    note("Send to recv", [comm.recv(source=left), sending.wait()])

    cancelled = comm.irecv(ROOM, left, 99)
    cancelled.Cancel()
    note("cancel", [cancelled.wait(status), status.Is_cancelled()])
    note("PROC_NULL", [comm.send(lambda: 0, MPI.PROC_NULL), comm.recv(source=MPI.PROC_NULL)])
    note("NO_PROC", [comm.mprobe(MPI.PROC_NULL).recv(), comm.mprobe(MPI.PROC_NULL).irecv().wait()])


def completions(comm):
    """Each form completes a send, a receive with much room and a receive with little."""
    polls = {
        "test": lambda rs: [(i, r.test()[1]) for i, r in enumerate(rs) if r],
        "waitall": lambda rs: enumerate(Request.waitall(rs)),
        "testall": lambda rs: enumerate(Request.testall(rs, [])[1] or []),
        "waitany": lambda rs: [Request.waitany(rs)],
        "testany": lambda rs: [Request.testany(rs, Status())[::2]],
        "waitsome": lambda rs: zip(*Request.waitsome(rs)),
        "testsome": lambda rs: zip(*Request.testsome(rs)),
    }
    peer = comm.rank ^ 1
    for name, poll in polls.items():
        requests = [
            comm.irecv(ROOM, peer, 1),
            comm.isend(item(1), peer, 1),
            comm.irecv(99, peer, 2),
        ]
        comm.send(name, peer, 2)
        objects = {}
        while any(requests):
            objects.update((index, obj) for index, obj in poll(requests) if obj is not None)
        note(name, sorted(objects.items()))


def collectives(comm, root):
    peers = comm.remote_size if comm.is_inter else comm.size
    items = [item(seed) for seed in range(peers)]
    note("bcast", comm.bcast(item(1), root))
    note("gather", comm.gather(item(2), root=root))
    note("scatter", comm.scatter(items, root))
    note("allgather", comm.allgather(item(3)))
    note("alltoall", comm.alltoall(iter(items)))
    # Nested tuples record the order in which the op was applied.
    note("reduce", comm.reduce(item(4), lambda *pair: pair, root))
    note("allreduce", [comm.allreduce(item(5), op=lambda *pair: pair), comm.allreduce(1)])
    if comm.is_intra:
        note("scan", comm.scan(item(6), lambda *pair: pair))
        note("exscan", comm.exscan(item(7), lambda *pair: pair))
    if comm.is_topo:
        note("neighbor_allgather", comm.neighbor_allgather(item(8)))
        note("neighbor_alltoall", comm.neighbor_alltoall([item(i) for i in range(comm.outdegree)]))


def errors(comm):
    note_error("bad rank", comm.send, 0, 99)
    note_error("bad tag", comm.isend, 0, 0, -5)
    note_error("bad root", comm.gather, 0, 99)
    note_error("bad reduce root", comm.reduce, 0, MPI.SUM, 99)
    note_error("wrong length", comm.alltoall, [0])
    note_error("null communicator", MPI.COMM_NULL.bcast, 0)
    note_error("not a buffer", comm.irecv, "text")


def buffers(comm):
    mine = np.arange(4000.0) * (comm.rank + 1)
    everyone = np.zeros((comm.size, len(mine)))
    comm.Allgather(mine, everyone)
    comm.Iallreduce(MPI.IN_PLACE, mine).Wait()
    comm.Alltoall(MPI.IN_PLACE, everyone)
    note("buffers", [zlib.crc32(mine), zlib.crc32(everyone)])


class Subclass(MPI.Intracomm):
    def Send(self, *_):
        raise AssertionError("a lower-case call must not reach an override")

    Bcast = Gatherv = Isend = Send


warnings.simplefilter("ignore")  # recv's `buf` is deprecated.
rank = COMM_WORLD.rank
uneven = COMM_WORLD.Split(rank == 3)
inter = uneven.Create_intercomm(0, COMM_WORLD, 0 if rank == 3 else 3)
for comm in (COMM_WORLD, Subclass(COMM_WORLD.Dup()), uneven, COMM_WORLD.Create_cart([4])):
    note("class", [type(comm).__name__, isinstance(comm, MPI.Comm)])
    messages(comm)
    collectives(comm, root=comm.size - 1)
collectives(inter, root=[MPI.PROC_NULL, MPI.ROOT, MPI.PROC_NULL, 1][rank])
completions(COMM_WORLD)
errors(COMM_WORLD)
buffers(COMM_WORLD)

Path(f"rank-{rank}.txt").write_text("\n".join(seen))
