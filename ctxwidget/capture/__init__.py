"""Live traffic: `feeding`, `tracking`, `spans`, and `watching` with a tap for each transport.

Each source has one job, which is to get hold of raw events without disturbing the code that reads
them, and to hand them to an `Input` of the meter's recorder. It decides which events form one input
and when that input has ended, since only it can see a stream close or a cell raise. What an event
means, whose request it is and whether it was seen before are the recorder's business.
"""
