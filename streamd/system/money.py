"""Amounts as people read them. They are in the operator's own currency, so they have no sign."""


def format_money(amount: float) -> str:
    return f"{amount:.2g}" if 0.001 <= amount < 0.1 else f"{amount:,.2f}"
