import pytest


@pytest.fixture(scope="session")
def rows_of():
    """The rows of a frame's timeline, or of any stretch, with their names and setups."""

    def named(stretch, cells):
        row = dict(zip(stretch["fields"], cells, strict=True))
        return row | {"setup": stretch["setups"][str(row["setup"])]}

    def rows(stretch, *, of="rows"):
        return [named(stretch, each if of == "rows" else each[-1]) for each in stretch[of]]

    return rows
