"""The address rule as a pure function, and the rest on loopback servers of our own."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from jazz_workers.tools.builtin.web import http_client
from jazz_workers.tools.builtin.web.http_client import may_connect

from support.documents import pdf_of

STORY = "The grey heron stands in shallow water for hours, and strikes at fish with great speed. " * 8
PAGE = "<html><head><script>alert(1)</script></head><body><nav><a href=/>Home</a></nav>"
PAGE += f"<article><h1>Héron</h1><p>{STORY}</p></article></body></html>"
RESULTS = [
    {
        "title": "Heron",
        "url": "https://a.example",
        "description": "A <strong>bird</strong> &amp; more",
        "content": "A bird & more",
    }
]
OPEN = '[web]\nallow_private = ["127.0.0.1"]\n'


class Site(BaseHTTPRequestHandler):
    def log_message(self, *args): ...

    def do_GET(self):
        body, (_, _, path, query, _) = self.rfile.read(int(self.headers["Content-Length"] or 0)), urlsplit(self.path)
        self.server.seen.append((self.command, path, parse_qs(query), self.headers, body))
        if path in ("/hang", "/hang-up"):
            return self.server.closing.wait(30 * (path == "/hang"))
        status, headers, data = {
            "/page": (200, {"Content-Type": "text/html; charset=latin-1"}, PAGE.encode("latin-1")),
            "/pdf": (200, {}, pdf_of("In a PDF")),
            "/bomb": (200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(6 * 2**20), 1)),
            "/to": (302, {"Location": query}, b""),
            "/odd": (200, {"Content-Type": "text/plain; charset=idna"}, b"Plain"),
            "/puny": (200, {"Content-Type": "text/plain; charset=punycode"}, b"Plain"),
            "/astray": (302, {"Location": "http://[x"}, b""),
            "/blocked/search": (200, {}, b'{"results": [], "unresponsive_engines": [["duckduckgo", "CAPTCHA"]]}'),
            "/loop": (302, {"Location": "/loop"}, b""),
            "/search": (200, {}, json.dumps({"results": RESULTS, "web": {"results": RESULTS}}).encode()),
        }.get(path, (404, {"Content-Type": "text/plain"}, b"Nothing here"))
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(data)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET  # noqa: N815


@pytest.fixture
def site(bench):
    bench.configure(OPEN)
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.seen, server.closing, server.url = [], threading.Event(), f"http://127.0.0.1:{server.server_port}"
        server.by_name = f"http://localhost:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


def test_the_address_rule():
    private = [
        *(
            "127.0.0.1",
            "0.0.0.0",
            "10.1.2.3",
            "172.16.0.1",
            "192.168.1.1",
            "169.254.169.254",
            "100.100.100.200",
            "224.0.0.1",
        ),
        *("::1", "::", "fe80::1%eth0", "fd00:ec2::254", "fec0::1", "ff0e::1", "2130706433", "0x7f.1", "017.0.0.1"),
        *("::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a9fe:a9fe", "2002:7f00:1::"),
    ]
    assert [address for address in private if may_connect(address)] == []
    assert all(map(may_connect, ["8.8.8.8", "2606:4700::1111", "64:ff9b::808:808"]))
    assert [
        may_connect(address, ["intranet", "10.0.0.0/8"]) for address in ("10.1.2.3", "::ffff:10.0.0.1", "127.0.0.1")
    ] == [True, True, False]


def test_a_private_address_is_refused_after_resolving_and_at_each_redirect(bench, site):
    bench.configure("")
    assert all("private address" in bench("web_fetch", url=f"{url}/page") for url in (site.url, site.by_name))
    assert site.seen == []
    bench.configure('[web]\nallow_private = ["localhost"]')
    assert "private address" in bench("web_fetch", url=f"{site.by_name}/to?{site.url}/page") and len(site.seen) == 1


def test_pages_come_as_readable_text(bench, site):
    text = bench("web_fetch", url=f"{site.url}/to?/page")
    assert (
        text.startswith(f"[{site.url}/page]\n# Héron\n\nThe grey heron") and "alert" not in text and "Home" not in text
    )
    assert bench("web_fetch", url=f"{site.url}/pdf").endswith("In a PDF")


def test_size_time_redirects_and_schemes_are_bounded(bench, site, monkeypatch):
    for path, said in (
        ("/bomb", "limit of 5 MB"),
        ("/loop", "more than 5 times"),
        ("/x", "HTTP 404: Nothing"),
        ("/to?file:///x", "not an http"),
    ):
        assert said in bench("web_fetch", url=site.url + path)
    assert all(
        "not an http" in bench("web_fetch", url=url)
        for url in ("file:///x", "http://", "example.com", "http://[", "http://a/" + "x" * 9000)
    )
    monkeypatch.setattr(http_client, "TIMEOUT_S", 0.3)
    assert "did not answer" in bench("web_fetch", url=f"{site.url}/hang")


def test_risk_depends_on_the_host_and_the_method(bench, site):
    def risk(tool, url, **more):
        proposal = bench.propose(tool, url=url, **more)[0]
        return proposal.risk, bool(proposal.repeatable)

    bench.configure(OPEN + 'allow_hosts = ["*.Example.com", "127.0.0.1"]')
    assert (
        risk("web_fetch", "https://docs.example.com")
        == risk("http_request", site.url, method="HEAD")
        == ("read-only", True)
    )
    for url in ("https://docs.example.com.other.example", "https://docs.example.com@other.example"):
        assert risk("web_fetch", url) == ("low-risk", True)
    assert risk("http_request", site.url, method="POST") == ("high-risk", False)
    assert risk("http_request", site.url, headers={"X-HTTP-Method-Override": "DELETE"}) == ("high-risk", False)
    assert "on another host" in bench("web_fetch", url=f"{site.url}/to?{site.by_name}/page") and len(site.seen) == 1


def test_a_request_is_sent_once_and_its_headers_stay_with_their_origin(bench, site):
    secret = {"Authorization": "mine"}
    assert bench("http_request", url=f"{site.url}/to?/x", method="POST", body="é") == "HTTP 302\nLocation: /x"
    assert "outcome unknown" in bench("http_request", url=f"{site.url}/hang-up", method="POST")
    assert bench("http_request", url=f"{site.url}/to?{site.by_name}/x", headers=secret).endswith("Nothing here")
    assert [(method, headers["Authorization"], body) for method, _, _, headers, body in site.seen] == [
        ("POST", None, "é".encode()),
        ("POST", None, b""),
        ("GET", "mine", b""),
        ("GET", None, b""),
    ]


@pytest.mark.parametrize("provider", ["brave", "tavily", "searxng"])
def test_search(bench, site, provider):
    keys = {"BRAVE_API_KEY": "brave-key", "TAVILY_API_KEY": "tavily-key"}
    bench.configure(f'[web]\nsearch = "{provider}"\nsearch_url = "{site.url}/search"', **keys)
    assert bench("web_search", query="a & b") == "Heron\nhttps://a.example\nA bird & more"
    [(_, _, query, headers, body)] = site.seen
    sent = {
        "brave": lambda: (query["q"], headers["X-Subscription-Token"]) == (["a & b"], "brave-key"),
        "tavily": lambda: (json.loads(body)["query"], headers["Authorization"]) == ("a & b", "Bearer tavily-key"),
        "searxng": lambda: query == {"q": ["a & b"], "format": ["json"]},
    }
    assert sent[provider]()


def test_a_search_whose_engines_failed_does_not_say_that_there_is_nothing(bench, site):
    bench.configure(f'[web]\nsearch = "searxng"\nsearch_url = "{site.url}/blocked"')
    assert "(duckduckgo: CAPTCHA)" in bench("web_search", query="jam")


def test_a_servers_bad_headers_are_not_blamed_on_the_model(bench, site):
    assert bench("web_fetch", url=f"{site.url}/odd") == "Plain"
    assert "redirects to http://[x, which is not an http" in bench("web_fetch", url=f"{site.url}/astray")


def test_the_proxy_variables_count_only_with_the_setting(bench, site, proxy):
    far = site.url.replace("127.0.0.1", "site.test")
    bench.configure(OPEN, HTTP_PROXY=proxy.url)
    assert http_client._proxy_of(http_client.parse_url(far), bench.ctx.settings) is None
    for setting in ("true", f'"{proxy.url}"'):
        bench.configure(f"[web]\nproxy = {setting}", HTTP_PROXY=proxy.url)
        assert bench("web_fetch", url=f"{far}/odd") == "Plain"
    assert proxy.hosts == ["site.test"] * 2


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost.", "0x7f.1", "2130706433", "[::1]"])
def test_an_address_that_is_private_on_its_face_never_reaches_the_proxy(bench, site, proxy, host):
    bench.configure(f'[web]\nproxy = "{proxy.url}"')
    assert "Error" in bench("web_fetch", url=f"http://{host}:{site.server_port}/odd")
    assert proxy.hosts == site.seen == []
