"""An MCP server on the SDK that is its own OAuth server, and lets anyone sign in. It prints its address."""

import secrets
import socket

import uvicorn
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken


class Issuer:
    def __init__(self, url):
        self.url, self.clients, self.codes, self.access, self.refresh = url, {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code, given = secrets.token_hex(), params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = AuthorizationCode(code=code, scopes=[], expires_at=4e9, client_id=client.client_id, **given)
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.get(authorization_code)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.get(refresh_token)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def exchange_authorization_code(self, client, *_):
        access, refresh, owner = secrets.token_hex(), secrets.token_hex(), {"client_id": client.client_id, "scopes": []}
        self.access[access] = AccessToken(token=access, resource=f"{self.url}/mcp", **owner)
        self.refresh[refresh] = RefreshToken(token=refresh, **owner)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    exchange_refresh_token = exchange_authorization_code


def main():
    listener = socket.create_server(("127.0.0.1", 0))
    issuer = Issuer(url := f"http://127.0.0.1:{listener.getsockname()[1]}")
    registration = ClientRegistrationOptions(enabled=True)
    settings = AuthSettings(issuer_url=url, resource_server_url=f"{url}/mcp", client_registration_options=registration)
    server = MCPServer("guarded", auth_server_provider=issuer, auth=settings)

    @server.tool()
    def expire() -> str:
        """Revoke every access token."""
        issuer.access.clear()
        return f"{len(issuer.codes)} sign-in, {len(issuer.refresh)} issued"

    print(f"{url}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run([listener])


if __name__ == "__main__":
    main()
