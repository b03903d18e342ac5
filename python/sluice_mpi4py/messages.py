"""Lower-case point-to-point calls. A pickle of any size is one message of bytes."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import mpi4py
from mpi4py import MPI
from mpi4py.MPI import ANY_SOURCE, ANY_TAG, BYTE, Comm, Message, Request, Status

from . import wire
from .patching import method_of, replace
from .requests import receive_into

_USE_MPROBE = mpi4py.rc.recv_mprobe not in (False, "no")
_native_recv, _native_irecv = Comm.recv, Comm.irecv
_native_message_recv, _native_message_irecv = Message.recv, Message.irecv

# The sizes of the messages that a lower-case probe has matched, by handle.
_matched_sizes: dict[int, int] = {}


def _mend_send(name: str) -> None:
    send_buffer = getattr(Comm, name.capitalize())

    def method(self: Comm, obj: Any, dest: int, tag: int = 0) -> Any:
        data = b"" if dest == MPI.PROC_NULL else MPI.pickle.dumps(obj)
        return send_buffer(self, [data, BYTE], dest, tag)

    replace(Comm, name, method)


for _name in ("send", "bsend", "ssend", "isend", "ibsend", "issend"):
    _mend_send(_name)


def _is_oversized(buf: Any, source: int) -> bool:
    """`buf` is the room that a program gives to a receive: a buffer, a size or None."""
    if buf is None or source == MPI.PROC_NULL:
        return False
    size = int(buf) if isinstance(buf, Integral) else memoryview(buf).nbytes
    return size > wire.INT_MAX


@method_of(Comm)
def irecv(self: Comm, buf: Any = None, source: int = ANY_SOURCE, tag: int = ANY_TAG) -> Request:
    if not _is_oversized(buf, source):
        return _native_irecv(self, buf, source, tag)
    buffer = wire.allocate(int(buf)) if isinstance(buf, Integral) else buf
    return receive_into(buffer, Comm.Irecv(self, [buffer, BYTE], source, tag))


@method_of(Comm)
def recv(
    self: Comm,
    buf: Any = None,
    source: int = ANY_SOURCE,
    tag: int = ANY_TAG,
    status: Status | None = None,
) -> Any:
    if _is_oversized(buf, source):
        return irecv(self, buf, source, tag).wait(status)
    if buf is not None or source == MPI.PROC_NULL:
        return _native_recv(self, buf, source, tag, status)
    probed = Status()
    if _USE_MPROBE:
        message = Comm.Mprobe(self, source, tag, probed)
        data = wire.allocate(probed.Get_elements(BYTE))
        message.Recv([data, BYTE], status)
    else:
        with wire.lock(self, "recv"):
            Comm.Probe(self, source, tag, probed)
            data = wire.allocate(probed.Get_elements(BYTE))
            Comm.Recv(self, [data, BYTE], probed.Get_source(), probed.Get_tag(), status)
    return wire.load(data)


@method_of(Comm)
def sendrecv(
    self: Comm,
    sendobj: Any,
    dest: int,
    sendtag: int = 0,
    recvbuf: Any = None,
    source: int = ANY_SOURCE,
    recvtag: int = ANY_TAG,
    status: Status | None = None,
) -> Any:
    sending = Comm.isend(self, sendobj, dest, sendtag)
    obj = recv(self, recvbuf, source, recvtag, status)
    sending.Wait()
    return obj


def _mend_probe(comm_name: str, message_name: str) -> None:
    match = vars(Message)[message_name.capitalize()]

    def of_message(
        cls: type,
        comm: Comm,
        source: int = ANY_SOURCE,
        tag: int = ANY_TAG,
        status: Status | None = None,
    ) -> Any:
        status = status or Status()
        message = match(cls, comm, source, tag, status)
        if message is not None and message != MPI.MESSAGE_NO_PROC:
            _matched_sizes[MPI._handleof(message)] = status.Get_elements(BYTE)
        return message

    def of_comm(self: Comm, *args: Any, **kwargs: Any) -> Any:
        return of_message(Message, self, *args, **kwargs)

    replace(Message, message_name, of_message)
    replace(Comm, comm_name, of_comm)


_mend_probe("mprobe", "probe")
_mend_probe("improbe", "iprobe")


def _room_for(message: Message) -> Any:
    size = _matched_sizes.pop(MPI._handleof(message), None)
    return None if size is None else wire.allocate(size)


def _message_recv(self: Message, status: Status | None = None) -> Any:
    data = _room_for(self)
    if data is None:
        return _native_message_recv(self, status)
    Message.Recv(self, [data, BYTE], status)
    return wire.load(data)


def _message_irecv(self: Message) -> Request:
    data = _room_for(self)
    if data is None:
        return _native_message_irecv(self)
    return receive_into(data, Message.Irecv(self, [data, BYTE]))


replace(Message, "recv", _message_recv)
replace(Message, "irecv", _message_irecv)
