import pytest

from chatbot.errors import ChatbotError
from chatbot.readers.orders import read_orders

EXPECTED = [("A-1", "delivered", 124950, "Rs"), ("A-2", "processing", 79900, "Rs")]


@pytest.mark.parametrize(
    "text",
    [
        "order_id,status,amount\nA-1,delivered,1249.50\nA-2,processing,799\n",
        '\ufeffOrder ID,Status,Amount (Rs)\r\n a-1 ,Delivered,"Rs. 1,249.5"'
        "\r\n\r\n,,\r\nA-2,PROCESSING,799/-",
        "Orders, May\n\nid;total;status;note\nA-1;1.249,50;delivered;x\n"
        "A-2;799,00;processing;\nTotal;2.048,50;;",
        "sep=\t\norder\tstatus\tpaid\nA-1\tdelivered\t1 "
        "249,50\nA-2\tprocessing\t799\nA-2\tprocessing\t799",
    ],
)
def test_as_a_spreadsheet_saves_it(tmp_path, text):
    (file := tmp_path / "orders.csv").write_bytes(text.encode())
    assert read_orders(file) == EXPECTED


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("A-1,delivered,1.234", "could mean"),
        ("A-1,delivered,-5", "not an amount"),
        ("A-1,delivered,1,249", "more cells"),
        ("A-1,delivered,5k", "not an amount"),
        ("A-1,,5", "missing"),
        ("A-1,delivered,5\na-1,delivered,6", "twice"),
    ],
)
def test_what_is_doubtful_is_refused_with_its_line(tmp_path, row, cause):
    (file := tmp_path / "orders.csv").write_text(f"id,status,amount\n{row}\n")
    with pytest.raises(ChatbotError, match=rf"line \d: .*{cause}"):
        read_orders(file)
