"""JWTs of the application's own issuer."""

import base64
import hmac
import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from support.processes import free_port, refusal_of
from support.receiver import Receiver

pytestmark = pytest.mark.slow
ISSUER = {"issuer": "https://id.example.com/", "audience": "jazz"}
SECRET = "a secret that has more than thirty-two bytes"
KEY = rsa.generate_private_key(65537, 2048)
PEM = KEY.public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


def claims(**changes):
    usual = {"iss": ISSUER["issuer"], "aud": "jazz", "exp": time.time() + 600, "tenant": "acme", "sub": "auth0|7"}
    return {name: value for name, value in (usual | changes).items() if value is not None}


def showing(token):
    return {"Authorization": f"Bearer {token}"}


def start(http, token):
    return http.post("/v1/runs", json={"prompt": "go", "agent": "helper"}, headers=showing(token))


@pytest.fixture
def trusting(fleet, api):
    def serve(key=None, **section):
        fleet.add_agent("helper", "Help.", tools=[])
        fleet.env["ISSUER_KEY"] = key or ""
        fleet.configure(serve={"jwt": ISSUER | ({"key_env": "ISSUER_KEY"} if key else {}) | section})
        return api()

    return serve


def test_the_claims_give_the_tenant_the_principal_and_the_rights(trusting):
    http = trusting(SECRET, tenant_claim="org.id")
    run = start(http, jwt.encode(claims(org={"id": 42}, scope="openid approve"), SECRET)).json()
    assert (run["tenant"], run["principal"]) == ("42", "auth0|7")
    for scope, statuses in (("approve", [200, 403]), ("jazz:approve", [403, 404]), (["jazz:read"], [200, 403])):
        headers = showing(jwt.encode(claims(org={"id": 42}, scope=scope), SECRET))
        tried = (http.get("/v1/runs", headers=headers), http.post("/v1/approvals/a1/approve", headers=headers))
        assert [each.status_code for each in tried] == statuses
    assert http.get("/v1/runs", headers=showing(jwt.encode(claims(org={"id": 42}, sub="auth0|8"), SECRET))).json() == []


def test_a_jwt_that_is_wrong_in_any_way_is_refused(trusting):
    http = trusting(PEM.decode())
    assert start(http, jwt.encode(claims(), KEY, "RS256")).status_code == 201
    wrong = [{"exp": time.time() - 60}, {"exp": None}, {"aud": "other"}, {"iss": "https://id.example.com"}]
    wrong += [{"tenant": None}, {"tenant": "a~b"}, {"tenant": ["acme"]}, {"sub": None}, {"sub": "operator"}]
    tokens = [jwt.encode(claims(**changes), KEY, "RS256") for changes in (*wrong, {"scope": "jazz:admin"})]
    tokens += [jwt.encode(claims(), None, "none"), jwt.encode(claims(), rsa.generate_private_key(65537, 2048), "RS256")]
    tokens += [jwt.encode(claims(), ec.generate_private_key(ec.SECP256R1()), "ES256"), "a.b.c", ".."]
    signed = jwt.encode(claims(), SECRET).rpartition(".")[0]  # The public key is then used as a shared secret.
    tokens.append(
        f"{signed}.{base64.urlsafe_b64encode(hmac.digest(PEM, signed.encode(), 'sha256')).decode().rstrip('=')}"
    )
    assert [start(http, token).status_code for token in tokens] == [401] * len(tokens)


def test_keys_come_from_a_jwks_which_strangers_cannot_make_us_fetch_again(trusting):
    keys = {"keys": [jwt.algorithms.RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True) | {"kid": "one"}]}
    with Receiver(body=json.dumps(keys).encode()) as issuer:
        http = trusting(jwks_url=f"{issuer.url}/keys", tenant="shop", principal_claim=False)
        run = start(http, jwt.encode(claims(), KEY, "RS256", {"kid": "one"})).json()
        assert (run["tenant"], run["principal"]) == ("shop", "tenant:shop")
        for kid in ("two", "three", "four"):
            assert start(http, jwt.encode(claims(), KEY, "RS256", {"kid": kid})).status_code == 401
        assert len(issuer.requests) == 1


def test_an_issuer_that_is_away_is_not_the_callers_fault(trusting):
    http = trusting(jwks_url=f"http://127.0.0.1:{free_port()}/keys")
    assert start(http, jwt.encode(claims(), KEY, "RS256", {"kid": "one"})).status_code == 503


@pytest.mark.parametrize(
    ("section", "said"),
    [
        ({"key_env": "UNSET"}, "UNSET must hold"),
        ({}, "either jwks_url"),
        ({"jwks_url": "http://a.example"}, "https://"),
    ],
)
def test_an_issuer_that_is_set_up_wrongly_stops_the_server(fleet, section, said):
    fleet.configure(serve={"jwt": ISSUER | section})
    assert said in refusal_of(fleet, "serve", "--port", str(free_port())).stderr
