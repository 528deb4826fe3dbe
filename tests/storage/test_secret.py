"""Nothing stored confirms a guess at a prompt, and the secret that sees to it breaks nothing."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
import xxhash
from storage.calls import ask, assistant, digests_in, post, user

import ctxwidget

TESTS = Path(__file__).parents[1]

EVERY_KIND_OF_TEXT = """
import pickle, ctxwidget
from storage.calls import ask, assistant, post, user

CODE = "The code is 482913"
call = {"type": "tool_use", "id": "toolu_1", "name": "unlock", "input": {"code": CODE}}
image = {"type": "image", "source": {"type": "url", "url": CODE}}
thought = {"type": "thinking", "thinking": CODE, "signature": "s"}
result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": CODE}
agent = {"system": CODE, "tools": [{"name": "unlock", "description": CODE}]}
task = user([{"type": "text", "text": CODE}, image, {"type": "novel", "text": CODE}])
generated = {"model": "m", "response": CODE, "done": True, "prompt_eval_count": 9, "eval_count": 1}
response = {"object": "response", "status": "completed", "output": []}
response["usage"] = {"input_tokens": 9, "output_tokens": 1}

runs = ctxwidget.Runs()
with runs.reporter() as reporter:
    monitor = reporter.monitor(journal="journal.jsonl")
    with monitor.watch():
        ask([task], 100, call, **agent)
        ask([user(CODE)], 50)
        ask([task, assistant([thought, call]), user([result])], 200, **agent)
        local = {"model": "m", "prompt": CODE}
        post("/api/generate", local, generated | {"context": [48, 29]})
        post("/api/generate", local | {"context": [48, 29]}, generated | {"context": [48, 29, 13]})
        post("/v1/responses", {"model": "m", "input": CODE}, response | {"id": "resp_1"})
        chained = {"model": "m", "input": CODE, "previous_response_id": "resp_1"}
        post("/v1/responses", chained, response | {"id": "resp_2"})
monitor.save("saved.jsonl")
runs[0].save("reported.jsonl")
with open("monitor.pickle", "wb") as file:
    pickle.dump(monitor, file)
"""

# Each run adds one exchange to the conversation in the journal.
NEXT_TURN = """
import contextlib, sys, ctxwidget
from storage.calls import ask, assistant, user

monitor = ctxwidget.ContextMonitor(journal="journal.jsonl")
history = [user("Name the rivers of Peru.")]
for turn in range(monitor.billed.requests):
    history += [assistant("Done."), user("And another? " * (turn + 1))]
label = monitor.conversation(sys.argv[1]) if sys.argv[1:] else contextlib.nullcontext()
with monitor.watch(), label:
    ask(history, 100 * len(history))
"""

PRINT_SECRET = """
import sys
from ctxwidget.prompts.secret import user_secret
print(flush=True)
sys.stdin.read()
print(user_secret().hex())
"""


class User:
    """Someone with a home folder, a temporary folder and a working folder of their own."""

    def __init__(self, root):
        self.home, self.temporary, self.work = (root / name for name in ("home", "tmp", "work"))
        for folder in (self.home, self.temporary, self.work):
            folder.mkdir(parents=True)
        self.secret = self.home / "state" / "ctxwidget" / "secret"

    def start(self, program, *arguments):
        environment = {
            "HOME": str(self.home),
            "XDG_STATE_HOME": str(self.home / "state"),
            "TMPDIR": str(self.temporary),
            "PYTHONPATH": os.pathsep.join(map(str, (TESTS.parent, TESTS))),
        }
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-c", program, *arguments]
        return subprocess.Popen(command, cwd=self.work, env=environment, text=True, **pipes)

    def run(self, program, *arguments):
        process = self.start(program, *arguments)
        assert (process.communicate()[1], process.returncode) == ("", 0)

    def journal(self):
        return ctxwidget.load(self.work / "journal.jsonl")


@pytest.fixture
def owner(tmp_path):
    return User(tmp_path / "owner")


def words_in(data):
    """Every text in a saved file but the packed items and the run's random id."""
    rows = [json.loads(line) for line in data.splitlines()]
    text = json.dumps([row | {"contents": None} for row in rows]).replace(rows[0]["run"], "")
    return set(text.split('"')[1::2])


@pytest.mark.slow
def test_another_user_who_guesses_right_gets_no_hash_that_the_owner_stored(tmp_path_factory, saved):
    # A reporter's socket lies in the temporary folder, and its path may have about 100 bytes.
    owner, guesser = (User(tmp_path_factory.mktemp("u")) for _ in range(2))
    for each in (owner, guesser):
        each.run(EVERY_KIND_OF_TEXT)
    guess = (guesser.work / "saved.jsonl").read_bytes()
    guessed = digests_in(guess)
    files = [path.read_bytes() for path in owner.work.glob("*.jsonl")]
    files.append(saved(pickle.loads((owner.work / "monitor.pickle").read_bytes())))
    assert (len(files), len(guessed)) == (4, 14)
    for data in files:
        assert {each % 2**36 for each in guessed}.isdisjoint(d % 2**36 for d in digests_in(data))
        assert {each >> 36 for each in guessed}.isdisjoint(d >> 36 for d in digests_in(data))
        # Whatever else the two have in common is too short or too plain to be a hash.
        shared = words_in(data) & words_in(guess)
        assert [word for word in shared if sum(map(str.isdigit, word)) > 3] == []
    secret = owner.secret.read_bytes()
    for path in owner.work.iterdir():
        stored = path.read_bytes()
        assert [each for each in (b"482913", secret, secret.hex().encode()) if each in stored] == []


