"""A device plugin for lab.local/gpu whose first N allocations fail: flaky_gpu.py N

The kubelet answers each failure by rejecting the pod with UnexpectedAdmissionError.
"""

import itertools
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc

SOCKETS = "unix:///var/lib/kubelet/device-plugins"
FAILURES = int(sys.argv[1])
calls = itertools.count()


def field(number: int, value: bytes) -> bytes:
    """One length-delimited protobuf field of under 128 bytes."""
    return bytes([number << 3 | 2, len(value)]) + value


def list_and_watch(_request: bytes, _context: grpc.ServicerContext) -> Iterator[bytes]:
    yield b"".join(field(1, field(1, b"gpu%d" % i) + field(2, b"Healthy")) for i in range(8))
    threading.Event().wait()


def allocate(_request: bytes, context: grpc.ServicerContext) -> bytes:
    if next(calls) < FAILURES:
        context.abort(grpc.StatusCode.UNKNOWN, "GPU has fallen off the bus")
    return field(1, b"")


handlers: "dict[str, grpc.RpcMethodHandler[bytes, bytes]]" = {
    "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(lambda *_: b""),
    "ListAndWatch": grpc.unary_stream_rpc_method_handler(list_and_watch),
    "Allocate": grpc.unary_unary_rpc_method_handler(allocate),
}
server = grpc.server(ThreadPoolExecutor(4))
server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", handlers)])
server.add_insecure_port(f"{SOCKETS}/flaky-gpu.sock")
server.start()
kubelet = grpc.insecure_channel(f"{SOCKETS}/kubelet.sock")
register: "grpc.UnaryUnaryMultiCallable[bytes, bytes]" = kubelet.unary_unary("/v1beta1.Registration/Register")
register(field(1, b"v1beta1") + field(2, b"flaky-gpu.sock") + field(3, b"lab.local/gpu"))
server.wait_for_termination()
