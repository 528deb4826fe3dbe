"""OpenAI's Chat Completions and Responses APIs, and the many servers that imitate them.

Their prompt counts include the cache. A Chat stream has usage only if the request asked for it, in
a last chunk after the reason to finish, and each imitator has a quirk of its own there. A Responses
request may send only what is new, and name the response whose history the server holds.
"""
