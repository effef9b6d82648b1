import concurrent.futures
import threading

import pytest

from foretune.triton._seats import Seats


def test_compilers_wait_for_a_seat_unless_the_program_waits_for_them():
    seats = Seats(1)

    def compile_one():
        with seats.seated():
            return threading.get_ident()

    with concurrent.futures.ThreadPoolExecutor(2) as pool, seats.seated():
        first = pool.submit(compile_one)
        assert not concurrent.futures.wait([first], timeout=0.2).done
        with seats.unlimited():
            assert first.result() != threading.get_ident()
        abandoned = pool.submit(compile_one)
        assert not concurrent.futures.wait([abandoned], timeout=0.2).done
        seats.close()
        with pytest.raises(concurrent.futures.CancelledError):
            abandoned.result()
