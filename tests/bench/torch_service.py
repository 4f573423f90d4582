"""A peer for service.py: aiohttp around torch.argsort. It prints its address, and serves."""

import socket

import numpy as np
import torch
import uvloop
from aiohttp import web


async def argsort(request):
    keys = torch.frombuffer(bytearray(await request.read()), dtype=torch.float32)
    order = torch.argsort(keys.to(request.match_info["device"]), stable=True)
    return web.Response(body=order.cpu().numpy().astype(np.uint32).tobytes())


torch.set_num_threads(1)
application = web.Application()
application.router.add_post("/{device}", argsort)
listener = socket.create_server(("127.0.0.1", 0))
print("{}:{}".format(*listener.getsockname()), flush=True)
web.run_app(application, sock=listener, print=None, access_log=None, loop=uvloop.new_event_loop())
