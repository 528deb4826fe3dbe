"""The saved format, the journal, and reading JSON from files as people really have them.

A saved file is a header and then the ledger's records, one to a line (`saved`). A journal is the
same file with each revision appended as it happens, and a pickle or a worker's report holds the
same lines. So there is one format to keep readable: `migration` brings older versions up to date,
and `checks` refuses a record that would break whatever reads the ledger later.

`json_file` gives the objects of any text file: JSON Lines, an array, a pretty-printed value or an
event stream, in any Unicode encoding. It stands on `lines` and `objects`, and `growing` extends it
to a file that another process is still writing or rotating (`rotation`). `unpacking` opens
compressed files and pipes. `polling` and `findings` serve those who look at files again and again.
Every file that a user asks for is written by `files.write_file`.
"""
