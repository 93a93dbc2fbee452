import pytest

from chatbot.errors import ChatbotError
from chatbot.support.order_file import OrderFile

EXPECTED = [("A-1", "delivered", 124950, "Rs", 0), ("A-2", "processing", 79900, "Rs", 0)]


@pytest.fixture
def read(tmp_path):
    def read(text):
        (file := tmp_path / "orders.csv").write_bytes(text.encode())
        return [(o.id, o.status, o.paid, o.currency, o.refunded) for o in OrderFile(file).orders]

    return read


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
        "Bob's: all orders\nid,status,amount,Weight (pounds),Payment method,Refund reason,Tax\n"
        "A-1,delivered,1249.50,2,card,,12\nA-2,processing,799,1,COD,late,7\nMade on 3 May\n",
        'id,status,amount,address\nA-1,delivered,1249.50,"Flat 2\n14 High St, Pune, 411001"\n'
        'A-2,processing,799,"Big" house, \n',
    ],
)
def test_as_a_spreadsheet_saves_it(read, text):
    assert read(text) == EXPECTED


@pytest.mark.parametrize(
    ("headings", "cells", "paid", "currency", "refunded"),
    [
        ("Amount (EUR)", "12.50", 1250, "EUR", 0),
        ("total_usd", "$12.50", 1250, "USD", 0),
        ("Total in € (incl. VAT)", "12.50", 1250, "€", 0),
        ("amount,Currency Code", "$12.50,cad", 1250, "CAD", 0),
        ("amount (cents),ccy", "1250,USD", 1250, "USD", 0),
        ("Amount (₦)", "12.50", 1250, "₦", 0),
        ("Amount (¢),Munt", "1250,EUR", 1250, "EUR", 0),
        ("total,Billing state,Country", "10,CT,KR", 1000, "Rs", 0),
        ("total,Payment received", "10,no", 0, "Rs", 0),
        ("amountPaise", "1250", 1250, "Rs", 0),
        ("Amount (pence)", "1250", 1250, "£", 0),
        ("amount", '"12,500"', 1250000, "Rs", 0),
        ("amount", '"1,23,456.5000"', 12345650, "Rs", 0),
        ("price,quantity,total", "5,2,10", 1000, "Rs", 0),
        ("total,Amount Paid,balance due", "10,4,6", 400, "Rs", 0),
        ("total,Refunded Amount", "10,10", 1000, "Rs", 1000),
        ("total,Already refunded,Refund date", "10,2.50,3 May", 1000, "Rs", 250),
        ("total,Amount paid by customer,Paid by", "10,4,card", 400, "Rs", 0),
        ("total,refunds", "10,", 1000, "Rs", 0),
        ("total,paid", "10,0", 0, "Rs", 0),
        ("total,paid", "10,1", 1000, "Rs", 0),
        ("total,Paid?", "10,No", 0, "Rs", 0),
        ("total,is_paid,Refunded", "10,TRUE,FALSE", 1000, "Rs", 0),
        ("total,Financial Status", "10,pending", 0, "Rs", 0),
        ("total,Payment", "10,unpaid", 0, "Rs", 0),
        ("total,Paid at", "10,", 0, "Rs", 0),
    ],
)
def test_what_the_columns_say_of_an_amount(read, headings, cells, paid, currency, refunded):
    orders = read(f"id,status,{headings}\nA-1,delivered,{cells}\n")
    assert orders == [("A-1", "delivered", paid, currency, refunded)]


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("Refunded", "yes"),
        ("refunded", "1"),
        ("Refund ID", "re_81"),
        ("Refund date", "2026-05-03"),
        ("Payment status", "partially_refunded"),
    ],
)
def test_an_order_marked_as_refunded_is_not_just_delivered(read, heading, cell):
    assert read(f"id,status,total,{heading}\nA-1,delivered,10,{cell}\n")[0][1] == "refunded"


def test_other_amounts_show_which_mark_groups_thousands(read):
    orders = read("id;status;total\nA;delivered;1.234\nB;delivered;19,99\n")
    assert [order[2] for order in orders] == [123400, 1999]


@pytest.mark.parametrize(
    ("more_headings", "rows", "line", "column", "cause"),
    [
        ("", "A-1,delivered,1.234", 2, 3, "could mean"),
        ("", 'A-1,delivered,"12,500"\nA-2,delivered,"19,99"', 2, 3, "could mean"),
        ("", "A-1,delivered,-5", 2, 3, "not an amount"),
        ("", "A-1,delivered,1,249", 2, 4, "more cells"),
        (",", "A-1,delivered,1,249", 2, 4, "more cells"),
        ("", "A-1,delivered,5k", 2, 3, "not an amount"),
        ("", "A-1,delivered,5 PCS", 2, 3, "not an amount"),
        ("", "A-1,,5", 2, 2, "missing"),
        ("", "A-1,delivered,5\na-1,delivered,6", 3, 1, "twice"),
        ("", "1.23457E+11,delivered,5", 2, 1, "rounded"),
        ("", "A-1,delivered,€5\nA-2,delivered,6", 3, 3, "currency is missing"),
        ("", "A-1,delivered,5\nAll amounts in EUR", 2, 3, "currency is missing"),
        ("", "A-1,delivered,5\nAll amounts in cents", 3, 1, "in cents"),
        ("", "A-1,delivered,5\nid,status,amount (USD)", 3, 1, "header differs"),
        (" (thousands)", "A-1,delivered,5", 1, 3, "not clear"),
        (" (cents)", "A-1,delivered,12.50", 2, 3, "hundredths"),
        (" (cents),currency", "A-1,delivered,1200,JPY", 2, 3, "no hundredths"),
        (" (cents),refunded", "A-1,delivered,1200,12", 2, 4, "its unit"),
        (" (EUR)", "A-1,delivered,$5", 2, 3, "both in"),
        (",currency", "A-1,delivered,€5,USD", 2, 3, "both in"),
        (",currency", "A-1,delivered,5,points", 2, 4, "not a currency"),
        (",unit", "A-1,delivered,5,cents", 2, 4, "unit"),
        (",total", "A-1,delivered,5,6", 2, 4, "differs"),
        (",refunded", "A-1,delivered,5,6", 2, 4, "more is refunded"),
        (",refunded %", "A-1,delivered,500,50", 1, 4, "not clear"),
        (",Return amount", "A-1,delivered,5,2", 1, 4, "not clear"),
        (",Refundable amount", "A-1,delivered,5,2", 2, 4, "less is refundable"),
        (",balance due", "A-1,delivered,5,2", 2, 4, "not paid in full"),
        (",payment status", "A-1,delivered,5,partially paid", 2, 4, "whether all was paid"),
        (",note", 'A-1,delivered,5,"big\nA-2,delivered,6,', 2, 4, "quote"),
        (",note", 'A-1,delivered,5,"big\nA-2,delivered,6,"a, b"', 2, 4, "quote"),
        (",note", 'A-1,delivered,5,"big\nA-2,delivered,6,12"', 2, 4, "quote"),
    ],
)
def test_what_is_doubtful_is_refused_with_its_place(read, more_headings, rows, line, column, cause):
    with pytest.raises(ChatbotError, match=rf"line {line}, column {column}\b.*{cause}"):
        read(f"id,status,amount{more_headings}\n{rows}\n")
