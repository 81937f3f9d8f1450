"""The guards of outgoing text: hidden characters, secrets, and the marking of outside content."""

from safetools.guards.text.hidden import make_visible, quote, restore_hidden

__all__ = ["make_visible", "quote", "restore_hidden"]
