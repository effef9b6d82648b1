"""Offers convolutions to the library as PyTorch's native code does. Run on the idle driver, it checks the answers."""

import ctypes
import sys

from foretune._call import call
from foretune._native import library

FIELDS = """n c h w k r s pad_h pad_w stride_h stride_w dilation_h dilation_w groups is_bf16 is_transposed direction
has_bias has_residual activation alignment is_deterministic obstacle""".split()
DECLINED, FOR_NOW, TAKEN, TAKEN_BARE = range(4)


class Convolution(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int64) for name in FIELDS]


def offer(gpu=0, stream=0, **changes):
    """Launches it if it is taken. Returns the answer, the reason that the summary gives, and the warning."""
    sizes = dict(n=8, c=128, h=28, w=28, k=128, r=3, s=3, pad_h=1, pad_w=1, alignment=16)
    ones = dict.fromkeys("stride_h stride_w dilation_h dilation_w groups".split(), 1)
    convolution, warning, stream = Convolution(**ones | sizes | changes), ctypes.c_char_p(), ctypes.c_void_p(stream)
    answer = library().foretune_python_offer(ctypes.byref(convolution), gpu, stream, ctypes.byref(warning))
    if answer >= TAKEN:
        launched = ctypes.CDLL("libcuda.so.1").launch_count
        before = launched()
        library().foretune_python_launch_offer((ctypes.c_void_p * 5)(*[4096] * 5), gpu, stream)
        assert launched() > before
    ((is_own, reason, calls),) = call("read_tally", {"resets": True})["convolutions"][0]["places"]
    assert (is_own, calls) == (answer >= TAKEN, 1)
    return answer, reason, warning.value and warning.value.decode()


def wait():
    call("wait_for_binaries", {"drops_queued": False})


def compiling():
    assert offer()[:2] == (FOR_NOW, "its binary was compiling")
    wait()
    assert offer()[0] == TAKEN
    # Some nearby size wants another binary, and gets the one at hand until that is ready.
    side = next(side for side in range(27, 8, -1) if "substitute" in offer(h=side, w=side)[1])
    wait()
    answer, reason, _ = offer(h=side, w=side)
    assert answer == TAKEN and "substitute" not in reason


def cached():
    assert offer()[0] == TAKEN


def waiting():
    assert offer(is_bf16=1, is_deterministic=1)[0] == TAKEN
    assert offer(direction=1)[0] == FOR_NOW
    assert offer(direction=1, stream=1)[0] == TAKEN
    call("set_waiting", {"waits": True})
    assert offer(direction=2)[0] == TAKEN
    assert offer(direction=2, has_bias=1)[0] == TAKEN_BARE


def epilogues():
    for activation in range(5):
        for is_bf16 in (0, 1):
            assert offer(has_bias=1, activation=activation, is_bf16=is_bf16)[0] in (FOR_NOW, TAKEN)
    wait()


def declining():
    answer, reason, warning = offer(gpu=1)
    assert answer == DECLINED and "A100" in reason and "foretune tune conv2d --budget 2m --install" in warning
    assert offer(gpu=1, n=4) == (DECLINED, reason, None)
    assert offer(n=100_000, c=8, k=8, h=4, w=4)[:2] == (DECLINED, "the model was trained on nothing like it")
    answer, reason, _ = offer(n=256, h=1024, w=1024)
    assert answer == DECLINED and "2^31" in reason
    assert "channels last" in offer(obstacle=3)[1]


if __name__ == "__main__":
    try:
        globals()[sys.argv[1]]()
    finally:
        call("wait_for_binaries", {"drops_queued": True})
