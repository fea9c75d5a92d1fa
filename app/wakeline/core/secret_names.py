"""Which names of variables, files and folders say that they hold a secret."""

import re
from collections.abc import Sequence
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(
    r".*(password|passwd|passphrase|secret|token|apikey|accesskey|secretkey|privatekey|authkey)"
    r"|(db|ssh|smtp|mail|admin|root|user|key|store)?(pass|pwd)"
    r"|passwords|secrets|credentials?|creds|key|keys|pat|pw|psk|auth|authorization|cookie|salt|pepper|jwt|webhook"
)
# These may follow the word that makes a name secret, as in SECRET_KEY_BASE or DB_PASSWORD_PROD. Any other word makes
# it the name of something about a secret, as in TOKEN_URL or PASSWORD_MIN_LENGTH.
_QUALIFIER = re.compile(
    r"base|value|data|string|hash|hex|b|v|raw|old|new|prev|previous|primary|secondary|backup|live|prod|production"
    r"|dev|development|test|staging|stage|local|ci|ro|rw|readonly|admin|root|user|personal|work"
)
# A name that begins with these is secret, as API_KEY_STRIPE is, unless another word shows that it is only about one.
_LEADING_WORDS = (["password"], ["secret"], ["token"], ["api", "key"], ["apikey"])
_ABOUT_A_SECRET = re.compile(
    r"(file|path|dir|folder|url|uri|endpoint|host|port|name|id|arn|type|kind|header|field|param|prefix|suffix|length"
    r"|size|count|limit|min|max|ttl|timeout|lifetime|algorithm|method|mode|store|storage|backend|provider|manager"
    r"|command|cmd|env|var|format|pattern|regex|re|policy|scope|issuer|audience|region|version|model|label|second"
    r"|minute|hour|day|hasher|validator|location|source|template|subject|email|class|ref)s?|expir.*|enabled?|required"
)
# A key that follows one of these words is no secret, as in PUBLIC_KEY or CACHE_KEY.
_OTHER_KEYS = re.compile(
    r"public|pub|publishable|site|cache|sort|partition|primary|foreign|hash|range|routing|idempotency|config|object"
    r"|hot|meta|project|prefix|lookup|translation|row|queue|lock|model|provider"
)
_SURELY_SECRET = re.compile(
    r"pass|pwd|secret|token|cred|\b(pw|pat|psk)\b|(api|access|private|auth|master|signing|encryption) ?key"
)

_SECRET_FILE = re.compile(
    r"\.env([._-](?!(.*[._-])?(example|sample|template|dist|[cm]?[jt]s)$).*)?|.+\.env|\.envrc|\.dev\.vars"
    r"|.+\.(pem|key|p12|pfx|ppk|jks|keystore|kdbx|tfvars|tfvars\.json|tfstate|tfstate\.backup)"
    r"|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|\.(netrc|npmrc|pypirc|pgpass|git-credentials|htpasswd|vault-token|my\.cnf)"
    r"|\.?(credentials|secrets?)((\.(local|dev|prod|production|staging|tfrc))?\.(json|ya?ml|toml|ini|properties))?"
    r"|client_secrets?(_.+)?\.json|service[_-]?account([_-]?key)?\.json",
    re.IGNORECASE,
)
_COMMONEST_SOURCE = (".py", ".js", ".ts", ".tsx", ".jsx", ".go", ".rs", ".java", ".c", ".h", ".cpp", ".rb", ".md")
# Everything in these is secret.
_KEY_FOLDERS = frozenset({".ssh", ".aws", ".gnupg", ".kube", ".docker", ".abstract", ".abstractcode"})
# These hold either secrets or the program that handles them.
_SECRETS_FOLDER = re.compile(r"\.?(secrets?|credentials)|\.envs?", re.IGNORECASE)
_SOURCE_FILE = re.compile(
    r".*\.(pyi?|pyc|[cm]?[jt]s|[jt]sx|vue|svelte|go|rs|java|kts?|scala|groovy|clj|rb|php|cs|fs|swift|mm?|c|h|cc|cpp"
    r"|cxx|hpp|dart|exs?|erl|hs|ml|lua|pl|pm|r|jl|zig|proto|graphql|s?css|html|tf|csproj|example|sample|template)"
    r"|(readme|changelog|license|agents|claude)(\..*)?|\.git(ignore|keep|attributes)|py\.typed|(package|tsconfig)\.json"
    r"|(cargo|pyproject)\.toml|go\.(mod|sum)|makefile|cmakelists\.txt|build(\.bazel|\.gradle)?|pom\.xml",
    re.IGNORECASE,
)


def words_in(name: str) -> list[str]:
    """Split DB_PASS, dbPass or db.pass into lower-case words. Digits are left out."""
    return [word.lower() for word in _WORD.findall(name)]


@lru_cache(maxsize=4096)
def is_secret_variable(name: str) -> bool:
    """Tell whether a variable, a header or a setting of this name holds a secret."""
    words = words_in(name)
    if name in ("PWD", "OLDPWD") or not words:
        return False
    if words[-2:] == ["webhook", "url"]:
        return True
    begins_as_a_secret = any(words[: len(leading)] == leading for leading in _LEADING_WORDS)
    if begins_as_a_secret and not any(map(_ABOUT_A_SECRET.fullmatch, words)):
        return True
    while len(words) > 1 and _QUALIFIER.fullmatch(words[-1]):
        words.pop()
    if words[-1] in ("key", "keys") and len(words) > 1 and _OTHER_KEYS.fullmatch(words[-2]):
        return False
    return bool(_SECRET_WORD.fullmatch(words[-1]))


def is_surely_secret(name: str) -> bool:
    """Tell DB_PASSWORD or API_KEY from a name such as SESSION_KEY or AUTH_COOKIE, which as often holds a label."""
    return bool(_SURELY_SECRET.search(" ".join(words_in(name))))


@lru_cache(maxsize=50_000)
def is_secret_name(name: str) -> bool:
    """Tell whether a file of this name usually holds secrets, wherever it is."""
    if name.endswith(_COMMONEST_SOURCE):  # A walk asks this of every file.
        return False
    return name.lower() in _KEY_FOLDERS or bool(_SECRET_FILE.fullmatch(name))


def is_key_folder(name: str) -> bool:
    return name.lower() in _KEY_FOLDERS


def is_secrets_folder(name: str) -> bool:
    return bool(_SECRETS_FOLDER.fullmatch(name))


def is_source_file(name: str) -> bool:
    return bool(_SOURCE_FILE.fullmatch(name))


def is_secret_file(parts: Sequence[str]) -> bool:
    """Judge a file by its path within the project. In a folder such as `secrets`, only source code is not secret."""
    if not parts:
        return False
    *folders, name = parts
    if is_secret_name(name) or any(map(is_key_folder, folders)):
        return True
    return any(map(is_secrets_folder, folders)) and not is_source_file(name)
