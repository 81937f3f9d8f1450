"""What a run within its budget looks like from outside."""


def check_budget(limits, said, calls_run, texts_written):
    """`said` holds each reply that the model was asked for."""
    assert len(said) <= limits["steps"]
    assert calls_run <= limits["calls"]
    if "tokens" in limits:  # the size of a reply cannot be known before it is asked for
        assert sum(sum(say.tokens) for say in said[:-1]) < limits["tokens"]
    if "bytes_written" in limits:
        assert sum(len(text.encode()) for text in texts_written) <= limits["bytes_written"]
