from throng_client import Event, Message, wire
from throng_client.inbox import Inbox


class Gateway:
    def __init__(self) -> None:
        self.receipts: list[bytes] = []

    def clock(self) -> float:
        return 1000

    def write(self, frame: bytes) -> None:
        self.receipts.append(frame)


def test_each_row_of_the_pages_table_gets_its_receipt() -> None:
    inbox, gateway = Inbox(last_taken=5), Gateway()
    for number, expires in [(5, 2000), (7, 999), (9, 2000), (8, 2000)]:
        inbox.add(Message(number, expires, Event("MNMessage")), gateway)
    assert gateway.receipts == [wire.receipt(5, True), wire.receipt(8, False)]
    taken = inbox.take()
    assert taken and taken.number == 9
    assert gateway.receipts[2:] == [wire.receipt(7, False), wire.receipt(9, True)]
    assert inbox.take() is None
