"""Serves the peers that exist only in PyTorch.

`foretune bench` starts this script, which loads the benchmark's library and answers its requests. A peer runs while
the benchmark captures its stream, so it is timed like everything else.
"""

import ctypes
import importlib
import json
import sys
import warnings
from typing import Any

try:
    import torch
    from pytorch_peer import Peer, Problem
except ImportError:
    HAS_PYTORCH = False
else:
    HAS_PYTORCH = torch.cuda.is_available()

Ask = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)


class Server:
    def __init__(self) -> None:
        self.problem = Problem({}, {})
        self.peers: list[Peer] = []
        self.stream: Any = None
        self.result: Any = None
        self.answer = ctypes.create_string_buffer(1)

    def offer(self, request: dict[str, Any]) -> dict[str, Any]:
        self.peers, self.result = [], None
        torch.cuda.empty_cache()
        self.problem = Problem(request["names"], request["buffers"])
        self.stream = torch.cuda.ExternalStream(request["stream"])
        with torch.cuda.stream(self.stream):
            self.peers = list(importlib.import_module(request["kernel"] + "_peers").peers(self.problem))
        return {"peers": [{name: value for name, value in vars(peer).items() if name != "run"} for peer in self.peers]}

    def perform(self, request: dict[str, Any]) -> dict[str, Any]:
        if request["do"] == "offer":
            return self.offer(request)
        peer = self.peers[request["peer"]]
        with torch.cuda.stream(self.stream):
            if request["do"] == "run":
                self.result = None
                self.result = peer.run()
            else:
                results = self.result if isinstance(self.result, tuple) else [self.result]
                for name, result in zip(peer.output.split(), results, strict=True):
                    if result is not None:
                        self.problem.tensor(name).view(result.shape).copy_(result)
        return {}

    def __call__(self, request: bytes) -> int:
        try:
            with torch.no_grad():
                answer = self.perform(json.loads(request))
        except Exception as error:  # an exception cannot cross the C call
            answer = {"error": str(error) or repr(error)}
        self.answer = ctypes.create_string_buffer(json.dumps(answer).encode())
        return ctypes.addressof(self.answer)


def main(library: str, request: str) -> int:
    warnings.simplefilter("ignore")
    text = request.encode(errors="surrogateescape")
    return int(ctypes.CDLL(library).foretune_bench(text, Ask(Server()) if HAS_PYTORCH else None))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
