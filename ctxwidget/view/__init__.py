"""Ways to show a meter. They present figures and compute none of the accounting.

`frame` takes one snapshot, which the live `widget`, the script-free `still` view and the HTML
`report` draw. `text` needs no front end. `display` chooses among them for the host at hand.
"""
