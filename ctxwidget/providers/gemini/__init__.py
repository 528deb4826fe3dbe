"""Gemini's `generateContent` and Interactions APIs, directly or on Vertex.

The prompt count includes the cache, thoughts and tool results are counted apart, and a count of 0
is left out. Any chunk may carry counts. A tool call ends with an ordinary stop, so only the parts
tell that the turn goes on.
"""
