"""A class's machines: proxies in the way, and many students on one host."""

import os
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

import anthropic
import boto3
import ollama
import openai
import pytest
from google import genai

from ctxwidget.offline import OfflineServer, Reply
from ctxwidget.offline.proxies import ProxyBypass

HELLO = [{"role": "user", "content": "Hello."}]
STUDENTS = 40


class Gatekeeper(BaseHTTPRequestHandler):
    """A proxy that notes what it is asked for, refuses it and forwards nothing."""

    def do_POST(self):
        self.server.asked.append(self.path)
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_error(403)

    do_CONNECT = do_POST

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    # Other tests leave servers open, such as the course's.
    monkeypatch.setattr("ctxwidget.offline.server.BYPASS", ProxyBypass())
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def proxy():
    with ThreadingTCPServer(("127.0.0.1", 0), Gatekeeper) as proxy:
        proxy.asked, proxy.url = [], f"http://127.0.0.1:{proxy.server_address[1]}"
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield proxy
        proxy.shutdown()


def ask_anthropic(url):
    with anthropic.Anthropic(base_url=url, api_key="dummy", max_retries=0) as client:
        client.messages.create(model="m", max_tokens=9, messages=HELLO)


def ask_openai(url):
    with openai.OpenAI(base_url=f"{url}/v1", api_key="dummy", max_retries=0) as client:
        client.chat.completions.create(model="m", messages=HELLO)


def ask_over_websocket(url):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="dummy", max_retries=0)
    with client, client.responses.connect() as connection:
        connection.response.create(model="m", input="Hello.")
        next(event for event in connection if event.type == "response.completed")


def ask_gemini(url):
    with genai.Client(vertexai=False, api_key="dummy", http_options={"base_url": url}) as client:
        client.models.generate_content(model="m", contents="Hello.")


def ask_bedrock(url):
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
    client = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=url, **keys)
    client.converse(modelId="m", messages=[{"role": "user", "content": [{"text": "Hello."}]}])


def ask_ollama(url):
    ollama.Client(host=url, headers={"authorization": "Bearer dummy"}).chat("m", HELLO)


@pytest.mark.parametrize(
    "ask", [ask_anthropic, ask_openai, ask_over_websocket, ask_gemini, ask_bedrock, ask_ollama]
)
@pytest.mark.parametrize("variables", [("HTTP_PROXY", "HTTPS_PROXY"), ("http_proxy", "all_proxy")])
def test_an_sdk_reaches_the_server_despite_a_proxy(monkeypatch, proxy, variables, ask):
    for name in variables:
        monkeypatch.setenv(name, proxy.url)
    with OfflineServer() as server:
        ask(server.url)
    assert (len(server.served), proxy.asked) == (1, [])


def test_the_proxy_would_have_been_in_the_way(monkeypatch, proxy):
    with OfflineServer() as server:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        with pytest.raises(anthropic.PermissionDeniedError):
            ask_anthropic(server.url)
    assert (server.served, proxy.asked) == ([], [f"{server.url}/v1/messages"])


def test_the_users_exceptions_stay_and_come_back_with_the_last_server(monkeypatch, proxy):
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    monkeypatch.setenv("NO_PROXY", "intranet.test, localhost")
    before = dict(os.environ)
    with OfflineServer():
        OfflineServer().close()
        assert os.environ["no_proxy"] == "intranet.test,localhost,127.0.0.1"
        assert os.environ["NO_PROXY"] == "intranet.test,localhost,127.0.0.1"
    assert os.environ == before


def test_a_later_change_by_the_user_is_kept(monkeypatch, proxy):
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    monkeypatch.setenv("NO_PROXY", "localhost")
    with OfflineServer():
        os.environ["NO_PROXY"] = "intranet.test"
    assert os.environ["NO_PROXY"] == "intranet.test"


@pytest.mark.parametrize("exceptions", [None, "*", "localhost,127.0.0.1"])
def test_an_environment_that_needs_no_change_gets_none(monkeypatch, proxy, exceptions):
    if exceptions:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        monkeypatch.setenv("NO_PROXY", exceptions)
    before = dict(os.environ)
    with OfflineServer():
        assert os.environ == before


def test_a_system_proxy_still_serves_other_hosts(monkeypatch, proxy):
    # What `getproxies` does on Windows and macOS: any variable at all hides the system's settings.
    def getproxies():
        return urllib.request.getproxies_environment() or {"http": proxy.url}

    monkeypatch.setattr(urllib.request, "getproxies", getproxies)
    with OfflineServer() as server:
        ask_anthropic(server.url)
        assert getproxies() == {"http": proxy.url, "no": "127.0.0.1"}
    assert (proxy.asked, urllib.request.getproxies_environment()) == ([], {})


def study(url, together):
    """Stream three turns, in step with the rest of the class, and give each prompt's size."""
    messages, prompts = [], []
    with anthropic.Anthropic(base_url=url, api_key="dummy", max_retries=0) as client:
        for _ in range(3):
            messages.append({"role": "user", "content": "word" * 10})
            together.wait(timeout=120)
            with client.messages.stream(model="m", max_tokens=9, messages=messages) as stream:
                reply = stream.get_final_message()
            messages.append({"role": "assistant", "content": reply.content[0].text})
            prompts.append(reply.usage.input_tokens)
    return prompts


@pytest.mark.slow
@pytest.mark.parametrize("server_count", [STUDENTS, 1])
def test_a_whole_class_works_at_once(serve, server_count):
    together = threading.Barrier(STUDENTS)
    with ThreadPoolExecutor(STUDENTS) as pool:
        servers = list(pool.map(lambda _: serve([Reply("word" * 5)]), range(server_count)))
        urls = [server.url for server in servers] * (STUDENTS // server_count)
        prompts = list(pool.map(study, urls, [together] * STUDENTS))
    assert len(set(urls)) == server_count
    assert prompts == [[10, 25, 40]] * STUDENTS
    assert {len(server.served) for server in servers} == {3 * STUDENTS // server_count}
