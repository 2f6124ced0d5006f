"""Run with python3 sale.py; it connects as the PG* variables say."""

from dataclasses import dataclass
from decimal import Decimal

import psycopg
from psycopg.rows import class_row


@dataclass
class Sale:
    customer: str
    item: str
    price: Decimal


def main() -> None:
    with psycopg.connect(autocommit=True) as conn:
        # The message commits, or not, with whatever else the transaction does.
        with conn.transaction():
            conn.execute("SELECT dbq.enq_sales(%s, %s, %s)", ("Jones", "radio", Decimal("39.95")))

        # An exception in this block leaves the message in the queue.
        with conn.transaction(), conn.cursor(row_factory=class_row(Sale)) as cursor:
            cursor.execute("SELECT customer, item, price FROM dbq.deq_sales(wait => '5 s')")
            for sale in cursor:
                print(f"{sale.customer} bought a {sale.item} for {sale.price}")


if __name__ == "__main__":
    main()
