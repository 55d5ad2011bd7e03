import threading
from contextlib import suppress
from queue import Empty

from hypothesis import given
from hypothesis import strategies as st
from kombu import Connection

from config.supervisor import FIRST_PAUSE, LONGEST_PAUSE, STEADY_SECONDS, pause_before_restart


@given(st.lists(st.floats(0, 2 * STEADY_SECONDS), max_size=30))
def test_restarts_slow_down_while_a_child_keeps_dying_and_never_stop(lifetimes):
    pause = 0
    for lived in lifetimes:
        before, pause = pause, pause_before_restart(pause, lived)
        assert FIRST_PAUSE <= pause <= LONGEST_PAUSE
        if lived >= STEADY_SECONDS:
            assert pause == FIRST_PAUSE
        else:
            assert pause > before or pause == LONGEST_PAUSE


def test_a_worker_polling_during_sends_gets_every_message_whole(tmp_path):
    messages = tmp_path / "messages"
    messages.mkdir()
    options = {
        "data_folder_in": str(messages),
        "data_folder_out": str(messages),
        "control_folder": str(tmp_path),
    }

    def connect():
        return Connection("localhost", transport="config.broker:Transport", transport_options=options)

    def send():
        with connect() as connection, connection.SimpleQueue("jobs") as queue:
            for number in range(300):
                queue.put(number)

    received = []
    with connect() as connection, connection.SimpleQueue("jobs", no_ack=True) as queue:
        sender = threading.Thread(target=send)
        sender.start()
        while sender.is_alive() or queue.qsize():
            with suppress(Empty):
                received.append(queue.get_nowait().payload)

    assert sorted(received) == list(range(300))
    assert not list(messages.iterdir())
