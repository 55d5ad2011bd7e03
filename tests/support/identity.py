"""An OpenID Connect provider on loopback, which checks the client's secret, redirect address and PKCE proof."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
import pytest

CLIENT_ID, CLIENT_SECRET = "turnout", "made-up-client-secret"


class IdentityProvider(ThreadingHTTPServer):
    """Signs in whoever `person` describes, without asking. `token_claims` overrides those of the ID token."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.person, self.token_claims, self.codes = {}, {}, {}

    @property
    def variables(self):
        named = {
            "ISSUER": self.url,
            "CLIENT_ID": CLIENT_ID,
            "CLIENT_SECRET": CLIENT_SECRET,
            "NAME": "Company ID",
        }
        return {f"TURNOUT_OIDC_{name}": value for name, value in named.items()}

    def is_used_by(self, email, **claims):
        self.person = {"sub": f"id of {email}", "email": email, "email_verified": True} | claims


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address, provider = urlsplit(self.path), self.server
        if address.path == "/.well-known/openid-configuration":
            parts = {
                f"{name}_endpoint": f"{provider.url}/{name}"
                for name in ("authorization", "token", "userinfo")
            }
            self.reply(200, parts | {"issuer": provider.url, "jwks_uri": f"{provider.url}/keys"})
        elif address.path == "/authorization":
            asked, code = dict(parse_qsl(address.query)), secrets.token_hex()
            provider.codes[code] = asked
            answer = {"code": code} if provider.person else {"error": "access_denied"}
            self.reply(
                302, {}, Location=f"{asked['redirect_uri']}?{urlencode(answer | {'state': asked['state']})}"
            )
        else:
            self.reply(200, provider.person)

    def do_POST(self):
        form, provider = (
            dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode())),
            self.server,
        )
        asked = provider.codes.pop(form["code"], {})
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
        expected = (CLIENT_SECRET, asked.get("redirect_uri"), asked.get("code_challenge"))
        if (form["client_secret"], form["redirect_uri"], proof.decode()) != expected:
            self.reply(400, {"error": "invalid_grant"})
            return
        claims = {"iss": provider.url, "aud": CLIENT_ID, "exp": int(time.time()) + 60} | provider.person
        id_token = jwt.encode(claims | provider.token_claims, CLIENT_SECRET * 2)
        self.reply(
            200, {"access_token": "made-up-access-token", "token_type": "Bearer", "id_token": id_token}
        )

    def reply(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def identity_provider():
    with IdentityProvider() as provider:
        threading.Thread(target=provider.serve_forever, args=[0.01], daemon=True).start()
        yield provider
        provider.shutdown()
