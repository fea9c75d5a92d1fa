"""Which of our environment variables the programs that we start are given."""

import os
import re
from dataclasses import dataclass

from wakeline.config.config import Config
from wakeline.config.secrets.key_variables import key_variables, our_tokens
from wakeline.core.secret_names import is_secret_variable
from wakeline.core.secret_values import passwords_in_urls

# What programs need to find their tools, languages, packages and certificates.
_USUAL = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|TERM|COLORTERM|NO_COLOR|TZ|TMPDIR|TMP|TEMP|LANG|LANGUAGE|LC_\w+|LOCALE_ARCHIVE|CI"
    r"|XDG_\w+_(HOME|DIRS)|(LD|DYLD)_LIBRARY_PATH|(MAN|INFO|C|LIBRARY_|C_INCLUDE_|CPLUS_INCLUDE_|CLASS)PATH"
    r"|CC|CXX|AR|LD|(C|CXX|CPP|LD|MAKE)FLAGS|PKG_CONFIG\w*|CMAKE_\w+|SDKROOT|DEVELOPER_DIR|MACOSX_DEPLOYMENT_TARGET"
    r"|SSL_CERT_(FILE|DIR)|\w+_CA_BUNDLE|GIT_SSL_CA(INFO|PATH)|GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL)"
    r"|GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)|GIT_EXEC_PATH|\w+_(HOME|ROOT)|(OMP|MKL|OPENBLAS)_NUM_THREADS"
    r"|PYTHON\w*|VIRTUAL_ENV|DJANGO_SETTINGS_MODULE|(NODE|RAILS|RACK|MIX)_ENV|NODE_(PATH|OPTIONS|EXTRA_CA_CERTS)"
    r"|GO(PATH|ROOT|BIN|FLAGS|CACHE|MODCACHE|PROXY|PRIVATE|NOPROXY|SUMDB|NOSUMDB|TOOLCHAIN|OS|ARCH|111MODULE|WORK)"
    r"|RUST\w*|RUBY(LIB|OPT)|PERL5LIB|JAVA_(TOOL_OPTIONS|OPTS)|(MAVEN|GRADLE|SBT)_OPTS|BUN_INSTALL|R_LIBS\w*"
    r"|(CONDA|MAMBA|PYENV|PIP|PIPX|UV|POETRY|PDM|NVM|FNM|NPM_CONFIG|npm_config|YARN|PNPM|COREPACK|DENO|CGO|CARGO|GEM"
    r"|BUNDLE|RBENV|ASDF|MISE|SDKMAN|DOTNET|HOMEBREW|NIX|CUDA|JULIA|OPAM|PLAYWRIGHT)_\w+"
)
# These may hold a password, but without them packages would come from a public index instead.
_PACKAGE_INDEX = re.compile(r"\w+_(INDEX|INDEX_URL|REGISTRY)|GOPROXY", re.IGNORECASE)
# A server is not confined, and may need the network, a browser or a container.
_FOR_SERVERS = re.compile(
    r"(?i:(HTTPS?|ALL|NO)_PROXY)|DISPLAY|WAYLAND_DISPLAY|XAUTHORITY|XDG_RUNTIME_DIR|BROWSER|DOCKER_(HOST|CONTEXT)"
)


@dataclass(frozen=True, slots=True)
class ChildEnvironment:
    keys: frozenset[str] = frozenset()  # the names of the variables that hold providers' keys
    passed: frozenset[str] = frozenset()  # the names that `passEnv` lets through

    @classmethod
    def of(cls, config: Config, provider_in_use: str = "") -> "ChildEnvironment":
        return cls(frozenset(key_variables(config, provider_in_use)), frozenset(config.fields.pass_env))

    def for_command(self) -> dict[str, str]:
        """Return the variables for a command or a hook: all but providers' keys and our own tokens."""
        hidden = (self.keys | our_tokens()) - self.passed
        return {name: value for name, value in os.environ.items() if name not in hidden}

    def for_sandbox(self) -> dict[str, str]:
        """Return the variables for a confined command: the usual ones, and those that `passEnv` names."""
        return {name: value for name, value in self.for_command().items() if name in self.passed or _is_usual(name)}

    def for_server(self) -> dict[str, str]:
        """Return the usual variables for an MCP server. It is someone else's code, so others must be in its `env`."""
        allowed = (name for name in os.environ if _is_usual(name) or _FOR_SERVERS.fullmatch(name))
        return {name: os.environ[name] for name in allowed if name not in self.keys}


def _is_usual(name: str) -> bool:
    """Tell whether programs commonly need this variable, and it holds no secret that they could do without."""
    if not _USUAL.fullmatch(name) or is_secret_variable(name):
        return False
    # Bundler keeps a host's password under a name such as BUNDLE_GEMS__EXAMPLE__COM.
    if name.startswith("BUNDLE_") and "__" in name:
        return False
    return bool(_PACKAGE_INDEX.fullmatch(name)) or not any(passwords_in_urls(os.environ[name]))
