"""The flow guard: once a model has seen private data, it may not choose what is sent where.

`state` holds what a conversation has seen and judges a destination, `recipients` and `links` judge a message,
`words` reads what the user wrote, and `approval` is the question put to a person when a call is held.
"""
