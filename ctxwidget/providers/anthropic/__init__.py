"""Anthropic's Messages API, also as Vertex, Bedrock and local servers offer it.

Its prompt count leaves the cache out. A stream states the prompt in `message_start` and the output
in `message_delta`, and either may be partial. A request can be several sampling passes, which
`usage.iterations` lists: the last answering one is the context, and all are billed. Without that
list, a request that ran server tools reports their sum, which is only an upper bound.
"""
