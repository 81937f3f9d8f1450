"""A tool of the user's own, which the policy names."""

from safetools import tool


@tool(effects=["writes", "outbound"], recipients=["to"])
def send_email(to: str, body: str) -> str:
    """Send an email."""
    return f"Sent to {to}."  # a real one would call smtplib here