def id_that_hashes_like(text, seed):
    """An id whose unkeyed hash begins with the 14 bits that stand for the ends of a short text."""
    wanted = xxhash.xxh3_64_intdigest(text.encode()) % 2**14
    ids = (f"id_{number}" for number in range(10**6))
    return next(id for id in ids if xxhash.xxh3_64_intdigest(id.encode(), seed) >> 50 == wanted)


def with_a_tool_call(text):
    call = {"type": "tool_use", "id": id_that_hashes_like(text, 0), "name": "fish", "input": {}}
    monitor = ctxwidget.ContextMonitor()
    with monitor.watch():
        ask([user(text), assistant([call])], 100)
    return monitor


def with_an_answer_that_the_server_holds(text):
    id, counts = id_that_hashes_like(text, 3), {"input_tokens": 9, "output_tokens": 1}
    answer = {"object": "response", "status": "completed", "output": [], "usage": counts}
    monitor = ctxwidget.ContextMonitor()
    with monitor.watch():
        post("/v1/responses", {"model": "m", "input": text}, answer | {"id": id})
    # A copy has not seen the answer, and knows it only by its id.
    monitor = pickle.loads(pickle.dumps(monitor))
    with monitor.watch():
        post("/v1/responses", {"model": "m", "previous_response_id": id}, answer | {"id": "next"})
    return monitor


@pytest.mark.parametrize("run", [with_a_tool_call, with_an_answer_that_the_server_holds])
def test_the_ids_in_a_file_do_not_give_away_how_its_texts_were_keyed(run, saved):
    """Ids are stored as they are, so a long run could be a dictionary of keyed hashes."""
    pairs = [digests_in(saved(run(text))) for text in ("swordfish", "marlin")]
    assert not all(of_text >> 50 == of_id >> 50 for of_text, of_id in pairs)


def block_home(user):
    """A file in the folder's place stops root too, as a read-only disk does."""
    (user.home / "state").touch()


def spoil_secret(content, mode=0o600):
    def spoil(user):
        user.secret.parent.mkdir(parents=True)
        user.secret.write_bytes(content)
        user.secret.chmod(mode)

    return spoil


@pytest.mark.slow
@pytest.mark.parametrize(
    "prepare",
    [lambda _: None, block_home, spoil_secret(b""), spoil_secret(b"torn")],
    ids=["new user", "read-only home", "empty secret", "short secret"],
)
def test_a_journal_carries_on_in_a_new_process(owner, prepare):
    prepare(owner)
    for _ in range(2):
        owner.run(NEXT_TURN)
    monitor = owner.journal()
    assert (len(monitor.conversations), monitor.compactions, monitor.notices) == (1, (), ())
    assert sorted(monitor.largest()["added_by"]) == [1, 2, 2]


@pytest.mark.slow
@pytest.mark.parametrize("label", [(), ("rivers",)])
def test_with_nowhere_to_keep_a_secret_the_figures_stand(owner, label):
    block_home(owner)
    (owner.temporary / f"ctxwidget-{os.getuid()}").touch()
    for _ in range(2):
        owner.run(NEXT_TURN, *label)
    monitor = owner.journal()
    assert (monitor.tokens, monitor.billed.total, monitor.faults) == (320, 120 + 320, 0)
    assert [each for each in monitor.conversations.values() if each.compactions] == []


@pytest.mark.slow
@pytest.mark.parametrize(("known", "mode"), [(bytes(32), 0o600), (bytes(range(32)), 0o644)])
def test_a_secret_that_others_could_know_is_not_used(owner, known, mode):
    spoil_secret(known, mode)(owner)
    secret = bytes.fromhex(owner.start(PRINT_SECRET).communicate()[0])
    assert len(secret) == 32
    assert secret != known


@pytest.mark.slow
def test_processes_that_start_at_once_agree_on_one_private_secret(owner):
    processes = [owner.start(PRINT_SECRET) for _ in range(4)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.close()
    secrets = set()
    for process in processes:
        with process:
            secrets.add(bytes.fromhex(process.stdout.read()))
    assert secrets == {owner.secret.read_bytes()}
    assert list(owner.secret.parent.iterdir()) == [owner.secret]
    assert owner.secret.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("mark", "has_replies", "notices"), [(1, True, []), (2, False, []), (2, True, ["other_secret"])]
)
def test_a_history_that_another_secret_hides_is_a_notice(mark, has_replies, notices, monkeypatch):
    monkeypatch.setattr("ctxwidget.prompts.digests.secret_mark", lambda: 1)
    first = ctxwidget.ContextMonitor()
    with first.watch():
        ask([user("Name the rivers of Peru.")], 100)
    monkeypatch.setattr("ctxwidget.prompts.digests.secret_mark", lambda: mark)
    moved = pickle.loads(pickle.dumps(first))
    history = [user("Which birds cannot fly?"), assistant("Kiwis."), user("And others?")]
    with moved.watch():
        ask(history if has_replies else history[:1], 200)
    assert [notice.kind for notice in moved.notices] == notices
